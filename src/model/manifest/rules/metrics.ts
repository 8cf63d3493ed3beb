// The Prometheus metrics that a template or a spec defines.
import { elide } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import type { Site } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { checkChoice } from "./values.ts";

type Metric = NonNullable<NonNullable<Template["metrics"]>["prometheus"]>[number];

export const METRIC_NAME = /^[a-zA-Z_][a-zA-Z0-9_]*$/;
const TYPES = ["gauge", "counter", "histogram"] as const;

export function checkMetrics(metrics: Site<Template["metrics"]>): void {
  for (const site of metrics.at("prometheus").items()) {
    const name = elide(site.value.name);
    if (!METRIC_NAME.test(site.value.name) && !hasTag(site.value.name)) {
      site
        .at("name")
        .error(`metric name '${name}' is invalid. Metric names must contain alphanumeric characters or '_'`);
    }
    if (!site.value.help) site.error(`metric '${name}' must contain a help string under 'help: ' field`);
    for (const label of site.at("labels").items()) {
      const key = label.at("key");
      if (METRIC_NAME.test(key.value) || hasTag(key.value)) continue;
      key.error(`metric label '${elide(key.value)}' is invalid: keys may only contain [a-zA-Z0-9_]`);
    }
    checkReading(site);
  }
}

function checkReading(site: Site<Metric>): void {
  const [type, ...others] = TYPES.filter((candidate) => site.value[candidate]);
  if (!type || others.length > 0) return site.error(`exactly one of ${TYPES.join(", ")} must be specified`);
  const reading = site.at(type).at("value");
  const { value } = reading;
  if (value) checkNumber(reading.holding(value));
  else site.at(type).error(`missing ${type}.value`);
  checkChoice(site.at("gauge").at("operation"), ["Set", "Add", "Sub"]);
  if (site.value.gauge?.realtime && value && !/^\s*\{\{\s*(workflow\.)?duration\s*\}\}\s*$/.test(value)) {
    reading.error("only {{duration}} and {{workflow.duration}} can be used in real-time");
  }
  for (const bucket of site.at("histogram").at("buckets").items()) checkNumber(bucket);
}

function checkNumber(site: Site<string | number>): void {
  if (hasTag(site.value) || Number.isFinite(Number(site.value))) return;
  site.error(`must be a number or a tag, but is "${elide(String(site.value))}"`);
}
