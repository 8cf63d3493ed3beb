import { storedRunSchema } from "../../src/model/run/stored-run.ts";
import { pathOf } from "../testcluster/direct-api.ts";
import type { ObjectStore } from "../testcluster/object-store.ts";
import { outputOf, type ProcessResult, startProcess } from "../testcluster/process.ts";
import { openSite } from "./cluster-site.ts";
import { awaitEnd } from "./cluster-watch.ts";
import { firstError } from "./local-place.ts";
import { describeUnfinished, type Ending, type Job, type Place } from "./place.ts";

const INVALID_SPEC = "invalid spec: ";
/** As `kubectl create -o name` and `wakeless submit` print it. */
const CREATED_RUN = /^(?:workflow\.argoproj\.io\/)?([^/\s]+)$/gm;

/** Runs workflows by `kubectl create` of their unchanged files, or by `wakeless submit` where that takes a flag. */
export async function openClusterPlace(
  kubeconfig: string,
  wakeless: string,
  store: (() => Promise<ObjectStore>) | undefined,
): Promise<Place> {
  const site = await openSite(kubeconfig, wakeless, store);
  const { api, namespace, target, controller } = site;
  const controllerEnded = new AbortController();
  void controller.exit.then(() => controllerEnded.abort());

  async function create({ file, from, flags }: Job): Promise<ProcessResult> {
    const submit = (...what: string[]): Promise<ProcessResult> =>
      startProcess(process.execPath, [wakeless, "submit", ...what, ...flags, ...target]).exit;
    if (from === undefined) {
      if (flags.length > 0) return submit(file);
      return startProcess("kubectl", ["create", "-f", file, "-o", "name", ...target]).exit;
    }
    await site.supply(file);
    const result = await submit("--from", from);
    // It is judged by this one run, which its schedule must not replace or add to.
    if (from.startsWith("CronWorkflow/")) {
      await outputOf("kubectl", ["delete", from, "--cascade=orphan", "--wait=false", ...target]);
    }
    return result;
  }

  async function follow(names: readonly string[], signal: AbortSignal): Promise<Ending> {
    const until = AbortSignal.any([signal, controllerEnded.signal]);
    const ends = await Promise.all(names.map((name) => awaitEnd(api, { namespace, name }, until)));
    if (!controller.isRunning()) throw new Error(`the controller ended: ${controller.output().slice(-1000)}`);
    const [first, ...others] = ends.filter((end) => end !== undefined);
    const late = names.find((_, index) => !ends[index]);
    if (late !== undefined || !first) {
      const run = storedRunSchema.parse(await api.get(pathOf(namespace, "workflows", late)));
      return { kind: "aborted", waitingFor: describeUnfinished(run) };
    }
    const refusal = ends.map((end) => end?.status?.message).find((message) => message?.startsWith(INVALID_SPEC));
    if (refusal) return { kind: "refused", message: refusal.slice(INVALID_SPEC.length) };
    return { kind: "ended", runs: [first, ...others] };
  }

  async function run(job: Job): Promise<Ending> {
    if (job.needsApiRights) await site.grantApiRights();
    for (const need of job.needs) await site.supply(need);
    const { exitCode, stdout, stderr } = await create(job);
    const names = Array.from(stdout.matchAll(CREATED_RUN), ([, name = ""]) => name);
    try {
      if (exitCode !== 0 || names.length === 0) return { kind: "refused", message: firstError(stderr) };
      return await follow(names, job.signal);
    } finally {
      // A node has room for only so many pods.
      await Promise.all(names.map((name) => api.delete(pathOf(namespace, "workflows", name))));
    }
  }

  return { name: "cluster", run, close: () => site.close() };
}
