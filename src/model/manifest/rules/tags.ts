// Tags and expressions, wherever they stand.
import { checkExpression } from "../../../expression/expr/evaluate.ts";
import { readsOf } from "../../../expression/expr/reads.ts";
import { findTags } from "../../../expression/tags.ts";
import { memoize, memoizeWeakly } from "../../../util/memoize.ts";
import { isDataList, isDataMap } from "../data.ts";
import type { Findings } from "../findings.ts";
import { elide } from "../problem.ts";
import { nearest } from "../suggest.ts";
import { Site } from "./sites.ts";
import { REFUSED } from "./unsupported.ts";
import type { Variables } from "./variables.ts";

/** The name in a simple tag, or `=` and a name in an expression, at the place of the string that it is in. */
export type Reference = Site<string>;

/** Any other text in double braces is left alone, which embedded Helm, Jinja and Go templates rely on. */
export const WORKFLOW_VARIABLE = /^(item|steps|tasks|inputs|pod|workflow)\./;

/** Aliases and `templateDefaults` put one text in many places, so each text of a document is parsed once. */
const readerFor = memoizeWeakly((_document: Findings) => ({
  tagsIn: memoize(findTags),
  faultOf: memoize(checkExpression),
  namesIn: memoize(doubtfulNamesIn),
}));

const ROOTS =
  /^(?:\$env|inputs|outputs|workflow|cronworkflow|steps|tasks|item|pod|node|retries|lastRetry|disruptions|status|duration|exitCode|resourcesDuration)$/;

/** The parameters that an expression cannot do without, and its names that are no variable anywhere. */
function doubtfulNamesIn(source: string): string[] {
  if (/\?\.|\b(?:in|nil)\b/.test(source)) return [];
  const names = readsOf(source).flatMap(({ path: [root = "", list, name], hasFallback }) => {
    if (hasFallback) return [];
    if (!ROOTS.test(root)) return root;
    return /^(?:inputs|workflow)$/.test(root) && list === "parameters" && name ? `${root}.${list}.${name}` : [];
  });
  return [...new Set(names)];
}

export function hasTag(value: string | number): boolean {
  return typeof value === "string" && value.includes("{{");
}

/** What comes before the first tag, and after the last. */
export function textAroundTags(written: string): [start: string, end: string] {
  return [written.slice(0, written.indexOf("{{")), written.slice(written.lastIndexOf("}}") + 2)];
}

/** Whether a name that was written with tags may come out as `name`. */
export function mayBecome(written: string, name: string): boolean {
  if (!hasTag(written)) return written === name;
  const [start, end] = textAroundTags(written);
  return name.startsWith(start) && name.endsWith(end);
}

/** Checks the expression tags in every string of `data`, and returns the references. */
export function scanTags({ value: data, path: start, findings }: Site<unknown>): Reference[] {
  const references: Reference[] = [];
  const path = [...start];
  const visit = (value: unknown): void => {
    if (typeof value === "string") {
      for (const { kind, content } of hasTag(value) ? readerFor(findings).tagsIn(value) : []) {
        const tag = new Site(content, [...path], findings);
        if (kind === "simple") references.push(tag);
        else {
          checkBareExpression(tag);
          for (const name of readerFor(findings).namesIn(content)) references.push(tag.holding(`=${name}`));
        }
      }
      return;
    }
    for (const [key, entry] of isDataList(value) ? value.entries() : isDataMap(value) ? Object.entries(value) : []) {
      path.push(key);
      visit(key);
      visit(entry);
      path.pop();
    }
  };
  visit(data);
  return references;
}

/** A syntax error is only a warning: Argo leaves such a tag in place, and the braces may not be meant for us. */
export function checkBareExpression(site: Site<string | undefined>): void {
  const { value: source, findings } = site;
  const fault = source === undefined || hasTag(source) ? undefined : readerFor(findings).faultOf(source);
  const lacking = /^the function (sprig\.\w+) is not supported$/.exec(fault?.message ?? "")?.[1];
  if (lacking) findings.refuse(site.path, REFUSED.sprigFunctions, lacking, `the function ${lacking}`);
  else if (fault?.kind === "unknown-function") site.under("unsupported").error(fault.message, source);
  else if (fault) site.under("invalid-expression").warn(`the expression does not parse: ${fault.message}`, source);
}

/** Reports the references that `variables` cannot resolve, and returns those that it can. */
export function resolveReferences(
  references: Reference[],
  variables: Variables,
  severity: "error" | "warning" = "error",
): Reference[] {
  return references.filter((tag) => {
    const name = tag.value;
    if (variables.has(name)) return true;
    const reference = tag.under("unknown-variable");
    if (name.startsWith("=")) warnOfUnknownName(reference.holding(name.slice(1)), variables);
    else if (WORKFLOW_VARIABLE.test(name)) reference.report(severity, () => unresolved(name, variables), name);
    else warnOfNearMiss(reference, variables);
    return false;
  });
}

function warnOfUnknownName(reference: Reference, variables: Variables): void {
  const name = reference.value;
  if (variables.has(name)) return;
  reference.warn(
    () => `${elide(name)} is unknown here, so the expression is not evaluated${adviceOn(name, variables)}`,
    name,
  );
}

function unresolved(name: string, variables: Variables): string {
  return `failed to resolve {{${elide(name)}}}${adviceOn(name, variables)}`;
}

function adviceOn(name: string, variables: Variables): string {
  const meant = nearestVariable(name, variables);
  if (meant !== undefined) return `; did you mean {{${meant}}}?`;
  if (name.startsWith("item.") && !variables.has("item")) return "; only a step or task with a loop has an item";
  if (name === "workflow.failures") return "; the workflow has no exit handler";
  if (name === "pod.name") return "; this template does not run as a pod";
  return "";
}

/** Errors that are more than a misspelling: the wrong root, or a level left out. */
const MIX_UPS: [RegExp, string][] = [
  [/^inputs\./, "workflow."],
  [/^workflow\./, "inputs."],
  [/^steps\./, "tasks."],
  [/^tasks\./, "steps."],
  [/\.(?=[^.]*$)/, ".parameters."],
  [/\.(?=[^.]*$)/, ".outputs."],
];

function nearestVariable(name: string, variables: Variables): string | undefined {
  const mixedUp = MIX_UPS.map(([wrong, right]) => name.replace(wrong, right)).find((other) => variables.has(other));
  return mixedUp ?? nearest(name, variables.candidatesFor(name));
}

/** A tag that is left as text although it is one letter away from a variable is nearly always a typo. */
function warnOfNearMiss(reference: Reference, variables: Variables): void {
  const name = reference.value;
  const meant = name.replace(/^(input|step|task)\./, "$1s.").replace(/^(workflow|item)s\./, "$1.");
  if (variables.has(meant)) {
    reference.warn(`{{${elide(name)}}} is not a variable and stays as text; did you mean {{${meant}}}?`, name);
  } else if (name === "item") {
    reference.warn("{{item}} stays as text here: only a step or task with a loop has an item", name);
  }
}
