// What a local run must be given when it starts, since nothing can appear later: ConfigMaps, a cluster and plugins.
import * as z from "zod";
import type { ObjectRef } from "../../model/effects.ts";
import type { Path, Problem } from "../../model/manifest/problem.ts";
import { allTemplates, Site } from "../../model/manifest/rules/sites.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import { mapOf } from "../../model/manifest/schema/map.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { Part } from "./runtimes/compatibility/part.ts";
import { borrowedParts, callsIn } from "./runtimes/compatibility/references.ts";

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
  const root = new Site(spec, ["spec"]);
  const semaphores = [root, ...allTemplates(root)].flatMap(({ value, path }) => {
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

interface Means {
  readonly hasCluster: boolean;
  readonly pluginNames: readonly string[];
}

function lacksOf(template: Part, means: Means): Problem[] {
  if (!template.isSet) return [];
  const problems = callsIn(template).flatMap((call) => lacksOf(call.at("inline"), means));
  const refuse = (field: string, message: string): void =>
    void problems.push({ severity: "error", path: template.at(field).path, message });
  if (template.at("resource").isSet && !means.hasCluster) {
    refuse("resource", "in a local run a resource template needs --context, to name the cluster that it may touch");
  }
  for (const name of template.at("plugin").keys()) {
    if (means.pluginNames.includes(name)) continue;
    refuse("plugin", `no plugin "${name}" is registered: a program gives its plugins to the library's run()`);
  }
  return problems;
}

export function checkReach(written: WorkflowSpec, supplied: readonly unknown[], means: Means): Problem[] {
  const spec = new Part(written, ["spec"]);
  const templates = spec.at("templates").items();
  const borrowed = borrowedParts(spec, supplied).flatMap(({ part, owner, reference }) =>
    lacksOf(part, means).map((problem) => ({ ...problem, path: reference, message: `${owner}: ${problem.message}` })),
  );
  return [...templates.flatMap((template) => lacksOf(template, means)), ...borrowed];
}
