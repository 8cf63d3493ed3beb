// A `podSpecPatch`, laid over a pod.
import { TemplateError } from "../errors.ts";
import { conform } from "./conform.ts";
import { type DataMap, isDataList, isDataMap } from "./data.ts";
import { Findings } from "./findings.ts";
import { describeProblem, elide } from "./problem.ts";
import type { PodSpec } from "./schema/kubernetes.ts";
import { podSpecSchema } from "./schema/kubernetes/pod.ts";
import { MergeError, type MergeRules, strategicMerge } from "./strategic-merge.ts";
import { parseEmbeddedYaml } from "./yaml/read.ts";

export const POD_LIST_KEYS = {
  containers: "name",
  initContainers: "name",
  volumes: "name",
  imagePullSecrets: "name",
  resourceClaims: "name",
  schedulingGates: "name",
  hostAliases: "ip",
  topologySpreadConstraints: "topologyKey",
  env: "name",
  ports: "containerPort",
  volumeMounts: "mountPath",
  volumeDevices: "devicePath",
};

const POD_RULES: MergeRules = { mode: "patch", listKeys: new Map(Object.entries(POD_LIST_KEYS)) };

/** Argo's own containers, which manifests patch to give them resources. Wakeless runs neither. */
const ARGO_CONTAINERS = new Map([
  ["containers", "wait"],
  ["initContainers", "init"],
]);

export class PodSpecPatchError extends TemplateError {
  constructor(reason: string) {
    super(`invalid podSpecPatch: ${reason}`);
  }
}

/** `patch` is YAML or JSON, with its tags already replaced. Throws `PodSpecPatchError`. */
export function applyPodSpecPatch(spec: PodSpec, patch: string): PodSpec {
  return patchPodSpec(spec, patch).spec;
}

/** Also names the containers of Argo's whose part of the patch had nothing to apply to. */
export function patchPodSpec(spec: PodSpec, patch: string): { spec: PodSpec; skipped: string[] } {
  const merged = mergePatch(spec, patch);
  const skipped = [...ARGO_CONTAINERS].flatMap(([field, name]) => (skip(merged, field, name) ? [name] : []));
  // A workflow's patch for `main` passes by a container set that has none.
  const hasMain = spec.containers.some(({ name }) => name === "main");
  if (!hasMain) skip(merged, "containers", "main");

  const findings = new Findings();
  const patched = conform(podSpecSchema, merged, findings);
  if (!patched) throw new PodSpecPatchError(findings.problems.slice(0, 3).map(describeProblem).join("; "));
  if (hasMain && !patched.containers.some(({ name }) => name === "main")) {
    throw new PodSpecPatchError('it removes the container "main"');
  }
  const stray = [...patched.containers, ...(patched.initContainers ?? [])].find(({ image }) => !image);
  if (stray) throw new PodSpecPatchError(`the pod has no container "${elide(stray.name)}" with an image`);
  return { spec: patched, skipped };
}

/** Removes a container that only the patch has named, and says whether there was one. */
function skip(pod: DataMap, field: string, name: string): boolean {
  const containers = pod[field];
  if (!isDataList(containers)) return false;
  const kept = containers.filter((entry) => !isDataMap(entry) || entry.name !== name || entry.image !== undefined);
  pod[field] = kept;
  return kept.length < containers.length;
}

function mergePatch(spec: PodSpec, patch: string): DataMap {
  const parsed = parseEmbeddedYaml(patch);
  if ("error" in parsed) throw new PodSpecPatchError(parsed.error);
  const changes = parsed.value ?? {};
  if (!isDataMap(changes)) throw new PodSpecPatchError("it must be a map of a pod's fields");
  try {
    return strategicMerge(spec, changes, POD_RULES);
  } catch (error) {
    throw error instanceof MergeError ? new PodSpecPatchError(error.message) : error;
  }
}
