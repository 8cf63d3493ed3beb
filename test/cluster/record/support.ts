import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { inputs, nodesOf, parameters } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import type { Scene } from "../cleanup/support/scene.ts";

/** With this, the status of a run of `BULKY_LOOP` leaves out its values. */
export const SMALL_STATUS = { config: { maxRunBytes: 65_536 } };

/** Twelve steps, each with an input of 8,000 random characters. */
export const BULKY_LOOP = [
  {
    name: "main",
    steps: [
      [
        {
          name: "item",
          template: "pass",
          withSequence: { count: "12" },
          arguments: parameters({ value: "{{= sprig.randAlphaNum(8000) }}" }),
        },
      ],
    ],
  },
  { name: "pass", suspend: { duration: "0" }, ...inputs("value") },
];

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

/** As backup tools do: the UID goes, and so do the references to the old ones. */
export async function restore(scene: Scene, objects) {
  for (const { metadata, ...object } of objects) {
    const { name, labels, annotations, finalizers } = metadata;
    const spec = object.spec && { ...object.spec, volumeName: undefined };
    const collection = pathTo(scene, { ...object, metadata: {} });
    await api.create(collection, { ...object, spec, metadata: { name, labels, annotations, finalizers } });
  }
}
