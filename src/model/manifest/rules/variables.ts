// Which variables exist where. Only names matter here; their values are the engine's business.
import { strftime } from "../../../expression/time.ts";
import { memoizeWeakly } from "../../../util/memoize.ts";
import { isDataMap } from "../data.ts";
import type { ObjectMeta } from "../schema/kubernetes.ts";
import type { Step, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { hasType, importsTemplates, isLoop, isUnread, POD_TYPES } from "./sites.ts";
import { hasTag, mayBecome } from "./tags.ts";

export interface Variables {
  has(name: string): boolean;
  /** Names to suggest in place of `name`. */
  candidatesFor(name: string): Iterable<string>;
}

/** `names`, and every name that starts with one of `prefixes`. */
function variables(names: Iterable<string>, prefixes: readonly string[] = []): Variables {
  const known = new Set(names);
  return {
    has: (name) => known.has(name) || prefixes.some((prefix) => name.startsWith(prefix)),
    candidatesFor: () => known,
  };
}

export function joined(...parts: Variables[]): Variables {
  return {
    has: (name) => parts.some((part) => part.has(name)),
    *candidatesFor(name) {
      for (const part of parts) yield* part.candidatesFor(name);
    },
  };
}

const WORKFLOW_FACTS = [
  "name",
  "namespace",
  "uid",
  "serviceAccountName",
  "mainEntrypoint",
  "duration",
  "status",
  "scheduledTime",
  "creationTimestamp",
  "parameters",
  "parameters.json",
  "labels",
  "labels.json",
  "annotations",
  "annotations.json",
];
const TIME_PREFIX = "workflow.creationTimestamp.";

/** `metadata` is undefined where the workflow that will run this spec is not known, and may supply anything. */
export function globalVariables(
  spec: WorkflowSpec,
  templates: Template[],
  metadata: ObjectMeta | undefined,
): Variables {
  const globalNames = (list: "parameters" | "artifacts"): string[] =>
    templates.flatMap(({ outputs }) => outputs?.[list]?.flatMap(({ globalName }) => globalName ?? []) ?? []);
  const outputs = (["parameters", "artifacts"] as const).flatMap((list) =>
    globalNames(list).map((name) => `outputs.${list}.${name}`),
  );
  const names = [
    ...WORKFLOW_FACTS,
    ...outputs,
    ...(spec.arguments?.parameters ?? []).map(({ name }) => `parameters.${name}`),
    ...Object.keys(metadata?.labels ?? {}).map((key) => `labels.${key}`),
    ...Object.keys(metadata?.annotations ?? {}).map((key) => `annotations.${key}`),
    ...(spec.priority !== undefined || !metadata ? ["priority"] : []),
    ...(spec.onExit !== undefined || spec.hooks?.exit || !metadata ? ["failures"] : []),
  ];
  const prefixes = [
    // Controllers and clients add these.
    "labels.workflows.argoproj.io/",
    "annotations.workflows.argoproj.io/",
    ...(!metadata ? ["parameters."] : []),
    ...(!metadata || spec.workflowMetadata ? ["labels.", "annotations."] : []),
    ...(!metadata ||
    importsTemplates(spec, templates) ||
    templates.some(isUnread) ||
    outputs.some((name) => name.includes("{{"))
      ? ["outputs."]
      : []),
  ];
  const qualify = (name: string): string => `workflow.${name}`;
  return joined(variables(names.map(qualify), prefixes.map(qualify)), {
    has: (name) => name.startsWith(TIME_PREFIX) && strftime(0, name.slice(TIME_PREFIX.length)) !== undefined,
    candidatesFor: () => [`${TIME_PREFIX}RFC3339`],
  });
}

export function templateVariables(template: Template): Variables {
  const { parameters = [], artifacts = [] } = template.inputs ?? {};
  return variables([
    "steps.name",
    "tasks.name",
    "inputs.parameters",
    ...parameters.map(({ name }) => `inputs.parameters.${name}`),
    ...artifacts.flatMap(({ name }) => [`inputs.artifacts.${name}`, `inputs.artifacts.${name}.path`]),
    ...(hasType(template, POD_TYPES) ? ["pod.name"] : []),
  ]);
}

export function itemVariables(step: Step): Variables {
  if (step.withParam !== undefined) return variables(["item"], ["item."]);
  const keys = (step.withItems ?? []).filter(isDataMap).flatMap((item) => Object.keys(item));
  return variables(isLoop(step) ? ["item", ...keys.map((key) => `item.${key}`)] : []);
}

const NODE_FACTS = ["id", "status", "startedAt", "finishedAt", "hostNodeName"];

/** What follows `steps.<name>.` for a step that runs this template. */
const factsOf = memoizeWeakly((template: Template): ReadonlySet<string> => {
  const { parameters = [], artifacts = [], result } = template.outputs ?? {};
  const lacksMain = template.containerSet?.containers?.every(({ name }) => name !== "main") ?? false;
  const hasResult = result !== undefined || (hasType(template, [...POD_TYPES, "http", "plugin"]) && !lacksMain);
  return new Set([
    ...NODE_FACTS,
    ...parameters.map(({ name }) => `outputs.parameters.${name}`),
    ...artifacts.map(({ name }) => `outputs.artifacts.${name}`),
    ...(hasResult ? ["outputs.result", "exitCode"] : []),
    ...(template.daemon ? ["ip"] : []),
  ]);
});

/** What a template's teardown may ask about the step that owes it. */
export function outputVariables(template: Template): Variables {
  const facts = Array.from(factsOf(template), (fact) => (fact === "exitCode" ? "outputs.exitCode" : fact));
  return variables(
    facts.filter((fact) => fact.startsWith("outputs.")),
    template.plugin ? ["outputs."] : [],
  );
}

const taggedFactsOf = memoizeWeakly((template: Template) => [...factsOf(template)].filter(hasTag));

/** The step or task that a name such as `steps.build.status` is about. */
export function siblingNamedBy(name: string, root: "steps" | "tasks"): { sibling: string; fact: string } | undefined {
  const [first, sibling, ...rest] = name.split(".");
  return first === root && sibling !== undefined && rest.length > 0 ? { sibling, fact: rest.join(".") } : undefined;
}

/** What the steps or tasks of one template offer, whether or not they have run by the time of asking. */
export function siblingVariables(
  root: "steps" | "tasks",
  siblings: ReadonlyMap<string, Step>,
  templates: ReadonlyMap<string, Template>,
): Variables {
  const templateOf = (step: Step): Template | undefined => step.inline ?? templates.get(step.template ?? "");
  const taggedNames = [...siblings.keys()].filter(hasTag);
  return {
    has(name) {
      const { sibling = "", fact = "" } = siblingNamedBy(name, root) ?? {};
      const step = siblings.get(sibling);
      if (!step) return sibling !== "" && taggedNames.some((written) => mayBecome(written, sibling));
      const template = templateOf(step);
      // A template that is imported, or reported as undefined, may offer anything, and a plugin any output.
      if (!template || isUnread(template) || (template.plugin && fact.startsWith("outputs."))) return true;
      if (factsOf(template).has(fact) || (fact === "outputs.parameters" && isLoop(step))) return true;
      return taggedFactsOf(template).some((written) => mayBecome(written, fact));
    },
    *candidatesFor(name) {
      const { sibling = "", fact = "" } = siblingNamedBy(name, root) ?? {};
      const step = siblings.get(sibling);
      const template = step && templateOf(step);
      if (template) for (const other of factsOf(template)) yield `${root}.${sibling}.${other}`;
      else if (fact !== "") for (const other of siblings.keys()) yield `${root}.${other}.${fact}`;
    },
  };
}
