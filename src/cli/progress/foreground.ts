// Stays with a local run from its start to its summary, for each command that drives one.
import { isGroup } from "../../model/run/node-tree.ts";
import type { AttachedRun, RunOutcome } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { counted } from "../../util/words.ts";
import { CHANGE_WORDS } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import type { OutputFormat } from "../options.ts";
import { onInterruptions } from "../signals.ts";
import { printRemark } from "../terminal/feedback.ts";
import { printRun } from "../terminal/print-object.ts";
import { stderr, stdout, type Terminal } from "../terminal/terminal.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";
import { endedIn, follow } from "./follower.ts";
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

/** Shows what the steps print, and a live tree or else plain lines. `out` takes the steps' standard output. */
async function driveInView(run: AttachedRun, out: Terminal): Promise<RunOutcome> {
  const { shownAs, stored, workflow, runtime, notices } = run;
  const tree = canAnimate(stderr, out) ? new LiveTree(stderr) : undefined;
  const entrypoint = workflow.spec.entrypoint ?? stored.metadata.name;
  const follower = follow(stored, { shownAs, entrypoint, out, isBesideTree: tree !== undefined });
  const kept = endedIn(stored).filter(
    (node) => node.phase === "Succeeded" && !isGroup(node) && node.type !== "Container",
  );
  if (kept.length > 0) stderr.line(`Keeping ${counted(kept.length, "step")} that succeeded`, "dim");
  stderr.line(`Running ${shownAs} in the ${runtime.name} runtime (${runtime.description})`, "bold");
  for (const message of notices) printRemark({ severity: "notice", message });

  const outcome = await run.drive({
    onOutput: follower.onOutput,
    onProgress(saved, changedKeys) {
      follower.onProgress(saved, changedKeys);
      tree?.show(saved);
    },
    onRequest: (change) => stderr.line(CHANGE_WORDS[change].news, "yellow"),
  });
  follower.onEnd(outcome.run);
  tree?.end(outcome.run);
  return outcome;
}

export async function runInForeground(run: AttachedRun, format: OutputFormat | undefined): Promise<number> {
  const out = format ? stderr : stdout;
  const interruptions = onInterruptions((count) => interrupt(run, count));
  const outcome = await driveInView(run, out);
  interruptions.end();

  printSummary(out, outcome, run);
  if (format) printRun(outcome.run, format);
  const wereAllDisrupted = reportDisruptions(outcome);
  const status = interruptions.exitStatus() ?? statusOf(outcome);
  return status === EXIT.success && !wereAllDisrupted ? EXIT.unavailable : status;
}
