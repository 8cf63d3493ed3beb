// The daemons of one steps or DAG template. Their steps count as done once they are ready, and they run until it ends.
import type { Step } from "../../model/manifest/schema/template.ts";
import { childFailedMessage } from "../../model/run/messages.ts";
import { continuesOn, isFailure, type NodeStatus } from "../../model/run/stored-run.ts";
import type { Ending } from "../state/node-table.ts";
import { Cancellation, type Cause } from "./cancellation.ts";

/** A daemon that is stopped for this reason has succeeded. */
export const DISMISSED: Cause = { message: "the daemon is no longer needed", reason: "Dismissed" };

export class Daemons {
  readonly dismissal = new Cancellation();
  #failure: Ending | undefined;
  #unfinished = 0;
  #onFinished: (() => void) | undefined;

  /** How the template ends if one has died for good while it was needed. */
  get failure(): Ending | undefined {
    return this.#failure;
  }

  /** One has become ready. */
  add(): void {
    this.#unfinished++;
  }

  /** The last attempt of one that was added has ended. */
  ended(step: Step, node: NodeStatus): void {
    if (!isFailure(node.phase) || continuesOn(step, node.phase)) return;
    this.#failure ??= { phase: "Failed", message: childFailedMessage(node), reason: "ChildFailed" };
  }

  /** Its handlers have ended too. */
  finished(): void {
    if (--this.#unfinished === 0) this.#onFinished?.();
  }

  dismiss(done: () => void): void {
    this.dismissal.cancel(DISMISSED);
    if (this.#unfinished === 0) done();
    else this.#onFinished = done;
  }
}
