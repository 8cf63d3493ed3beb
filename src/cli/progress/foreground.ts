// Stays with a local run from its start to its summary, for each command that drives one.
import type { AttachedRun, RunOutcome } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { CHANGE_WORDS } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import type { OutputFormat } from "../options.ts";
import { onInterruptions } from "../signals.ts";
import { printRemark } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { RunProgress } from "./run-progress.ts";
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
