import type { StoredRun } from "../../engine/status/stored-run.ts";
import { newRun } from "../../local/new-run.ts";
import { type DriveOptions, type Outcome, OwnedRun } from "../../local/owned-run.ts";
import { chooseRuntime } from "../../local/runtimes/choose.ts";
import { assessWorkflow } from "../../local/runtimes/support.ts";
import { findHome, listHome } from "../../local/store/home.ts";
import type { RunChange } from "../../local/store/requests.ts";
import { messageOf } from "../../runner/message-of.ts";
import { planDisruptions, reportDisruptions } from "../disrupt.ts";
import { EXIT, UnavailableError } from "../errors.ts";
import { acceptDiagnostics, loadWorkflowInput } from "../inputs.ts";
import type { RunOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { RunProgress } from "../progress/run-progress.ts";
import { printSummary } from "../progress/summary.ts";
import { onInterruptions } from "../signals.ts";
import { suppliedObjectsOf } from "../supplied.ts";
import { stderr, stdout } from "../terminal.ts";

const REQUEST_NEWS: Record<RunChange, string> = {
  stop: "Stopping, as `wakeless stop` asked. Exit handlers still run.",
  terminate: "Terminating, as `wakeless terminate` asked.",
  delete: "Deleting the run, as `wakeless delete` asked.",
};

/** `shownAs` tells the run from any other that has its name. */
async function createRun(run: StoredRun, options: DriveOptions): Promise<{ owned: OwnedRun; shownAs: string }> {
  const home = findHome();
  try {
    const isNameTaken = (await listHome(home)).runs.some(({ name }) => name === run.metadata.name);
    const owned = await OwnedRun.create(home, run, options);
    return { owned, shownAs: isNameTaken ? owned.entry.id : owned.entry.name };
  } catch (error) {
    const message = `cannot store the run in ${home} (${messageOf(error)}). WAKELESS_HOME can name another folder.`;
    throw new UnavailableError(message, { cause: error });
  }
}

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
  owned.change(change).catch((error: unknown) => {
    stderr.line(`Killing the steps, because the change could not be stored: ${messageOf(error)}`, "red");
    owned.halt();
  });
}

function exitStatusOf({ run, fate }: Outcome): number {
  if (run.status?.phase !== "Succeeded") return EXIT.failed;
  return fate.kind === "unfinished" ? EXIT.unavailable : EXIT.success;
}

export async function run(files: readonly string[], options: RunOptions): Promise<number> {
  const { object, workflow, document, others } = await loadWorkflowInput(files, options);
  const supplied = suppliedObjectsOf(others);
  const disruptor = planDisruptions(options.disrupt ?? [], workflow);
  const runtime = await chooseRuntime(options.runtime);
  const { notices, problems } = assessWorkflow(workflow, runtime.name, supplied);
  acceptDiagnostics(problems.map((problem) => document.locate(problem)));

  const out = options.output ? stderr : stdout;
  const stored = newRun(workflow.metadata, object["spec"]);
  const progress = new RunProgress(stored.metadata.name, workflow.spec.entrypoint ?? stored.metadata.name, out);
  const { owned, shownAs } = await createRun(stored, {
    runtime,
    supplied,
    maxPods: options.maxPods,
    disruptor,
    log: progress.log,
    onOutput: (pod, stream, chunk) => progress.showOutput(pod, stream, chunk),
    onProgress: (saved) => progress.showChanges(saved.run, saved.changedNodeIds),
    onEvent: (event) => progress.showEvent(event),
    onRequest: (change) => stderr.line(REQUEST_NEWS[change], "yellow"),
  });
  const interruptions = onInterruptions((count) => interrupt(owned, count));

  stderr.line(`Running ${shownAs} in the ${runtime.name} runtime (${runtime.description})`, "bold");
  for (const notice of notices) stderr.line(`notice: ${notice}`, "yellow");
  const outcome = await owned.drive();
  interruptions.end();
  progress.end(outcome.run);

  printSummary(out, outcome, owned.entry, workflow);
  if (options.output) printObject(outcome.run, options.output);
  const wereAllDisrupted = reportDisruptions(disruptor);
  const status = interruptions.exitStatus() ?? exitStatusOf(outcome);
  return status === EXIT.success && !wereAllDisrupted ? EXIT.unavailable : status;
}
