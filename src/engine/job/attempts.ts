// Starts a Job's pods, each as an attempt with a node of its own, and counts them as they end.
import type { Pod } from "../../model/children/child.ts";
import type { DefaultedJobSpec } from "../../model/manifest/workloads/job-schema.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { Cancellation } from "../context/cancellation.ts";
import type { RunContext } from "../context/frame.ts";
import type { Lineage, Place } from "../state/node-table.ts";
import { podTask } from "../tasks/pod/pod-task.ts";
import { runTask } from "../tasks/task.ts";
import { FailureStreak, type Wait } from "./backoff.ts";
import { jobContract, restartsOf } from "./pod.ts";
import { type IndexHistory, resultOfAttempt, Tally } from "./tally.ts";

export class JobAttempts {
  readonly run: RunContext;
  readonly job: DefaultedJobSpec;
  readonly root: Lineage;
  readonly tally: Tally;
  /** Has the Job reconciled again. */
  readonly requeue: () => void;
  readonly isSuspended: boolean;
  /** Stops the pods. An edit of `suspend` makes a new engine, so this never has to be undone. */
  readonly #cancellation: Cancellation;
  readonly #streak = new FailureStreak();

  constructor(run: RunContext, job: DefaultedJobSpec, root: NodeStatus, requeue: () => void) {
    this.run = run;
    this.job = job;
    this.root = { node: root, outer: undefined };
    this.tally = new Tally(job);
    this.requeue = requeue;
    this.isSuspended = Boolean(run.spec.suspend) && !run.work.cause;
    this.#cancellation = this.isSuspended ? new Cancellation() : run.work;
    if (this.isSuspended) this.#cancellation.cancel({ message: "stopped, because the Job was suspended" });
  }

  /** The wait that holds back every new pod. With a limit for each index, only the index that failed waits. */
  get wait(): Wait | undefined {
    const wait = this.job.backoffLimitPerIndex === undefined ? this.#streak.wait : undefined;
    return wait && wait.until > this.run.workQueue.now ? wait : undefined;
  }

  placeOf(displayName: string, within: Lineage): Place {
    const { name, id } = this.root.node;
    return { name: `${name}.${displayName}`, displayName, boundaryID: id, within, predecessors: () => [within.node] };
  }

  /** `rank` orders attempts that end at the same time, and must be the same in a replay. */
  start(place: Place, rank: number, history?: IndexHistory, done?: (node: NodeStatus) => void): void {
    const { run, job, tally } = this;
    const site = { frame: { run, cancellation: this.#cancellation }, place, nodeFields: {} };
    tally.started();
    const kind = podTask(run, (node) => ({
      ...jobContract(run, job, node, history),
      observe: (pod: Pod) => {
        if (tally.restarted(node, restartsOf(job, pod))) this.requeue();
      },
    }));
    runTask(site, kind, (node) => {
      tally.ended(node);
      const result = resultOfAttempt(node);
      if (result === "succeeded") this.#streak.succeeded({ node, rank });
      else if (result !== "stopped") this.#streak.failed({ node, rank });
      done?.(node);
      this.requeue();
    });
  }
}
