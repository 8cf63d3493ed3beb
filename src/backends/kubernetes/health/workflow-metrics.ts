// The metrics that manifests define. Their names and labels are users' text, so their number is bounded.
import type { Measurement, Reading } from "../../../model/effects.ts";

/** Argo's, so that dashboards go on working. */
export const PREFIX = "argo_workflows_";
const MAX_SERIES = 10_000;
const MAX_LABELS_LENGTH = 2048;
const METRIC_NAME = /^\w+$/;
const LABEL_NAME = /^(?!__)[A-Za-z_]\w*$/;
const HISTOGRAM_SUFFIX = /_(bucket|sum|count)$/;

interface Series {
  readonly labels: Measurement["labels"];
  /** Of a histogram, the sum. */
  value: number;
  /** One for each of the family's bounds. */
  readonly counts: number[];
  /** Set while the value is the time since then. */
  stopwatch?: { readonly since: number; readonly runUid: string } | undefined;
}

interface Family {
  readonly type: "counter" | "gauge" | "histogram";
  readonly help: string;
  readonly bounds: readonly number[];
  readonly series: Map<string, Series>;
}

export class WorkflowMetrics {
  readonly #families = new Map<string, Family>();
  #seriesCount = 0;

  /** Returns why the reading was dropped, if it was. */
  record(runUid: string, measurement: Measurement): string | undefined {
    const { name, help, labels, reading } = measurement;
    const shape = shapeOf(reading);
    const family = this.#families.get(name) ?? { ...shape, help, series: new Map<string, Series>() };
    const key = JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));
    const flaw = flawOf(measurement, key) ?? this.#clashOf(name, shape);
    if (flaw) return flaw;
    let series = family.series.get(key);
    if (!series) {
      const weight = Math.max(1, family.bounds.length);
      if (this.#seriesCount + weight > MAX_SERIES) return `workflows have made ${MAX_SERIES} series already`;
      this.#seriesCount += weight;
      series = { labels, value: 0, counts: family.bounds.map(() => 0) };
      this.#families.set(name, family);
      family.series.set(key, series);
    }
    apply(series, reading, family.bounds, runUid);
    return undefined;
  }

  /** Removes the gauges that still follow the clock, for the runs that `isOver` picks. */
  dropStopwatches(isOver: (runUid: string) => boolean): void {
    for (const [name, { series }] of this.#families) {
      for (const [key, { stopwatch }] of series) {
        if (stopwatch && isOver(stopwatch.runUid) && series.delete(key)) this.#seriesCount--;
      }
      if (series.size === 0) this.#families.delete(name);
    }
  }

  /** In Prometheus' text format. prom-client fixes a metric's label names in advance, and manifests need not agree. */
  /** Whether a metric of that name, or a series of a histogram of that name, would clash with one of these. */
  has(name: string): boolean {
    return this.#families.has(name) || this.#clashOf(name, { type: "histogram", bounds: [] }) !== undefined;
  }

  render(now: number): string {
    const lines = [...this.#families].flatMap(([name, family]) => [
      `# HELP ${PREFIX}${name} ${escape(family.help)}`,
      `# TYPE ${PREFIX}${name} ${family.type}`,
      ...[...family.series.values()].flatMap((series) => samplesOf(PREFIX + name, family, series, now)),
    ]);
    return lines.map((line) => `${line}\n`).join("");
  }

  #clashOf(name: string, { type, bounds }: Pick<Family, "type" | "bounds">): string | undefined {
    const known = this.#families.get(name);
    if (known && known.type !== type) return `it is a ${known.type} already`;
    if (known) return known.bounds.join() === bounds.join() ? undefined : "it has other buckets already";
    const shadowed =
      type === "histogram" && ["bucket", "sum", "count"].some((suffix) => this.#families.has(`${name}_${suffix}`));
    const shadows = this.#families.get(name.replace(HISTOGRAM_SUFFIX, ""))?.type === "histogram";
    return shadowed || shadows ? "its name clashes with the series of a histogram" : undefined;
  }
}

function shapeOf(reading: Reading): Pick<Family, "type" | "bounds"> {
  if (reading.type !== "histogram") return { type: reading.type === "counter" ? "counter" : "gauge", bounds: [] };
  return { type: "histogram", bounds: [...new Set([...reading.buckets, Infinity])].sort((a, b) => a - b) };
}

/** One bad line would make Prometheus refuse the whole page. */
function flawOf({ name, labels, reading }: Measurement, key: string): string | undefined {
  const isReserved = (label: string): boolean => reading.type === "histogram" && label === "le";
  const badLabel = Object.keys(labels).find((label) => !LABEL_NAME.test(label) || isReserved(label));
  if (!METRIC_NAME.test(name)) return "its name is not valid";
  if (badLabel !== undefined) return `"${badLabel}" cannot be the name of a label`;
  if (key.length > MAX_LABELS_LENGTH) return `its labels are longer than ${MAX_LABELS_LENGTH} characters`;
  if (reading.type !== "realtime" && !Number.isFinite(reading.value)) return "its value is not a finite number";
  return reading.type === "counter" && reading.value < 0 ? "a counter cannot go down" : undefined;
}

function apply(series: Series, reading: Reading, bounds: readonly number[], runUid: string): void {
  series.stopwatch = reading.type === "realtime" ? { since: reading.since, runUid } : undefined;
  if (reading.type === "realtime") return;
  const operation = reading.type === "gauge" ? reading.operation : "Add";
  if (operation === "Set") series.value = reading.value;
  else series.value += operation === "Sub" ? -reading.value : reading.value;
  for (const [index, bound] of bounds.entries()) {
    if (reading.value <= bound) series.counts[index] = (series.counts[index] ?? 0) + 1;
  }
}

function samplesOf(name: string, { type, bounds }: Family, series: Series, now: number): string[] {
  const { labels, value, counts, stopwatch } = series;
  if (type !== "histogram") return [sample(name, labels, stopwatch ? (now - stopwatch.since) / 1000 : value)];
  const buckets = bounds.map((bound, index) =>
    sample(`${name}_bucket`, { ...labels, le: numeral(bound) }, counts[index]),
  );
  return [...buckets, sample(`${name}_sum`, labels, value), sample(`${name}_count`, labels, counts.at(-1))];
}

function sample(name: string, labels: Series["labels"], value = 0): string {
  const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escape(text).replaceAll('"', '\\"')}"`);
  return `${name}${pairs.length === 0 ? "" : `{${pairs.join()}}`} ${numeral(value)}`;
}

function numeral(value: number): string {
  return String(value)
    .replace(/^Infinity/, "+Inf")
    .replace("-Infinity", "-Inf");
}

function escape(text: string): string {
  return text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
}
