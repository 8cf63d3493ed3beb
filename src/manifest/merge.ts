// The places where one part of a manifest is laid over another.
import { conform } from "./conform.ts";
import { type DataMap, isBlank, isDataList, isDataMap, isDeeperThan } from "./data.ts";
import { Findings } from "./findings.ts";
import { MAX_NESTING } from "./limits.ts";
import { describeProblem, type Path, shorten } from "./problem.ts";
import { fieldsForeignTo } from "./rules/placement.ts";
import { typeOf } from "./rules/sites.ts";
import type { PodSpec } from "./schema/kubernetes.ts";
import { podSpecSchema } from "./schema/kubernetes/pod.ts";
import type { Template } from "./schema/template.ts";
import { MergeError, type MergeRules, strategicMerge } from "./strategic-merge.ts";
import { parseEmbeddedYaml } from "./yaml/read.ts";

const POD_LIST_KEYS = {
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

const WORKFLOW_RULES: MergeRules = {
  mode: "overlay",
  listKeys: new Map(
    Object.entries({
      ...POD_LIST_KEYS,
      templates: "name",
      parameters: "name",
      artifacts: "name",
      sidecars: "name",
      tolerations: "key",
    }),
  ),
  isTakenWhole: (path: Path, change: DataMap) =>
    path.at(-2) === "hooks" || (path.at(-2) === "parameters" && (change.value ?? change.valueFrom ?? null) !== null),
};

/**
 * One `spec` over another: a workflow's over that of its `workflowTemplateRef`, or either over an operator's defaults.
 * Neither need be valid: the result is validated afterwards.
 */
export function mergeDefaults(defaults: unknown, spec: unknown): unknown {
  const own = spec ?? {};
  if (!isDataMap(defaults) || !isDataMap(own) || isDeeperThan(MAX_NESTING, own)) return spec;
  // Only a workflow itself can ask to be suspended.
  const { suspend: _suspend, ...inherited } = defaults;
  // As in Go, `entrypoint: ""` and `volumeClaimTemplates: []` say nothing, and so hide nothing.
  const said = Object.entries(own).filter(
    ([field, value]) => value === false || !isBlank(value) || !Object.hasOwn(inherited, field),
  );
  return strategicMerge(inherited, Object.fromEntries(said), WORKFLOW_RULES);
}

/**
 * `template` over those of `spec.templateDefaults` that suit its type: a default `script` or `timeout` passes a DAG by.
 * Its inline templates are left as they are. Changes neither argument.
 */
export function applyTemplateDefaults(defaults: Template, template: Template): Template {
  const type = typeOf(template);
  if (type === undefined) return template;
  const skipped = new Set(["name", ...fieldsForeignTo(type)]);
  if ((template.minSuccesses ?? template.minSuccessRatio) !== undefined)
    skipped.add("minSuccesses").add("minSuccessRatio");
  // A default limit is meant for work. In Argo it never ends a wait for approval.
  if (type === "suspend") skipped.add("timeout").add("pendingTimeout").add("activeDeadlineSeconds");
  const inherited = Object.fromEntries(Object.entries(defaults).filter(([field]) => !skipped.has(field)));
  return strategicMerge(inherited, { ...template }, WORKFLOW_RULES);
}

/** Argo's own containers, which manifests patch to give them resources. Wakeless runs neither. */
const ARGO_CONTAINERS = new Map([
  ["containers", "wait"],
  ["initContainers", "init"],
]);

export class PodSpecPatchError extends Error {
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
  if (stray) throw new PodSpecPatchError(`the pod has no container "${shorten(stray.name)}" with an image`);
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
