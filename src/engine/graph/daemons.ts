// The daemons of one steps or DAG template. Their steps count as done once they are ready, and they run until it ends.
import type { Step } from "../../manifest/schema/template.ts";
import type { Ending } from "../status/node-table.ts";
import { isFailure, type NodeStatus } from "../status/stored-run.ts";
import { Cancellation, type Cause } from "./cancellation.ts";
import { continuesOn } from "./continue-on.ts";

/** A daemon that is stopped for this reason has succeeded. */
export const DISMISSED: Cause = { message: "the daemon is no longer needed" };

export interface ReadyDaemon {
  readonly step: Step;
  /** Changes when an attempt with no Retry node above it is replaced. */
  node: NodeStatus;
}

export class Daemons {
  readonly dismissal = new Cancellation();
  readonly #ready: ReadyDaemon[] = [];
  #unfinished = 0;
  #onFinished: (() => void) | undefined;

  /** How the template ends if one has died while it was needed. */
  get failure(): Ending | undefined {
    const dead = this.#ready.find(({ step, node }) => isFailure(node.phase) && !continuesOn(step, node.phase));
    return dead && { phase: "Failed", message: `child '${dead.node.id}' failed` };
  }

  add(daemon: ReadyDaemon): void {
    this.#ready.push(daemon);
    this.#unfinished++;
  }

  /** One that was added has ended, and so have its handlers. */
  finished(): void {
    if (--this.#unfinished === 0) this.#onFinished?.();
  }

  dismiss(done: () => void): void {
    this.dismissal.cancel(DISMISSED);
    if (this.#unfinished === 0) done();
    else this.#onFinished = done;
  }
}
