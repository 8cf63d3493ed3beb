// Which pods a Job starts, in each of its two completion modes.
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import type { Ending, Lineage, Place } from "../state/node-table.ts";
import type { JobAttempts } from "./attempts.ts";
import { waitAfter } from "./backoff.ts";
import { type IndexHistory, resultOfAttempt } from "./tally.ts";

/** Decides which pods a Job starts. */
export interface Starter {
  /** Whether it has a pod to start. */
  hasWork(): boolean;
  /** Takes up the attempts that are stored. */
  replay(): void;
  startDue(): void;
}

/** A Job without indexes. Its pods are alike, and are numbered as they start. */
export function poolOf(attempts: JobAttempts): Starter {
  let startedCount = 0;
  const nextPlace = (): Place => attempts.placeOf(`pod(${startedCount})`, attempts.root);
  const hasWork = (): boolean => attempts.tally.vacancies > 0;
  return {
    hasWork,
    replay() {
      while (attempts.run.nodes.named(nextPlace().name)) attempts.start(nextPlace(), startedCount++);
    },
    startDue() {
      while (hasWork()) attempts.start(nextPlace(), startedCount++);
    },
  };
}

interface OpenIndex {
  readonly lineage: Lineage;
  readonly history: IndexHistory;
}

/**
 * An Indexed Job. Indexes open in order, and each keeps its share of `parallelism` until it has succeeded or failed,
 * also while it waits. An index is a Retry node, with its attempts beneath it.
 */
export class Indexes implements Starter {
  readonly #attempts: JobAttempts;
  /** Those that are ready for another attempt. */
  readonly #due: OpenIndex[] = [];
  #nextIndex = 0;
  #openCount = 0;

  constructor(attempts: JobAttempts) {
    this.#attempts = attempts;
  }

  hasWork(): boolean {
    return this.#due.length > 0 || this.#mayOpenNext;
  }

  replay(): void {
    while (this.#attempts.run.nodes.named(this.#nextIndexPlace().name)) this.#openNext();
  }

  startDue(): void {
    for (const open of this.#due.splice(0)) this.#start(open);
    while (this.#mayOpenNext) this.#openNext();
  }

  get #mayOpenNext(): boolean {
    const { completions = 0, parallelism } = this.#attempts.job;
    return this.#nextIndex < completions && this.#openCount < parallelism;
  }

  #nextIndexPlace(): Place {
    return this.#attempts.placeOf(`index-${this.#nextIndex}`, this.#attempts.root);
  }

  #attemptPlace({ lineage, history: { index, counted, ignored, stopped } }: OpenIndex): Place {
    return {
      ...this.#attempts.placeOf(`index-${index}(${counted + ignored + stopped})`, lineage),
      nodeFlag: { retried: true },
    };
  }

  #openNext(): void {
    const { root, run } = this.#attempts;
    const node = run.nodes.ensure(this.#nextIndexPlace(), { type: "Retry", phase: "Running" });
    this.#openCount++;
    this.#start({
      lineage: { node, outer: root },
      history: { index: this.#nextIndex++, counted: 0, ignored: 0, stopped: 0 },
    });
  }

  #start(open: OpenIndex): void {
    const { history } = open;
    this.#attempts.start(this.#attemptPlace(open), history.index, history, (attempt) => this.#ended(open, attempt));
  }

  #ended({ lineage, history }: OpenIndex, attempt: NodeStatus): void {
    const { job, run, tally } = this.#attempts;
    const result = resultOfAttempt(attempt);
    if (result === "succeeded") {
      tally.indexSucceeded(history.index);
      return this.#close(lineage, { phase: "Succeeded" });
    }

    const next = { lineage, history: { ...history, [result]: history[result] + 1 } };
    if (verdictOf(attempt)?.rule === "FailIndex" || next.history.counted > (job.backoffLimitPerIndex ?? Infinity)) {
      tally.indexFailed(history.index);
      this.#close(lineage, { phase: "Failed", message: attempt.message });
    } else if (run.nodes.named(this.#attemptPlace(next).name)) this.#start(next);
    else if (result === "stopped" && run.work.cause)
      this.#close(lineage, { phase: "Failed", message: attempt.message });
    else if (result === "stopped" || job.backoffLimitPerIndex === undefined) this.#due.push(next);
    else if (!run.work.cause) this.#backOff(next, attempt);
  }

  #backOff(open: OpenIndex, failed: NodeStatus): void {
    const { requeue, run } = this.#attempts;
    const { until, message } = waitAfter(open.history.counted + open.history.ignored, failed);
    const timer = run.workQueue.item(() => {
      stopListening();
      run.nodes.show(open.lineage.node, undefined, undefined);
      this.#due.push(open);
      requeue();
    });
    const stopListening = run.work.listen(() => timer.wakeAt(undefined));
    timer.wakeAt(until);
    run.nodes.show(open.lineage.node, message, { for: "backoff", until });
  }

  #close({ node, outer }: Lineage, ending: Ending): void {
    this.#openCount--;
    this.#attempts.run.nodes.end(node, outer, ending);
  }
}
