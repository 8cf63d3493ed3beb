import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { nodesOf } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import type { Scene } from "../cleanup/support/scene.ts";

/** The head and the pages of each record that is labelled with this run's name. */
export async function recordsOf(scene: Scene, name: string) {
  return (await Promise.all(["runrecords", "runrecordpages"].map((kind) => scene.childrenOf(name, kind)))).flat();
}

export function untilGone(scene: Scene, name: string) {
  const isGone = async () => !(await scene.find(name)) && (await recordsOf(scene, name)).length === 0;
  return waitFor(`${name} and its record to go`, isGone, PATIENCE);
}

/** Until each of the steps with these display names is running. */
export function reach(scene: Scene, name: string, ...steps: string[]) {
  const runs = (run, step) =>
    nodesOf(run).some(({ displayName, phase }) => displayName === step && phase === "Running");
  return scene.waitForRun(name, `reach ${steps.join()}`, (run) => steps.every((step) => runs(run, step)));
}

/** The template of each pod that a run of this name has ever started, in alphabetical order. */
export async function stepsRunBy(scene: Scene, name: string) {
  const pods = await scene.history.startedPodsOf(name);
  return pods.map(({ metadata }): string => metadata.name.slice(name.length).split("-")[1]).sort();
}

/** The run as `wakeless get` shows it. */
export async function shown(scene: Scene, name: string) {
  const { exitCode, stdout, stderr } = await scene.cli(["get", name, "-o", "json"]);
  if (exitCode !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

export function pathTo(scene: Scene, { kind, metadata }) {
  return scene.path(`${kind.toLowerCase()}s`, metadata.name);
}

/** Removes objects with no controller's help, as the loss of a cluster would. */
export async function destroy(scene: Scene, objects) {
  for (const object of objects) {
    const path = pathTo(scene, object);
    await api.patch(path, { metadata: { finalizers: null, ownerReferences: null } });
    await api.delete(path, { propagationPolicy: "Orphan", gracePeriodSeconds: 0 });
    await waitFor(`${path} to go`, async () => !(await api.find(path)), PATIENCE);
  }
}
