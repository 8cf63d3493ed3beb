import type { StoredRun } from "../../../../src/model/run/stored-run.ts";
import { claim, nodesOf, shell } from "../../../support/workflows.ts";

export const READY_LINE = "ready";
export const CUE_ANNOTATION = "example.com/cue";
export const NOTHING_LEFT = { status: "True", message: "Nothing is left." };
export const COLLECT_PODS = { podGC: { strategy: "OnWorkflowCompletion" } };
export const WORK_MOUNT = { name: "work", mountPath: "/work" };

/** For a spec: a child of each kind, and policies that keep none of them. */
export const KEEP_NOTHING = {
  ...COLLECT_PODS,
  volumeClaimTemplates: [claim(WORK_MOUNT.name, "ReadWriteMany")],
  volumeClaimGC: { strategy: "OnWorkflowCompletion" },
  podDisruptionBudget: { minAvailable: 1 },
};

/** A step that runs until `Scene.cue` lets it succeed. On SIGTERM it lingers, so that whatever fails to wait for it shows. */
export function held(name: string, { mounts = [], ...template }: { mounts?: object[]; [field: string]: unknown } = {}) {
  const script = `trap 'sleep 2; exit 143' TERM; echo ${READY_LINE}; until [ -s /cue/cue ]; do sleep 0.5; done`;
  const cue = { path: "cue", fieldRef: { fieldPath: `metadata.annotations['${CUE_ANNOTATION}']` } };
  return shell(name, script, {
    container: { volumeMounts: [{ name: "cue", mountPath: "/cue" }, ...mounts] },
    volumes: [{ name: "cue", downwardAPI: { items: [cue] } }],
    ...template,
  });
}

/** A step that mounts the claim of `KEEP_NOTHING`. */
export function usingClaim(name: string, script: string) {
  return shell(name, script, { container: { volumeMounts: [WORK_MOUNT] } });
}

/** Calls each of these templates, one after another. */
export function sequence(name: string, ...templates: string[]) {
  return { name, steps: templates.map((template) => [{ name: template, template }]) };
}

export function podNodesOf(run: StoredRun) {
  return nodesOf(run)
    .filter(({ type }) => type === "Pod")
    .sort((a, b) => a.name.localeCompare(b.name));
}

export function hasStopped(pod) {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}
