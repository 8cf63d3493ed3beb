// The Prometheus metrics that a template or a spec defines.
import { findTags } from "../../../expression/tags.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { type Site, sitesIn } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { REFUSED } from "./unsupported.ts";
import { checkChoice } from "./values.ts";

type Metric = NonNullable<NonNullable<Template["metrics"]>["prometheus"]>[number];

const NAME = /^[a-zA-Z_][a-zA-Z0-9_]*$/;
const RESOURCE_USE = "resourcesDuration";
const TYPES = ["gauge", "counter", "histogram"] as const;

export function checkMetrics(findings: Findings, owner: Site<Pick<Template, "metrics">>): void {
  for (const site of sitesIn(owner.value.metrics?.prometheus, [...owner.path, "metrics", "prometheus"])) {
    const { value: metric, path } = site;
    const name = elide(metric.name);
    if (!NAME.test(metric.name)) {
      const rule = "Metric names must contain alphanumeric characters or '_'";
      findings.error([...path, "name"], `metric name '${name}' is invalid. ${rule}`);
    }
    if (!metric.help) findings.error(path, `metric '${name}' must contain a help string under 'help: ' field`);
    for (const label of sitesIn(metric.labels, [...path, "labels"])) {
      if (NAME.test(label.value.key)) continue;
      const rule = "keys may only contain [a-zA-Z0-9_]";
      findings.error([...label.path, "key"], `metric label '${elide(label.value.key)}' is invalid: ${rule}`);
    }
    checkReading(findings, site);
    checkResourceUse(findings, site);
  }
}

/** Nothing measures what a pod has used. A reading cannot do without that, but a label can. */
function checkResourceUse(findings: Findings, { value: metric, path }: Site<Metric>): void {
  const isIn = (text = ""): boolean =>
    findTags(text).some(({ content }) => /(?<![\w.'"-])resourcesDuration\b/.test(content));
  if (isIn(metric.when)) findings.refuse([...path, "when"], REFUSED.resourceUse, RESOURCE_USE);
  for (const type of TYPES.filter((candidate) => isIn(metric[candidate]?.value))) {
    findings.refuse([...path, type, "value"], REFUSED.resourceUse, RESOURCE_USE);
  }
  for (const label of sitesIn(metric.labels, [...path, "labels"]).filter(({ value }) => isIn(value.value))) {
    findings.warn([...label.path, "value"], `${RESOURCE_USE} has no value, so the tag stays as text`, RESOURCE_USE);
  }
}

function checkReading(findings: Findings, { value: metric, path }: Site<Metric>): void {
  const [type, ...others] = TYPES.filter((candidate) => metric[candidate]);
  if (!type || others.length > 0) return findings.error(path, `exactly one of ${TYPES.join(", ")} must be specified`);
  const value = metric[type]?.value;
  if (value) checkNumber(findings, value, [...path, type, "value"]);
  else findings.error([...path, type], `missing ${type}.value`);

  checkChoice(findings, metric.gauge?.operation, [...path, "gauge", "operation"], ["Set", "Add", "Sub"]);
  if (metric.gauge?.realtime && value && !/^\s*\{\{\s*(workflow\.)?duration\s*\}\}\s*$/.test(value)) {
    findings.error([...path, "gauge", "value"], "only {{duration}} and {{workflow.duration}} can be used in real-time");
  }
  for (const bucket of sitesIn(metric.histogram?.buckets, [...path, "histogram", "buckets"])) {
    checkNumber(findings, bucket.value, bucket.path);
  }
}

function checkNumber(findings: Findings, value: string | number, path: Path): void {
  if (hasTag(value) || Number.isFinite(Number(value))) return;
  findings.error(path, `must be a number or a tag, but is "${elide(String(value))}"`);
}
