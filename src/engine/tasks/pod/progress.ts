// The progress that a step reports of itself. A pod has no right to send it, so it is asked for, and only of the pods
// whose template declares it.
import type { Pod } from "../../../model/children/child.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { parseProgress, readProgress } from "../../../model/run/progress.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import type { Invocation, RunContext } from "../../context/frame.ts";
import type { Lineage } from "../../state/node-table.ts";
import type { WorkItem } from "../../state/work-queue.ts";

const INTERVAL_MS = 5000;
/** What a node counts as until it reports. */
const UNREPORTED = "0/1";

export class ProgressReports {
  readonly #run: RunContext;
  readonly #lineage: Lineage;
  #timer: WorkItem | undefined;
  #withdraw: (() => void) | undefined;

  constructor({ frame, place }: Invocation, node: NodeStatus) {
    this.#run = frame.run;
    this.#lineage = { node, outer: place.within };
  }

  follow(pod: Pod): void {
    const start = pod.metadata.annotations?.[ANNOTATION.reportsProgress];
    if (start === undefined || this.#timer) return;
    if (this.#lineage.node.progress === UNREPORTED) this.#show(readProgress(start));
    const { workQueue, lookups } = this.#run;
    const timer = workQueue.item(() => {
      this.#withdraw?.();
      // A report that cannot be read leaves the last one standing.
      const ask = (): (() => void) =>
        lookups.ask({ type: "progress", pod }, (reply) => {
          if ("answer" in reply && typeof reply.answer === "string") this.#show(readProgress(reply.answer));
          else this.#withdraw?.();
        });
      if (this.#lineage.node.phase === "Running") this.#withdraw = ask();
      timer.wakeAt(workQueue.now + INTERVAL_MS);
    });
    timer.wakeAt(workQueue.now + INTERVAL_MS);
    this.#timer = timer;
  }

  /** A step that succeeds has done all of its work, whatever it last said. */
  close(): void {
    if (!this.#timer) return;
    this.#timer.wakeAt(undefined);
    this.#withdraw?.();
    const { phase, progress } = this.#lineage.node;
    const [, total] = parseProgress(progress);
    if (phase === "Succeeded") this.#show([total, total]);
  }

  #show(report: readonly [done: number, total: number] | undefined): void {
    if (!report) return;
    const [done, total] = parseProgress(this.#lineage.node.progress);
    this.#run.nodes.addProgress(this.#lineage, report[0] - done, report[1] - total);
  }
}
