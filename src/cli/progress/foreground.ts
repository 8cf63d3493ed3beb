// Stays with a local run from its start to its summary, for each command that drives one.
import { ANNOTATION } from "../../model/keys.ts";
import { isGroup } from "../../model/run/node-tree.ts";
import { hasEnded, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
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
import { printRun } from "../terminal/print-object.ts";
import { stderr, stdout, type Terminal } from "../terminal/terminal.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";
import { Narration, type Narrator } from "./narration.ts";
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

function endedIn(run: StoredRun): NodeStatus[] {
  return Object.values(run.status?.nodes ?? {}).filter(hasEnded);
}

/** Shows what the steps print, and a live tree or else plain lines. `out` takes the steps' standard output. */
async function driveInView(run: AttachedRun, out: Terminal): Promise<RunOutcome> {
  const { shownAs, stored, workflow, runtime, notices } = run;
  const { name } = stored.metadata;
  let ledger = stored.status?.ledger;
  const labelOf = (nodeName: string): string => stepLabel(nodeName, name, workflow.spec.entrypoint ?? name, ledger);
  const output = new StepOutput(out, stderr);
  const tree = canAnimate(stderr, out) ? new LiveTree(stderr) : undefined;
  const narrator: Narrator = {
    terminal: stderr,
    command: (verb, ...rest) => localCommand(verb, shownAs, ...rest),
    isBesideTree: tree !== undefined,
    labelOf,
    onEnd: (nodeName) => output.end(nodeName),
  };
  // What has ended did so before a retry, and is no news.
  const ended = endedIn(stored);
  const narration = new Narration(narrator, endedIn(withTries(stored)));
  const kept = ended.filter((node) => node.phase === "Succeeded" && !isGroup(node) && node.type !== "Container");
  if (kept.length > 0) stderr.line(`Keeping ${counted(kept.length, "step")} that succeeded`, "dim");
  stderr.line(`Running ${shownAs} in the ${runtime.name} runtime (${runtime.description})`, "bold");
  for (const message of notices) printRemark({ severity: "notice", message });

  const outcome = await run.drive({
    onOutput({ metadata }, stream, chunk) {
      const nodeName = metadata.annotations?.[ANNOTATION.nodeName];
      output.write(nodeName ?? metadata.name, nodeName === undefined ? "cleanup" : labelOf(nodeName), stream, chunk);
    },
    onProgress(saved, changedKeys) {
      ledger = saved.status?.ledger;
      narration.showChanges(saved, changedKeys);
      tree?.show(saved);
    },
    onRequest: (change) => stderr.line(CHANGE_WORDS[change].news, "yellow"),
  });
  // A save that is overtaken by another process's change is not announced, so some ends may be news.
  const endedIds = endedIn(outcome.run).map(({ id }) => id);
  narration.showChanges(outcome.run, [...endedIds, ...Object.keys(outcome.run.status?.ledger ?? {})]);
  output.endAll();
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
