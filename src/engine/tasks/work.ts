// What a task's work can see, as opposed to where it runs, with how much, for how long and how often.
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import { isDataList, isDataMap, mapAt } from "../../model/manifest/data.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { parseEmbeddedYaml } from "../../model/manifest/yaml/read.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";

/** With its tags replaced. It is only good for comparing. */
export function workOf(template: Template, spec: WorkflowSpec, inputs: NodeValues, scope: Scope): unknown {
  const { container, script, containerSet, initContainers = [], sidecars = [] } = template;
  const { resource, data, plugin, http, outputs, memoize } = template;
  const containers = [container, script, ...(containerSet?.containers ?? []), ...initContainers, ...sidecars];
  const mounts = [containerSet, ...containers].flatMap((each) => each?.volumeMounts ?? []);
  const mounted = new Set(mounts.map(({ name }) => substituteLeniently(name, scope)));
  const patches = container || script || containerSet ? [spec.podSpecPatch, template.podSpecPatch] : [];
  const written = {
    containers: containers.map(withoutResources),
    mounts,
    volumes: [...(template.volumes ?? []), ...(spec.volumes ?? [])].filter(({ name }) =>
      mounted.has(substituteLeniently(name, scope)),
    ),
    others: [resource, data, plugin, http, outputs, memoize?.key],
  };
  return [
    substituteLeniently(written, scope),
    patches.map((patch) => workIn(substituteLeniently(patch ?? "", scope))),
    // Whoever answers a suspended step is shown its parameters.
    template.suspend ? inputs : inputs.artifacts,
  ];
}

function workIn(patch: string): unknown {
  const parsed = parseEmbeddedYaml(patch);
  if (!("value" in parsed)) return patch;
  const { containers, initContainers, volumes } = mapAt(parsed.value);
  return [
    volumes,
    ...[containers, initContainers].map((list) => (isDataList(list) ? list.map(withoutResources) : list)),
  ];
}

function withoutResources(container: unknown): unknown {
  return isDataMap(container) ? { ...container, resources: undefined, imagePullPolicy: undefined } : container;
}
