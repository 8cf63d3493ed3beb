import { ANNOTATION, withoutOurs } from "../../keys.ts";
import { elide } from "../problem.ts";
import type { DagTask, Template } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { checkArtifacts, checkLocation, urlFault } from "./artifacts.ts";
import { checkCall } from "./calls.ts";
import { checkAcyclic, checkDag, type SiblingReference } from "./dag.ts";
import { checkMemoize } from "./locks.ts";
import { checkNames, DNS_LABEL, NODE_NAME } from "./names.ts";
import { checkInputs, checkOutputs } from "./parameters.ts";
import { checkPlacement } from "./placement.ts";
import { checkPod } from "./pods.ts";
import { checkPolicies } from "./policies.ts";
import { checkResource } from "./resource.ts";
import { callsOf, isLoop, Site, type SpecContext, TEMPLATE_TYPES } from "./sites.ts";
import { checkBareExpression, hasTag, mayBecome, type Reference, resolveReferences, scanTags } from "./tags.ts";
import { checkTeardown } from "./teardown.ts";
import { checkDuration, checkInteger, requireFields } from "./values.ts";
import {
  itemVariables,
  joined,
  siblingNamedBy,
  siblingVariables,
  templateVariables,
  type Variables,
} from "./variables.ts";

const PROGRESS_FILE = "ARGO_PROGRESS_FILE";

/** `outer` holds the globals and, for an inline template, what the step that holds it can see. */
export function checkTemplate(context: SpecContext, site: Site<Template>, outer: Variables): void {
  const template = site.value;
  const types = TEMPLATE_TYPES.filter((candidate) => template[candidate] !== undefined);
  const [type] = types;
  if (type === undefined) return site.error(`template type unspecified. choose one of: ${TEMPLATE_TYPES.join(", ")}`);
  if (types.length > 1) return site.error(`multiple template types specified: ${types.join(", ")}`);

  checkPlacement(site, type);
  checkInputs(site.at("inputs"));
  checkOutputs(site.at("outputs"), type);
  checkPolicies(site, [template]);
  checkPod(context, site);
  checkArtifacts(site, type);
  checkContainerSet(site);
  checkLeaf(site);
  checkMemoize(site.at("memoize"));
  checkOwnProgress(site);
  checkInteger(site.at("activeDeadlineSeconds"), 0);
  checkDuration(site.at("timeout"), { needsUnit: true });
  checkDuration(site.at("pendingTimeout"), { needsUnit: true });

  const own = joined(templateVariables(template), outer);
  checkTeardown(context, site.under("teardown"), own);
  const { steps: _steps, teardown: _teardown, dag, outputs, metrics, ...settings } = template;
  // The tags in an addition's annotation are judged in its field.
  const metadata = { ...template.metadata, annotations: withoutOurs(template.metadata?.annotations ?? {}) };
  resolveReferences(scanTags(site.holding({ ...settings, metadata, dag: { target: dag?.target } })), own);
  const afterwards = type === "steps" || type === "dag" ? checkCalls(context, site, own) : own;
  resolveReferences(scanTags(site.holding({ outputs, metrics })), afterwards);
}

function checkOwnProgress(site: Site<Template>): void {
  const { progress, metadata, container, script } = site.value;
  const field = site.at("progress").under("no-effect");
  if (!container && !script) {
    return field.warn(progress && "has no effect: only a container or a script can report its progress");
  }
  if (progress !== undefined) {
    return field.warn(
      hasTag(progress) || /^\d+\/\d+$/.test(progress) ? undefined : 'has no effect unless it is like "0/100"',
    );
  }
  const main = site.at(script ? "script" : "container");
  const { command = [], args = [] } = main.value ?? {};
  const isWritten = [...command, ...args, script?.source].some((text) => text?.includes(PROGRESS_FILE));
  if (isWritten && metadata?.annotations?.[ANNOTATION.progress] === undefined) {
    main
      .under("no-effect")
      .warn(
        `writing to ${PROGRESS_FILE} has no effect unless the template has progress, such as "0/100"`,
        PROGRESS_FILE,
      );
  }
}

/** Returns the variables that exist once every step or task has ended. */
function checkCalls(context: SpecContext, site: Site<Template>, own: Variables): Variables {
  const template = site.value;
  const root = template.dag ? "tasks" : "steps";
  const calls = callsOf(site);
  checkNames(calls, NODE_NAME, { takesTags: true });
  for (const call of calls) checkEarlyTags(call);
  for (const field of ["minSuccesses", "minSuccessRatio"] as const) {
    if (template[field] === undefined || calls.some(({ value }) => isLoop(value))) continue;
    site.at(field).under("no-effect").warn("has no effect: nothing in this template loops");
  }

  const siblings = new Map(calls.map(({ value }) => [value.name, value]));
  const indexes = new Map(calls.map(({ value }, index) => [value.name, index]));
  const variables = joined(own, siblingVariables(root, siblings, context.templates));
  const references = calls.flatMap((call, from) =>
    checkCallAndItsTags(context, call, variables).flatMap((tag): SiblingReference[] => {
      const to = indexes.get(siblingNamedBy(tag.value, root)?.sibling ?? "");
      // A hook runs after its step has started, and so may ask about it.
      const isOwnHook = to === from && tag.path[call.path.length] === "hooks";
      return to === undefined || isOwnHook ? [] : [{ tag, from, to }];
    }),
  );
  if (template.dag) checkDag(site.at("dag").under("dependency"), references);
  else checkStepOrder(calls, references);
  return variables;
}

function checkEarlyTags(call: Site<DagTask>): void {
  const { name, depends = "", dependencies = [] } = call.value;
  if (![name, depends, ...dependencies].some(hasTag)) return;
  for (const tag of scanTags(new Site({ name, depends, dependencies }, () => call.path))) {
    if (!/^(?:item\b|(?:steps|tasks)\.(?!name$))/.test(tag.value)) continue;
    const message = `cannot use {{${elide(tag.value)}}}: names and dependencies are settled before any step runs`;
    call.findings.add("error", { path: tag.path, rule: "invalid-name", culprit: tag.value }, message);
  }
}

/** Returns the references that name an existing variable. */
function checkCallAndItsTags(context: SpecContext, call: Site<DagTask>, outer: Variables): Reference[] {
  checkCall(context, call);
  const { inline, ...fields } = call.value;
  const references = scanTags(call.holding(fields));
  if (references.length === 0 && !inline) return [];
  const variables = joined(itemVariables(call.value), outer);
  if (inline) checkTemplate(context, call.at("inline").holding(inline), variables);
  return resolveReferences(references, variables);
}

function checkStepOrder(steps: Site<DagTask>[], references: SiblingReference[]): void {
  const groupOf = (index: number): number => Number(steps[index]?.path.at(-2));
  for (const { tag, from, to } of references) {
    if (groupOf(to) < groupOf(from)) continue;
    const reason = groupOf(to) === groupOf(from) ? 'in the same group; "- -" starts the next one' : "in a later group";
    tag.under("dependency").error(`failed to resolve {{${elide(tag.value)}}}: that step runs ${reason}`, tag.value);
  }
}

/** Templates that run no container of the user's: resource, HTTP, data, suspend and plugin. */
function checkLeaf(site: Site<Template>): void {
  checkResource(site);
  checkHttp(site.at("http"));
  checkData(site.at("data"));
  checkDuration(site.at("suspend").at("duration"));
  if (site.value.plugin && Object.keys(site.value.plugin).length !== 1) {
    site.at("plugin").error("must have exactly one key, which is the name of the plugin");
  }
}

function checkHttp(site: Site<Template["http"]>): void {
  if (!site.value) return;
  const { url, body, bodyFrom, timeoutSeconds = 0, successCondition } = site.value;
  site.at("url").error(urlFault(url));
  if (body && bodyFrom?.bytes) site.at("bodyFrom").under("no-effect").warn("has no effect beside body");
  if (timeoutSeconds < 0) site.at("timeoutSeconds").error("must not be negative");
  for (const header of site.at("headers").items()) {
    requireFields(header.at("valueFrom"), ["secretKeyRef"]);
    requireFields(header.at("valueFrom").at("secretKeyRef"), ["name", "key"]);
  }
  if (successCondition) checkBareExpression(site.at("successCondition"));
}

function checkData(site: Site<Template["data"]>): void {
  if (!site.value) return;
  const paths = site.at("source").at("artifactPaths");
  if (paths.value) checkLocation(paths, "read");
  else paths.error("is required");
  for (const step of site.at("transformation").items()) checkBareExpression(step.at("expression"));
}

function checkContainerSet(template: Site<Template>): void {
  const { containerSet, inputs, outputs } = template.value;
  if (!containerSet) return;
  const list = template.at("containerSet").at("containers");
  const containers = list.items();
  if (containers.length === 0) list.error("must have at least one container");
  const plainlyNamed = containers.filter(({ value }) => !hasTag(value.name));
  checkNames(plainlyNamed, DNS_LABEL);

  const indexes = new Map(containers.map(({ value }, index) => [value.name, index]));
  const taggedNames = [...indexes.keys()].filter(hasTag);
  const needsMain = [inputs?.artifacts, outputs?.artifacts, outputs?.parameters].some((values) => values?.length);
  const mayExist = (name: string): boolean => indexes.has(name) || taggedNames.some((each) => mayBecome(each, name));
  if (needsMain && !mayExist("main")) list.error('must have a container named "main" for input or output');

  const indexOf = (dependency: Site<string>): number | [] => {
    const name = dependency.value;
    if (!hasTag(name) && !mayExist(name)) {
      dependency.error(() => `dependency '${elide(name)}' not defined${didYouMean(name, indexes.keys())}`);
    }
    return indexes.get(name) ?? [];
  };
  const graph = containers.map((container) => container.at("dependencies").items().flatMap(indexOf));
  checkAcyclic(containers, graph);

  const retryStrategy = template.at("containerSet").at("retryStrategy");
  requireFields(retryStrategy, ["retries"]);
  checkInteger(retryStrategy.at("retries"), 0);
  checkDuration(retryStrategy.at("duration"), { needsUnit: true });
}
