// What a trial hands back. Trials run in processes of their own, so that none inherits another's heap or cluster.
import { z } from "zod";
import { type Figure, median, rounded } from "./figure.ts";

const samplesSchema = z.record(z.string(), z.array(z.number()));

export class Samples {
  readonly #values = new Map<string, number[]>();

  add(name: string, ...values: number[]): void {
    this.#values.set(name, [...(this.#values.get(name) ?? []), ...values]);
  }

  /** Takes in what another process printed with `toJSON`. */
  read(json: string): this {
    for (const [name, values] of Object.entries(samplesSchema.parse(JSON.parse(json)))) this.add(name, ...values);
    return this;
  }

  toJSON(): Record<string, number[]> {
    return Object.fromEntries(this.#values);
  }

  median(name: string): number {
    return median(this.#all(name));
  }

  max(name: string): number {
    return Math.max(...this.#all(name));
  }

  /** The ratio of two medians, with both as its detail. */
  ratio(subject: string, baseline: string, unit: string): Pick<Figure, "value" | "unit" | "detail"> {
    const [above, below] = [this.median(subject), this.median(baseline)];
    return { value: above / below, unit: "x", detail: `${rounded(above)} against ${rounded(below)} ${unit}` };
  }

  #all(name: string): number[] {
    const values = this.#values.get(name);
    if (!values) throw new Error(`"${name}" was not measured`);
    return values;
  }
}
