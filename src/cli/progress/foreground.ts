// Stays with a local run from its start to its summary, for each command that drives one.
import type { Pod } from "../../model/children/child.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { isGroup } from "../../model/run/node-tree.ts";
import { hasEnded, type StoredRun } from "../../model/run/stored-run.ts";
import { localCommand } from "../../service/local.ts";
import type { AttachedRun, RunOutcome } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { counted } from "../../util/words.ts";
import { CHANGE_WORDS } from "../../views/change-words.ts";
import { stepLabel } from "../../views/steps/label.ts";
import { EXIT } from "../exit.ts";
import type { OutputFormat } from "../options.ts";
import { onInterruptions } from "../signals.ts";
import { printRemark } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout, type Terminal } from "../terminal/terminal.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";
import { Narration } from "./narration.ts";
import { StepOutput } from "./step-output.ts";
import { printSummary } from "./summary.ts";

function interrupt(run: AttachedRun, count: number): void {
  if (count > 2) {
    stderr.line("Killing the steps, and leaving.", "yellow");
    run.halt();
    return;
  }
  const [change, news] =
    count === 1
      ? (["stop", "Stopping. Exit handlers still run; press Ctrl-C again to terminate."] as const)
      : (["terminate", "Terminating. Press Ctrl-C again to kill the steps without their grace period."] as const);
  stderr.line(news, "yellow");
  run.shutDown(change).catch((error: unknown) => {
    stderr.line(`Killing the steps, because the change could not be stored: ${messageOf(error)}`, "red");
    run.halt();
  });
}

function statusOf({ run, fate }: RunOutcome): number {
  if (run.status?.phase !== "Succeeded") return EXIT.failed;
  return fate.kind === "unfinished" ? EXIT.unavailable : EXIT.success;
}

/** Returns whether each named step was disrupted at least once. */
function reportDisruptions({ undisrupted }: RunOutcome): boolean {
  for (const { step, times, done } of undisrupted) {
    if (done === 0) stderr.line(`error: --disrupt ${step}: no attempt of that step was there to disrupt`, "red");
    else stderr.line(`notice: --disrupt ${step}: only ${done} of the ${times} disruptions took place`, "yellow");
  }
  return undisrupted.every(({ done }) => done > 0);
}

/** Shows what the steps print, and a live tree or else plain lines. */
class RunProgress {
  readonly #labelOf: (nodeName: string) => string;
  readonly #output: StepOutput;
  readonly #tree: LiveTree | undefined;
  #narration: Narration | undefined;

  /** `out` takes the steps' standard output. All else goes to standard error. */
  constructor(runName: string, entrypoint: string, out: Terminal) {
    this.#labelOf = (nodeName) => stepLabel(nodeName, runName, entrypoint);
    this.#output = new StepOutput(out, stderr);
    this.#tree = canAnimate(stderr, out) ? new LiveTree(stderr) : undefined;
  }

  /** `shownAs` names the run in commands. What has ended in `run` did so before a retry, and is no news. */
  introduce(shownAs: string, run: StoredRun): void {
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    this.#narration = new Narration(
      {
        terminal: stderr,
        command: (verb, ...rest) => localCommand(verb, shownAs, ...rest),
        isBesideTree: this.#tree !== undefined,
        labelOf: this.#labelOf,
        onEnd: (nodeName) => this.#output.end(nodeName),
      },
      ended,
    );
    const kept = ended.filter((node) => node.phase === "Succeeded" && !isGroup(node) && node.type !== "Container");
    if (kept.length > 0) stderr.line(`Keeping ${counted(kept.length, "step")} that succeeded`, "dim");
  }

  showOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void {
    const nodeName = pod.metadata.annotations?.[ANNOTATION.nodeName];
    const label = nodeName === undefined ? "cleanup" : this.#labelOf(nodeName);
    this.#output.write(nodeName ?? pod.metadata.name, label, stream, chunk);
  }

  showChanges(run: StoredRun, changedNodeIds: Iterable<string>): void {
    this.#narration?.showChanges(run, changedNodeIds);
    this.#tree?.show(run);
  }

  /** A save that is overtaken by another process's change is not announced, so some ends may be news. */
  end(run: StoredRun): void {
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    this.#narration?.showChanges(
      run,
      ended.map(({ id }) => id),
    );
    this.#output.endAll();
    this.#tree?.end(run);
  }
}

export async function runInForeground(run: AttachedRun, format: OutputFormat | undefined): Promise<number> {
  const { shownAs, stored, workflow, runtime, notices } = run;
  const { name } = stored.metadata;
  const out = format ? stderr : stdout;
  const progress = new RunProgress(name, workflow.spec.entrypoint ?? name, out);
  const interruptions = onInterruptions((count) => interrupt(run, count));
  progress.introduce(shownAs, stored);

  stderr.line(`Running ${shownAs} in the ${runtime.name} runtime (${runtime.description})`, "bold");
  for (const message of notices) printRemark({ severity: "notice", message });
  const outcome = await run.drive({
    onOutput: (pod, stream, chunk) => progress.showOutput(pod, stream, chunk),
    onProgress: (saved, changedNodeIds) => progress.showChanges(saved, changedNodeIds),
    onRequest: (change) => stderr.line(CHANGE_WORDS[change].news, "yellow"),
  });
  interruptions.end();
  progress.end(outcome.run);

  printSummary(out, outcome, run);
  if (format) printObject(outcome.run, format);
  const wereAllDisrupted = reportDisruptions(outcome);
  const status = interruptions.exitStatus() ?? statusOf(outcome);
  return status === EXIT.success && !wereAllDisrupted ? EXIT.unavailable : status;
}
