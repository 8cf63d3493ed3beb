/** One line of the benchmark's report. */
export interface Figure {
  readonly name: string;
  readonly value: number;
  /** `x` for a ratio. */
  readonly unit: string;
  /** Without one, the figure is only reported. */
  readonly atMost?: number;
  /** What the value was worked out from. */
  readonly detail?: string;
}

export function median(values: readonly number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  const lower = sorted[Math.floor((sorted.length - 1) / 2)];
  const upper = sorted[Math.floor(sorted.length / 2)];
  if (lower === undefined || upper === undefined) throw new Error("nothing was measured");
  return (lower + upper) / 2;
}

export function isMissed({ value, atMost }: Figure): boolean {
  return atMost !== undefined && !(value <= atMost);
}

export function rounded(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

export function printFigure(figure: Figure): void {
  const { name, value, unit, atMost, detail = "" } = figure;
  const target = atMost === undefined ? "" : `${isMissed(figure) ? "MISSED" : "ok"}: at most ${rounded(atMost)}`;
  console.log(`${name.padEnd(62)} ${`${rounded(value)} ${unit}`.padEnd(12)} ${target.padEnd(20)} ${detail}`.trimEnd());
}
