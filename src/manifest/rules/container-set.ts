import type { Findings } from "../findings.ts";
import { shorten } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { sortTopologically } from "./graph.ts";
import { checkNames, DNS_LABEL } from "./names.ts";
import { type Site, sitesIn } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { checkDuration, checkInteger, requireFields } from "./values.ts";

export function checkContainerSet(findings: Findings, { value: template, path: templatePath }: Site<Template>): void {
  if (!template.containerSet) return;
  const { containers = [], retryStrategy } = template.containerSet;
  const path = [...templatePath, "containerSet"];
  const at = [...path, "containers"];
  const sites = sitesIn(containers, at);
  if (sites.length === 0) findings.error(at, "must have at least one container");
  checkNames(
    findings,
    sites.filter(({ value }) => !hasTag(value.name)),
    DNS_LABEL,
  );

  const indexes = new Map(containers.map(({ name }, index) => [name, index]));
  const { inputs, outputs } = template;
  const needsMain = [inputs?.artifacts, outputs?.artifacts, outputs?.parameters].some((list) => list?.length);
  if (needsMain && !indexes.has("main")) findings.error(at, 'must have a container named "main" for input or output');

  const graph = sites.map((container) =>
    sitesIn(container.value.dependencies, [...container.path, "dependencies"]).flatMap(
      ({ value: name, path: place }) => {
        if (!indexes.has(name) && !hasTag(name)) {
          findings.error(place, () => `dependency '${shorten(name)}' not defined${didYouMean(name, indexes.keys())}`);
        }
        return indexes.get(name) ?? [];
      },
    ),
  );
  const sorted = sortTopologically(graph);
  if ("cycle" in sorted) {
    const cycle = shorten(sorted.cycle.map((index) => containers[index]?.name).join("->"));
    findings.error([...at, sorted.cycle[0] ?? 0], `dependency cycle detected: ${cycle}`);
  }

  requireFields(findings, retryStrategy, [...path, "retryStrategy"], ["retries"]);
  checkInteger(findings, retryStrategy?.retries, [...path, "retryStrategy", "retries"], 0);
  checkDuration(findings, retryStrategy?.duration, [...path, "retryStrategy", "duration"], { needsUnit: true });
}
