// The template behind a stored node, for when there is no graph to ask. The spec as a whole may be invalid.
import * as z from "zod";
import { withDefaults } from "../../model/manifest/defaults.ts";
import { readStoredTemplate } from "../../model/manifest/reuse.ts";
import { sourceOf } from "../../model/manifest/rules/imports.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { executedSpec } from "../../model/run/spec.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { memoize } from "../../util/memoize.ts";
import { withStepNames } from "./step-names.ts";
import { scopeNameOf } from "./templates.ts";

const specSchema = z
  .object({
    templates: z.array(z.looseObject({ name: z.string() })).catch([]),
    templateDefaults: z.unknown().optional(),
  })
  .catch({ templates: [] });

/** What follows the name of a steps or DAG template's node in the name of one of its steps. */
const STEP_NAME = /^(?:\[\d+\])?\.([^.(]+)/;

/** Undefined if the template is gone or invalid. */
export type TemplateFinder = (node: NodeStatus) => Template | undefined;

export function templateFinder(run: StoredRun): TemplateFinder {
  const { templates, templateDefaults } = specSchema.parse(executedSpec(run));
  const defaults = templateDefaults === undefined ? undefined : readStoredTemplate(templateDefaults);
  const written = new Map(Object.entries(run.status?.storedTemplates ?? {}));
  for (const template of templates) written.set(`local/${template.name}`, template);
  const read = memoize((key: string) => (written.has(key) ? readStoredTemplate(written.get(key)) : undefined));

  const asWritten: TemplateFinder = (node) => {
    const key = keyOf(node);
    return key === undefined ? inline(node) : read(key);
  };
  const inline: TemplateFinder = ({ name, boundaryID = "" }) => {
    const boundary = run.status?.nodes?.[boundaryID];
    if (!boundary || boundary.name.length >= name.length) return undefined;
    const { steps = [], dag } = withStepNames(asWritten(boundary) ?? {}, boundary.stepNames);
    const stepName = STEP_NAME.exec(name.slice(boundary.name.length))?.[1];
    return (dag?.tasks ?? steps.flat()).find((step) => step.name === stepName)?.inline;
  };
  return (node) => {
    const template = asWritten(node);
    return template && withDefaults(defaults, template);
  };
}

function keyOf({ templateName, templateRef, templateScope = "local/" }: NodeStatus): string | undefined {
  const source = sourceOf(templateRef);
  if (source) return `${scopeNameOf(source)}/${templateRef?.template}`;
  return templateName && `${templateScope.startsWith("local/") ? "local" : templateScope}/${templateName}`;
}
