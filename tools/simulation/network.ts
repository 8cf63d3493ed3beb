// Decides what becomes of the controllers' requests, and keeps account of them.
import { checkRequest } from "./checks/etiquette.ts";
import { type Call, isWrite } from "./cluster/api/route.ts";
import type { Fate, Wire } from "./connection.ts";
import type { Journal } from "./journal.ts";
import type { VirtualTime } from "./virtual-time.ts";

export type Interceptor = (call: Call) => Fate | undefined;

export class Network implements Wire {
  /** How far behind the watches of each kind are. News that is already delayed stays delayed when this is lowered. */
  readonly watchLagsMs = new Map<string, number>();
  /** When a controller last sent a write, or one landed, whether or not it changed anything. */
  lastWriteAt = 0;
  readonly #interceptors = new Set<Interceptor>();
  readonly #time: VirtualTime;
  readonly #journal: Journal;

  constructor(time: VirtualTime, journal: Journal) {
    this.#time = time;
    this.#journal = journal;
  }

  /** The first interceptor to name a fate decides. Returns a function that removes this one. */
  intercept(interceptor: Interceptor): () => void {
    this.#interceptors.add(interceptor);
    return () => this.#interceptors.delete(interceptor);
  }

  fateOf(call: Call): Fate {
    checkRequest(this.#journal, call);
    if (isWrite(call)) this.lastWriteAt = this.#time.now();
    for (const interceptor of this.#interceptors) {
      const fate = interceptor(call);
      if (fate === undefined) continue;
      this.#journal.note("FAULT", () => `${describeCall(call)} ${JSON.stringify(fate)}`);
      return fate;
    }
    return {};
  }

  lagMs(kind = ""): number {
    return this.watchLagsMs.get(kind) ?? 0;
  }

  onLanded(call: Call, actor: string, status: number): void {
    if (isWrite(call)) this.lastWriteAt = this.#time.now();
    // A write that succeeds shows in the trace as its change.
    if (status >= 400 || !isWrite(call)) this.#journal.note(actor, () => `${describeCall(call)}: ${status}`);
  }
}

function describeCall({ verb, kind, name, subresource }: Call): string {
  return [verb, kind, name, subresource].filter(Boolean).join(" ");
}
