import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type StoredRun, storedRunSchema } from "../../src/engine/status/stored-run.ts";
import { DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../testcluster/namespaces.ts";
import { outputOf, startProcess } from "../testcluster/process.ts";
import { STAND_IN_IMAGE_SETTINGS } from "../testcluster/stand-ins.ts";
import { describeUnfinished, type Ending, type Job, type Place } from "./place.ts";

const POLL_INTERVAL_MS = 500;
const INVALID_SPEC = "invalid spec: ";

/** Runs workflows by `kubectl create` of their unchanged files, in a namespace with a controller of its own. */
export async function openClusterPlace(kubeconfig: string, wakeless: string): Promise<Place> {
  await outputOf(process.execPath, [wakeless, "install", "--crds-only", "--kubeconfig", kubeconfig]);
  const api = new DirectApi(kubeconfig);
  const namespace = await createNamespace(api, "wakeless-conformance");
  const target = ["--kubeconfig", kubeconfig, "-n", namespace];

  const folder = await mkdtemp(join(tmpdir(), "wakeless-conformance-"));
  const config = join(folder, "config.json");
  await writeFile(config, JSON.stringify({ images: STAND_IN_IMAGE_SETTINGS }));
  const controller = startProcess(process.execPath, [wakeless, "controller", "--config", config, ...target]);

  // Several rows may need one file, and two applies at once would race.
  const supplied = new Map<string, Promise<string>>();

  async function follow(path: string, signal: AbortSignal): Promise<Ending> {
    for (;;) {
      if (!controller.isRunning()) throw new Error(`the controller ended: ${controller.output().slice(-1000)}`);
      const run = storedRunSchema.parse(await api.get(path));
      const message = run.status?.message;
      if (message?.startsWith(INVALID_SPEC)) return { kind: "refused", message: message.slice(INVALID_SPEC.length) };
      if (isOver(run)) return { kind: "ended", run };
      if (signal.aborted) return { kind: "aborted", waitingFor: describeUnfinished(run) };
      await sleep(POLL_INTERVAL_MS);
    }
  }

  async function run({ file, needs, signal }: Job): Promise<Ending> {
    for (const need of needs) {
      if (!supplied.has(need)) supplied.set(need, outputOf("kubectl", ["apply", "-f", need, ...target]));
      await supplied.get(need);
    }
    const { stdout, stderr } = await startProcess("kubectl", ["create", "-f", file, "-o", "name", ...target]).exit;
    const name = /^workflow\.argoproj\.io\/(.+)$/m.exec(stdout)?.[1];
    if (name === undefined) return { kind: "refused", message: stderr.trim() };
    const path = pathOf(namespace, "workflows", name);
    // A node has room for only so many pods.
    return follow(path, signal).finally(() => api.delete(path));
  }

  async function close(): Promise<void> {
    controller.signal("SIGKILL");
    await controller.exit;
    await rm(folder, { recursive: true, force: true });
    await removeNamespace(api, namespace);
  }

  return { name: "cluster", run, close };
}

/** As `wakeless run` does, this waits for the cleanup too. */
function isOver({ status }: StoredRun): boolean {
  const isCleanedUp = status?.conditions?.some(({ type, status }) => type === "CleanedUp" && status === "True");
  return Boolean(status?.finishedAt && isCleanedUp);
}
