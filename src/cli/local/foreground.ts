// Stays with a local run from its start to its summary, for each command that drives one.
import { homeOf, listHome, type RunEntry } from "../../backends/local/home.ts";
import type { Outcome, OwnedRun } from "../../backends/local/owned-run.ts";
import type { RunPlan } from "../../backends/local/plan.ts";
import type { Foreground } from "../../backends/local/start.ts";
import { messageOf } from "../../util/errors.ts";
import { CHANGE_WORDS } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import type { RunOptions } from "../options.ts";
import { RunProgress } from "../progress/run-progress.ts";
import { printSummary } from "../progress/summary.ts";
import { onInterruptions } from "../signals.ts";
import { printObject } from "../terminal/print-object.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { planDisruptions, reportDisruptions } from "./disrupt.ts";

function interrupt(owned: OwnedRun, count: number): void {
  if (count > 2) {
    stderr.line("Killing the steps, and leaving.", "yellow");
    owned.halt();
    return;
  }
  const [change, news] =
    count === 1
      ? (["stop", "Stopping. Exit handlers still run; press Ctrl-C again to terminate."] as const)
      : (["terminate", "Terminating. Press Ctrl-C again to kill the steps without their grace period."] as const);
  stderr.line(news, "yellow");
  owned.change({ change }).catch((error: unknown) => {
    stderr.line(`Killing the steps, because the change could not be stored: ${messageOf(error)}`, "red");
    owned.halt();
  });
}

function exitStatusOf({ run, fate }: Outcome): number {
  if (run.status?.phase !== "Succeeded") return EXIT.failed;
  return fate.kind === "unfinished" ? EXIT.unavailable : EXIT.success;
}

/** What tells the run from any other that has its name. */
async function shownNameOf(entry: RunEntry): Promise<string> {
  const { runs } = await listHome(homeOf(entry), ({ id, name }) => name === entry.name && id !== entry.id);
  return runs.length > 0 ? entry.id : entry.name;
}

export async function runInForeground(
  name: string,
  { workflow, runtime, notices }: RunPlan,
  options: Pick<RunOptions, "disrupt" | "output">,
  own: (foreground: Foreground) => Promise<OwnedRun>,
): Promise<number> {
  const disruptor = planDisruptions(options.disrupt ?? [], workflow);
  const out = options.output ? stderr : stdout;
  const progress = new RunProgress(name, workflow.spec.entrypoint ?? name, out);
  const owned = await own({
    disruptor,
    report: printRemark,
    onOutput: (pod, stream, chunk) => progress.showOutput(pod, stream, chunk),
    onProgress: (saved) => progress.showChanges(saved.run, saved.changedNodeIds),
    onRequest: ({ change }) => stderr.line(CHANGE_WORDS[change].news, "yellow"),
  });
  const interruptions = onInterruptions((count) => interrupt(owned, count));
  const shownAs = await shownNameOf(owned.entry);
  progress.introduce(shownAs, owned.stored);

  stderr.line(`Running ${shownAs} in the ${runtime.name} runtime (${runtime.description})`, "bold");
  for (const message of notices) printRemark({ severity: "notice", message });
  const outcome = await owned.drive();
  interruptions.end();
  progress.end(outcome.run);

  printSummary(out, outcome, owned.entry, workflow);
  if (options.output) printObject(outcome.run, options.output);
  const wereAllDisrupted = reportDisruptions(disruptor);
  const status = interruptions.exitStatus() ?? exitStatusOf(outcome);
  return status === EXIT.success && !wereAllDisrupted ? EXIT.unavailable : status;
}
