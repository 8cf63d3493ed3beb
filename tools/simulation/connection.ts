// The wire between one process and the simulated API server, and all that can go wrong on it.
import type { ApiRequest, ApiResponse, Transport } from "../../src/kube/transport.ts";
import { ApiError, type StatusReason } from "./cluster/api/errors.ts";
import { type Call, route } from "./cluster/api/route.ts";
import { refusal } from "./cluster/api/server.ts";
import { serveWatch } from "./cluster/api/watch.ts";
import type { Cluster } from "./cluster/cluster.ts";
import type { Range } from "./random.ts";

const LATENCY_MS: Range = [1, 40];

/** What becomes of one request. The empty fate is an ordinary exchange. */
export interface Fate {
  /** How much later than usual it reaches the server, even if its sender has given up or died by then. */
  readonly lands?: number | "never";
  /** What its sender hears in place of the server's answer: a refusal, a broken connection, or nothing at all. */
  readonly hears?: StatusReason | "reset" | "silence";
  /** How much later than usual its sender hears. */
  readonly replyDelayMs?: number;
  /** Its sender dies as it sends it. */
  readonly crashes?: boolean;
}

export interface Peer {
  readonly name: string;
  /** Runs code of the process after a delay, if it still lives. */
  after(delayMs: number, callback: () => void): () => void;
  crash(): void;
}

export interface Wire {
  fateOf(call: Call, actor: string): Fate;
  /** How far behind the watches of a kind are. Infinite on a connection that has died without a word. */
  lagMs(kind: string | undefined): number;
  /** Hands the request to the server. */
  land(call: Call, actor: string): ApiResponse;
}

export class Connection implements Transport {
  readonly #cluster: Cluster;
  readonly #wire: Wire;
  readonly #peer: Peer;
  /** For each open watch, the function that breaks it. */
  readonly #watches = new Set<() => void>();
  #severed = false;

  constructor(cluster: Cluster, wire: Wire, peer: Peer) {
    this.#cluster = cluster;
    this.#wire = wire;
    this.#peer = peer;
  }

  request(request: ApiRequest): Promise<ApiResponse> {
    return this.#send(request, (call, reply) => reply(this.#wire.land(call, this.#peer.name)));
  }

  stream(request: ApiRequest, onLine: (line: string) => void): Promise<ApiResponse> {
    return this.#send(request, (call, reply) => {
      const { signal } = request;
      if (signal.aborted || this.#severed) return;
      const { store, time } = this.#cluster;
      let lastDueAt = 0;
      const inOrder = (deliver: () => void): void => {
        lastDueAt = Math.max(lastDueAt, time.now() + this.#latencyMs() + this.#wire.lagMs(call.kind));
        if (lastDueAt < Infinity) this.#peer.after(lastDueAt - time.now(), () => signal.aborted || deliver());
      };
      const closeAtServer = serveWatch(store, time, call, {
        line: (text) => inOrder(() => onLine(text)),
        end: () => inOrder(() => finish({ status: 200, body: "", warnings: [] })),
      });
      const finish = (outcome?: ApiResponse | Error): void => {
        closeAtServer();
        this.#watches.delete(drop);
        if (outcome !== undefined) reply(outcome);
      };
      const drop = (): void => {
        closeAtServer();
        inOrder(() => finish(new Error("read ECONNRESET")));
      };
      this.#watches.add(drop);
      signal.addEventListener("abort", () => finish());
    });
  }

  close(): void {
    this.dropWatches();
  }

  dropWatches(): void {
    for (const drop of this.#watches) drop();
  }

  /** The process has died. What it has sent already still arrives. */
  sever(): void {
    this.#severed = true;
    this.close();
  }

  #send(
    request: ApiRequest,
    land: (call: Call, reply: (outcome: ApiResponse | Error) => void) => void,
  ): Promise<ApiResponse> {
    return new Promise((resolve, reject) => {
      if (this.#severed) return;
      const { signal } = request;
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(new Error("The operation was aborted")));
      const call = route(request);
      const { lands = 0, hears, replyDelayMs = 0, crashes } = this.#wire.fateOf(call, this.#peer.name);
      const reply = (outcome: ApiResponse | Error): void => {
        const settle = (): void => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
        this.#peer.after(this.#latencyMs() + replyDelayMs, settle);
      };
      // A watch changes nothing, so one whose answer is lost might as well not have arrived.
      if (lands !== "never" && (hears === undefined || call.verb !== "watch")) {
        this.#cluster.time.after(this.#latencyMs() + lands, () => land(call, hears ? () => undefined : reply));
      }
      if (hears === "reset") reply(new Error("socket hang up"));
      else if (hears !== undefined && hears !== "silence") reply(refusal(new ApiError(hears, `injected ${hears}`)));
      if (crashes) this.#peer.crash();
    });
  }

  #latencyMs(): number {
    return this.#cluster.random.magnitude(LATENCY_MS);
  }
}
