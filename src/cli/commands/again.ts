// `retry` and `resubmit`.
import { resolveUid } from "../../backends/local/change.ts";
import { findHome, listHome, type RunEntry } from "../../backends/local/home.ts";
import { newRun } from "../../backends/local/new-run.ts";
import { OwnedRun } from "../../backends/local/owned-run.ts";
import { driveOptionsOf, startRun } from "../../backends/local/start.ts";
import { type RetryEdit, retryRun } from "../../engine/edits/retry.ts";
import { UsageError } from "../../model/service-errors.ts";
import { planAgain, readRun, type Renewal } from "../../service/local/again.ts";
import { explainRefusal } from "../../views/change-words.ts";
import { readFiles, readParameters } from "../inputs.ts";
import { runInForeground } from "../local/foreground.ts";
import { findLocalRun } from "../local/runs.ts";
import { type AgainOptions, meansCluster, type RetryOptions } from "../options.ts";
import { noteRetry } from "../progress/failures.ts";
import { checkStandardInputOnce } from "../sources.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr } from "../terminal/terminal.ts";

async function readRenewal(options: AgainOptions): Promise<Renewal> {
  const { file: files = [], runtime, maxPods } = options;
  if (meansCluster(options) && (files.length > 0 || runtime || maxPods)) {
    throw new UsageError("-f, --runtime and --max-pods apply only to a local run");
  }
  checkStandardInputOnce([...files, options.parameterFile]);
  return { parameters: await readParameters(options), documents: await readFiles(files), runtime, maxPods };
}

async function findEntry(reference: string): Promise<RunEntry> {
  const { runs } = await listHome(findHome());
  return findLocalRun(runs, await resolveUid(runs, reference));
}

export async function retry(name: string, options: RetryOptions): Promise<number> {
  if (Boolean(options.restartSuccessful) !== (options.nodeFieldSelector !== undefined)) {
    throw new UsageError("--restart-successful and --node-field-selector go together");
  }
  const renewal = await readRenewal(options);
  const edit: RetryEdit = { restart: options.nodeFieldSelector, parameters: renewal.parameters };
  if (meansCluster(options)) return (await import("../kube/again.ts")).retryOnCluster(name, edit, options);

  const entry = await findEntry(name);
  const run = await readRun(entry);
  return explainRefusal(`retry ${entry.name}`, async () => {
    const retried = retryRun(run, edit, Date.now());
    const { plan } = await planAgain(entry, run, renewal, printRemark);
    stderr.line(`Retrying local run ${entry.name}`, "dim");
    noteRetry(retried);
    return runInForeground(entry.name, plan, options, (foreground) =>
      OwnedRun.resetForRetry(
        entry,
        (latest) => retryRun(latest, edit, Date.now()).run,
        plan.setup,
        driveOptionsOf(plan, foreground),
      ),
    );
  });
}

export async function resubmit(name: string, options: AgainOptions): Promise<number> {
  const renewal = await readRenewal(options);
  if (meansCluster(options)) {
    return (await import("../kube/again.ts")).resubmitOnCluster(name, renewal.parameters, options);
  }
  const entry = await findEntry(name);
  const { input, plan } = await planAgain(entry, await readRun(entry), renewal, printRemark);
  const stored = newRun(input.workflow.metadata, input.object["spec"]);
  stderr.line(`Resubmitting local run ${entry.name}`, "dim");
  return runInForeground(stored.metadata.name, plan, options, (foreground) =>
    startRun(findHome(), stored, plan, foreground),
  );
}
