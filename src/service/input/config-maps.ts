// The ConfigMap keys that a local run cannot do without. None can appear once it has started.
import * as z from "zod";
import type { ObjectRef } from "../../model/effects.ts";
import type { Path, Problem } from "../../model/manifest/problem.ts";
import { allTemplates } from "../../model/manifest/rules/sites.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import { mapOf } from "../../model/manifest/schema/map.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";

const configMapSchema = z.object({ data: mapOf(z.unknown()).default({}) });

interface Need {
  readonly path: Path;
  readonly namespace?: string | undefined;
  readonly selector: { name?: string; key?: string; optional?: boolean } | undefined;
}

function needsOf(spec: WorkflowSpec): Need[] {
  const parameters = (spec.arguments?.parameters ?? []).map(({ value, valueFrom }, index): Need => {
    const hasAnother = value !== undefined || valueFrom?.default !== undefined;
    const path = ["spec", "arguments", "parameters", index, "valueFrom"];
    return { path, selector: hasAnother ? undefined : valueFrom?.configMapKeyRef };
  });
  const semaphores = [{ value: spec, path: ["spec"] }, ...allTemplates(spec, ["spec"])].flatMap(({ value, path }) => {
    const { semaphore, semaphores: several = [] } = value.synchronization ?? {};
    return [...several, ...(semaphore ? [semaphore] : [])].map(({ namespace, configMapKeyRef }): Need => {
      return { path: [...path, "synchronization"], namespace, selector: configMapKeyRef };
    });
  });
  return [...parameters, ...semaphores];
}

export function checkConfigMaps(
  spec: WorkflowSpec,
  runNamespace: string,
  find: (ref: ObjectRef) => unknown,
): Problem[] {
  return needsOf(spec).flatMap(({ path, namespace, selector: { name, key, optional } = {} }): Problem[] => {
    if (name === undefined || key === undefined || optional || hasTag(`${namespace}${name}${key}`)) return [];
    const configMap = configMapSchema.safeParse(
      find({ kind: "ConfigMap", namespace: namespace || runNamespace, name }),
    );
    if (configMap.data && Object.hasOwn(configMap.data.data, key)) return [];
    const message = configMap.data
      ? `ConfigMap "${name}" has no key "${key}"`
      : `there is no ConfigMap "${name}": a local run takes it from the files that it is given`;
    return [{ severity: "error", path, message }];
  });
}
