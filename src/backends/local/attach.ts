// Starts local runs, for the caller to drive or in another process. Only a command that starts one loads this.
import type { RetryEdit } from "../../engine/edits/retry.ts";
import { formatTime } from "../../expression/time.ts";
import type { Feedback, Report } from "../../model/feedback.ts";
import { documentOf, secretNamesIn, titleOf } from "../../model/input/documents.ts";
import { checkRenewed } from "../../model/input/supplied.ts";
import type { WorkflowInput } from "../../model/input/workflow-input.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import { toArgoRun } from "../../model/record/argo-status.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import type {
  AttachedRun,
  DetachedRun,
  LocalCaller,
  RunObserver,
  StartedRun,
  StartOptions,
  Submission,
} from "../backend.ts";
import { type Disruption, Disruptor, unknownPartOf } from "./disruptor.ts";
import { type Ending, homeOf, journalPathOf, listHome, type RunEntry, workFolderOf } from "./home.ts";
import { DEFAULT_RETENTION, expiryOf, readRetentionMs } from "./housekeeping.ts";
import { RunFolders } from "./kubelet/folders.ts";
import { OwnedRun } from "./owned-run.ts";
import { chooseCluster, planRun, type RunPlan } from "./plan.ts";
import type { Order, Runner } from "./runner.ts";
import { driveOptionsOf, type Foreground, newRun, startRun } from "./start.ts";
import { readSetup } from "./store/setup.ts";

const LAST_PRINTABLE_TIME_MS = Date.UTC(9999, 0);

type Options = StartOptions & Pick<LocalCaller, "plugins"> & { readonly home: string; readonly runner?: Runner };

function readDisruption(text: string, workflow: Workflow): Disruption {
  const [, step, times = "1"] = /^([^:]+)(?::([1-9]\d{0,8}))?$/.exec(text) ?? [];
  if (step === undefined) {
    throw new UsageError(`--disrupt ${text}: give STEP or STEP:TIMES, where TIMES is a whole number of 1 or more`);
  }
  const unknown = unknownPartOf(step, workflow);
  if (unknown) {
    const { part, known } = unknown;
    throw new UsageError(`--disrupt ${text}: no step is named "${part}"${didYouMean(part, known)}`);
  }
  return { step, times: Number(times) };
}

function describeExpiry(ending: Ending): string {
  const expiryMs = expiryOf(ending, readRetentionMs());
  const kept = `The run is kept until ${expiryMs < LAST_PRINTABLE_TIME_MS ? formatTime(expiryMs) : "it is deleted"}`;
  if (ending.expiresAtMs === Infinity) return `${kept}, since it holds artifacts that no artifactGC collects`;
  if (ending.expiresAtMs !== undefined) return `${kept} (ttlStrategy)`;
  const retention = process.env["WAKELESS_RETAIN"] || DEFAULT_RETENTION;
  if (retention === DEFAULT_RETENTION) return `${kept} (WAKELESS_RETAIN)`;
  return `${kept}, if later commands also have WAKELESS_RETAIN=${retention} (the default is ${DEFAULT_RETENTION})`;
}

/** Checks an earlier run as if it were new, since the parameters, the runtime and the documents may all differ. */
async function planAgain(
  entry: RunEntry,
  input: WorkflowInput,
  { renewed: given = [], runtime, maxPods, home, plugins }: Options,
  report: Report,
): Promise<RunPlan> {
  const setup = await readSetup(entry);
  if (!setup) throw new UnavailableError(`the record of how ${entry.name} was started is missing or damaged`);
  const renewed = checkRenewed(given, report);
  const secrets = secretNamesIn(renewed);
  const missing = setup.secretNames.filter((name) => !secrets.includes(name));
  if (missing.length > 0) {
    throw new UsageError(`a Secret's values are never kept. Give ${missing.join(", ")} again, with -f FILE`);
  }
  const titles = renewed.map(titleOf);
  const kept = setup.documents.map((value) => documentOf(value, entry.name));
  const others = [...kept.filter((document) => !titles.includes(titleOf(document))), ...renewed];
  const choices = { runtime: runtime ?? setup.runtime, maxPods: maxPods ?? setup.maxPods, cluster: setup.cluster };
  return planRun(input, others, { ...choices, home, pluginNames: plugins?.names }, report);
}

async function attach(
  { workflow, runtime, notices }: RunPlan,
  { disrupt = [], plugins, signal }: Options,
  report: Report,
  own: (foreground: Foreground) => Promise<OwnedRun>,
): Promise<AttachedRun> {
  const disruptor = new Disruptor(disrupt.map((text) => readDisruption(text, workflow)));
  let observer: RunObserver = {};
  signal?.throwIfAborted();
  const owned = await own({
    disruptor,
    report,
    plugins,
    onOutput: (pod, stream, chunk) => observer.onOutput?.(pod, stream, chunk),
    onProgress: ({ run, changedKeys }) => observer.onProgress?.(run, changedKeys),
    onRequest: ({ change }) => observer.onRequest?.(change),
  });
  const { entry } = owned;
  const { runs: namesakes } = await listHome(homeOf(entry), ({ id, name }) => name === entry.name && id !== entry.id);
  const folders = new RunFolders(workFolderOf(entry));
  return {
    driver: "caller",
    id: entry.id,
    shownAs: namesakes.length > 0 ? entry.id : entry.name,
    stored: owned.stored,
    workflow,
    runtime,
    notices,
    paths: {
      journal: journalPathOf(entry),
      logsOf: (pod) => folders.logsOf(pod),
      claim: (name) => folders.claim(name),
    },
    async drive(given = {}) {
      observer = given;
      const { fate, ...outcome } = await owned.drive();
      const told = fate.kind === "kept" ? { kind: fate.kind, expiry: () => describeExpiry(fate.ending) } : fate;
      return { ...outcome, fate: told, undisrupted: disruptor.unfinished };
    },
    shutDown: (change) => owned.change({ change }),
    halt: () => owned.halt(),
  };
}

async function detach(runner: Runner, order: Order): Promise<DetachedRun> {
  const stored = await runner.order(order);
  const { name, namespace } = stored.metadata;
  return { driver: "runner", name, namespace, object: toArgoRun(stored) };
}

function create(input: WorkflowInput, plan: RunPlan, options: Options, report: Report): Promise<StartedRun> {
  const run = newRun(input.workflow.metadata, input.object["spec"]);
  const { home, runner } = options;
  if (runner) return detach(runner, { home, run, setup: plan.setup, supplied: plan.supplied });
  return attach(plan, options, report, (foreground) => startRun(home, run, plan, foreground));
}

export async function submit(
  { input, others }: Submission,
  options: Options,
  { report }: Feedback,
): Promise<StartedRun> {
  const cluster = await chooseCluster(options, input.workflow);
  const { runtime = "auto", home, maxPods, plugins } = options;
  const plan = await planRun(input, others, { runtime, home, maxPods, cluster, pluginNames: plugins?.names }, report);
  return create(input, plan, options, report);
}

export async function resubmit(
  entry: RunEntry,
  input: WorkflowInput,
  options: Options,
  { report, say }: Feedback,
): Promise<StartedRun> {
  const plan = await planAgain(entry, input, options, report);
  say("progress", `Resubmitting local run ${entry.name}`);
  return create(input, plan, options, report);
}

export async function retry(
  entry: RunEntry,
  edit: RetryEdit,
  input: WorkflowInput,
  options: Options,
  { report, say }: Feedback,
): Promise<StartedRun> {
  const plan = await planAgain(entry, input, options, report);
  const { setup, supplied } = plan;
  say("progress", `Retrying local run ${entry.name}`);
  if (options.runner) return detach(options.runner, { home: options.home, entry, edit, setup, supplied });
  return attach(plan, options, report, (foreground) =>
    OwnedRun.resetForRetry(entry, edit, setup, driveOptionsOf(plan, foreground)),
  );
}
