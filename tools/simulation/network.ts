// Decides what becomes of the controllers' requests, and keeps account of them.
import type { ApiResponse } from "../../src/kube/transport.ts";
import { checkRequest } from "./checks/etiquette.ts";
import type { Evidence } from "./checks/evidence.ts";
import { type Call, describeCall, isWrite } from "./cluster/api/route.ts";
import type { Fate, Wire } from "./connection.ts";
import type { LeaseTime } from "./lease-time.ts";
import { MINUTE_MS } from "./virtual-time.ts";

/** How long a controller takes at most to give up on a watch. */
const DEAD_WATCH_MS = 5 * MINUTE_MS;

export type Interceptor = (call: Call, actor: string) => Fate | undefined;

export class Network implements Wire {
  /** How far behind the watches of each kind are. News that is already delayed stays delayed when this is lowered. */
  readonly watchLagsMs = new Map<string, number>();
  /** When a controller last sent a write, or one landed, whether or not it changed anything. The lease does not count. */
  lastWriteAt = 0;
  readonly #interceptors = new Set<Interceptor>();
  readonly #evidence: Evidence;
  readonly #leaseTime: LeaseTime;

  constructor(evidence: Evidence, leaseTime: LeaseTime) {
    this.#evidence = evidence;
    this.#leaseTime = leaseTime;
  }

  /** The first interceptor to name a fate decides. Returns a function that removes this one. */
  intercept(interceptor: Interceptor): () => void {
    this.#interceptors.add(interceptor);
    this.#leaseTime.wind();
    return () => this.#interceptors.delete(interceptor);
  }

  fateOf(call: Call, actor: string): Fate {
    const { cluster, journal, leadership } = this.#evidence;
    checkRequest(journal, call);
    leadership.sent(call, actor);
    this.#noteWrite(call);
    for (const interceptor of this.#interceptors) {
      const fate = interceptor(call, actor);
      if (fate === undefined) continue;
      journal.note("FAULT", () => `${describeCall(call)} of ${actor} ${JSON.stringify(fate)}`);
      this.#evidence.trouble((fate.lands === "never" ? 0 : (fate.lands ?? 0)) + (fate.replyDelayMs ?? 0));
      if (call.verb === "watch" && fate.hears === "silence") this.#evidence.trouble(DEAD_WATCH_MS);
      if (call.kind !== "Lease") return fate;
      this.#leaseTime.wind();
      if (typeof fate.lands === "number") cluster.time.after(fate.lands, () => this.#leaseTime.wind());
      return fate;
    }
    return {};
  }

  lagMs(kind = ""): number {
    const lagMs = this.watchLagsMs.get(kind) ?? 0;
    if (lagMs > 0) this.#evidence.trouble(lagMs < Infinity ? lagMs : DEAD_WATCH_MS);
    return lagMs;
  }

  land(call: Call, actor: string): ApiResponse {
    const { cluster, journal, leadership } = this.#evidence;
    const response = leadership.land(call, () => cluster.server.answer(call, actor));
    this.#noteWrite(call);
    // A write that succeeds shows in the trace as its change.
    if (response.status >= 400 || (!isWrite(call) && call.kind !== "Lease")) {
      journal.note(actor, () => `${describeCall(call)}: ${response.status}`);
    }
    return response;
  }

  #noteWrite(call: Call): void {
    if (isWrite(call) && call.kind !== "Lease") this.lastWriteAt = this.#evidence.cluster.time.now();
  }
}
