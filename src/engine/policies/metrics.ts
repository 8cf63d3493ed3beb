// The metrics that a manifest defines, turned into readings when their owner starts and ends.
import { extendScope, type Variables } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { evaluateWhen } from "../../expression/when.ts";
import type { Reading } from "../../model/effects.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { METRIC_NAME } from "../../model/manifest/rules/metrics.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { hasEnded, type NodeStatus, type RunStatus } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { Done, Invocation, RunTemplate } from "../context/frame.ts";
import { outputVariables } from "../scope/outputs.ts";
import { resolveCondition, resolveFully, resolveKnown } from "../scope/resolve.ts";
import type { RunRecord } from "../state/record.ts";

type Metrics = Template["metrics"];
type Metric = NonNullable<NonNullable<Metrics>["prometheus"]>[number];
type Owner = Pick<NodeStatus | RunStatus, "phase" | "startedAt" | "outputs" | "resourcesDuration">;

/** Each attempt is measured. One that ended before a restart was measured then, or never. */
export function measured(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template, scope } = invocation;
  const { nodes, record } = frame.run;
  const stored = nodes.begun(place.name);
  if (!template.metrics || (stored && hasEnded(stored))) return run(invocation, done);
  const start = (): void => {
    const node = nodes.begun(place.name);
    if (!node) return;
    stopWatching();
    measureStart(record, template.metrics, node, scope);
  };
  const stopWatching = nodes.watchPhase(place.name, start);
  start();
  run(invocation, (node) => {
    stopWatching();
    if (node) measureEnd(record, template.metrics, node, scope);
    done(node);
  });
}

/** Real-time gauges live in the controller's memory, so this is repeated after a restart. */
export function measureStart(record: RunRecord, metrics: Metrics, owner: Owner, scope: Scope): void {
  for (const metric of metrics?.prometheus ?? []) {
    if (!metric.gauge?.realtime) continue;
    const { startedAt } = metric.gauge.value?.includes("workflow.") ? record.status : owner;
    const reading: Reading = { type: "realtime", since: timeOf(startedAt) ?? scope.now() };
    // What it refers to may be known only at the end, so errors are reported only then.
    catchTemplateError(() => emit(record, metric, extendScope(scope, variablesOf(owner, scope.now())), () => reading));
  }
}

export function measureEnd(record: RunRecord, metrics: Metrics, owner: Owner, outer: Scope): void {
  const scope = extendScope(outer, variablesOf(owner, outer.now()));
  for (const metric of metrics?.prometheus ?? []) {
    const error = catchTemplateError(() => emit(record, metric, scope, () => readingOf(metric, scope)));
    if (error instanceof TemplateError) record.warn("MetricsError", `metric '${metric.name}': ${error.message}`);
  }
}

function variablesOf({ phase, startedAt, outputs, resourcesDuration }: Owner, now: number): Variables {
  const variables = outputVariables("outputs", outputs)
    .set("status", phase ?? "")
    .set("duration", ((now - (timeOf(startedAt) ?? now)) / 1000).toFixed(6));
  if (outputs?.exitCode !== undefined) variables.set("exitCode", outputs.exitCode);
  for (const [resource, seconds] of Object.entries({ cpu: 0, memory: 0, ...resourcesDuration })) {
    variables.set(`resourcesDuration.${resource}`, String(seconds));
  }
  return variables;
}

function emit(
  record: RunRecord,
  { name, help = "", when, labels = [] }: Metric,
  scope: Scope,
  read: () => Reading,
): void {
  if (when && !evaluateWhen(resolveCondition(when, scope), scope.allowance)) return;
  const resolved = Object.fromEntries(
    labels.map(({ key, value }) => [resolveKnown(key, scope), resolveKnown(value, scope)]),
  );
  const named = resolveKnown({ name, help }, scope);
  const invalid = [named.name, ...Object.keys(resolved)].find((each) => !METRIC_NAME.test(each));
  if (invalid !== undefined) throw new TemplateError(`'${invalid}' is invalid: a name may only contain [a-zA-Z0-9_]`);
  record.measure({ ...named, labels: resolved, reading: read() });
}

function readingOf({ gauge, counter, histogram }: Metric, scope: Scope): Reading {
  const numberOf = (written: string | number = ""): number => {
    const text = resolveFully(String(written), scope).trim();
    if (text !== "" && Number.isFinite(Number(text))) return Number(text);
    throw new TemplateError(`'${text}' is not a number`);
  };
  const value = numberOf((gauge ?? counter ?? histogram)?.value);
  if (histogram) return { type: "histogram", buckets: histogram.buckets?.map(numberOf) ?? [], value };
  if (counter && value < 0) throw new TemplateError(`a counter cannot go down, by ${value}`);
  if (counter) return { type: "counter", value };
  const chosen = resolveFully(gauge?.operation, scope);
  const operation = chosen === "Add" || chosen === "Sub" ? chosen : "Set";
  return { type: "gauge", operation, value };
}
