// What a task's work can see, as opposed to where it runs, with how much, for how long and how often.
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import { isDataList, isDataMap, mapAt } from "../../model/manifest/data.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { parseEmbeddedYaml } from "../../model/manifest/yaml/read.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";
import { cached } from "../../util/memoize.ts";

/** The parts that can differ between two calls of one template, with their tags replaced. Only good for comparing. */
export type Work = (inputs: NodeValues, scope: Scope) => unknown;

export function workOf(template: Template, spec: WorkflowSpec): Work {
  const { container, script, containerSet, initContainers = [], sidecars = [] } = template;
  const { resource, data, plugin, http, outputs, archiveLocation, hostAliases, memoize } = template;
  const containers = [container, script, ...(containerSet?.containers ?? []), ...initContainers, ...sidecars];
  const mounts = [containerSet, ...containers].flatMap((each) => each?.volumeMounts ?? []);
  const isMounted = (volume: string): boolean => mounts.some(({ name }) => name === volume || hasTag(name + volume));
  const written = [
    containers.map(withoutResources),
    mounts,
    [...(template.volumes ?? []), ...(spec.volumes ?? [])].filter(({ name }) => isMounted(name)),
    [resource, data, plugin, http, outputs, archiveLocation, hostAliases ?? spec.hostAliases, memoize?.key],
  ];
  const patches = container || script || containerSet ? [spec.podSpecPatch, template.podSpecPatch] : [];
  // The downward API shows a pod its labels and annotations.
  const readsMetadata = /metadata\.(?:labels|annotations)/.test(JSON.stringify([written, patches]));
  const texts = taggedTextsIn([written, readsMetadata && [template.metadata, spec.podMetadata]]);
  const taggedPatches = taggedTextsIn(patches);
  return (inputs, scope) => [
    texts.map((text) => substituteLeniently(text, scope)),
    taggedPatches.map((patch) => workIn(substituteLeniently(patch, scope))),
    // A plugin, and whoever answers a suspended step, is shown its parameters.
    template.suspend || plugin ? inputs : inputs.artifacts,
  ];
}

function taggedTextsIn(data: unknown): string[] {
  if (typeof data === "string") return hasTag(data) ? [data] : [];
  if (isDataList(data)) return data.flatMap(taggedTextsIn);
  return isDataMap(data) ? taggedTextsIn(Object.entries(data)) : [];
}

const workIn = cached({ maxEntries: 8, maxTextLength: 10_000 }, (patch): unknown[] => {
  const parsed = parseEmbeddedYaml(patch);
  if (!("value" in parsed)) return [patch];
  const { containers, initContainers, volumes, hostAliases } = mapAt(parsed.value);
  return [
    volumes,
    hostAliases,
    ...[containers, initContainers].map((list) => (isDataList(list) ? list.map(withoutResources) : list)),
  ];
});

function withoutResources(container: unknown): unknown {
  return isDataMap(container) ? { ...container, resources: undefined, imagePullPolicy: undefined } : container;
}
