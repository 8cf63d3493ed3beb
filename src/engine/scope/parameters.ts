// A run's parameters are evaluated once, so that every step sees the same time or random value in them.
import { extendScope, layerOf } from "../../expression/layers.ts";
import { findTags, Resolver } from "../../expression/tags.ts";
import { authored, masked, type Text } from "../../expression/text.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import { type Arguments, byReference, isEventData } from "../../model/manifest/schema/parameters.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
import type { RunRecord } from "../state/record.ts";
import { type Environment, workflowVariables } from "./globals.ts";
import { plainText } from "./resolve.ts";

const PREFIX = "workflow.parameters.";

/** Records those that have no value yet. One that cannot be evaluated is an error where it is read. */
export function evaluateParameters(record: RunRecord, spec: WorkflowSpec, env: Environment): void {
  const { evaluatedParameters = [] } = record.status;
  const known = new Set(evaluatedParameters.map(({ name }) => name));
  const tagged = (spec.arguments?.parameters ?? []).filter((each) => hasTag(each.value ?? "") && !isEventData(each));
  if (tagged.every(({ name }) => known.has(name))) return;
  const variables = workflowVariables(record, spec, env);
  for (const name of laterNames(spec)) variables.delete(name);
  const scope = extendScope({ ...layerOf(new Map()), ...env }, variables);

  // An expression must not work on a tag that is left in another parameter, so that one is hidden, and all begins again.
  let texts: Map<string, Text | undefined>;
  let hasHiddenMore: boolean;
  do {
    const resolver = new Resolver(scope);
    const read = (name: string, written: string): Text | undefined => {
      const text = catchTemplateError(() =>
        variables.has(PREFIX + name) ? resolver.read(PREFIX + name) : resolver.expand(authored(written)),
      );
      return text instanceof TemplateError ? undefined : (text ?? undefined);
    };
    texts = new Map(tagged.map(({ name, value = "" }) => [name, read(name, value)]));
    const unfinished = [...texts].filter(([, text]) => !text || findTags(masked(text)).length > 0);
    hasHiddenMore = unfinished.filter(([name]) => variables.delete(PREFIX + name)).length > 0;
  } while (hasHiddenMore);

  const added = [...texts].flatMap(([name, text]) => (text && !known.has(name) ? { name, text: plainText(text) } : []));
  if (added.length > 0) record.update({ evaluatedParameters: [...evaluatedParameters, ...added] });
}

/** The variables that do not have their last value when the run starts. */
function laterNames({ workflowMetadata: { labels, labelsFrom, annotations } = {} }: WorkflowSpec): string[] {
  const names = [
    "status",
    "duration",
    ...["parameters", "labels", "annotations"].flatMap((list) => [list, `${list}.json`]),
    ...Object.keys({ ...labels, ...labelsFrom }).map((key) => `labels.${key}`),
    ...Object.keys(annotations ?? {}).map((key) => `annotations.${key}`),
  ];
  return names.map((name) => `workflow.${name}`);
}

/** The run's arguments as its entry template and its hooks get them: each that is evaluated stands for its value. */
export function runArguments(
  { evaluatedParameters }: RunStatus,
  { arguments: args }: WorkflowSpec,
): Arguments | undefined {
  const evaluated = new Set(evaluatedParameters?.map(({ name }) => name));
  return byReference(args, (each) => evaluated.has(each.name) || isEventData(each));
}
