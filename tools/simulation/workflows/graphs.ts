// Steps and DAG templates, nested and looped, that pass outputs on.
import type { Random } from "../random.ts";
import { generateLeaf } from "./leaves.ts";

const MAX_DEPTH = 2;

export interface Generated {
  readonly name: string;
  /** How many pods one call runs if nothing fails. */
  readonly pods: number;
  /** What a later sibling can ask of it, as in `outputs.result`. */
  readonly outputs: readonly string[];
}

/** A step or a task. */
interface Call extends Generated {
  readonly fields: object;
}

export class TemplateGenerator {
  readonly templates: object[] = [];
  readonly #random: Random;
  readonly #traits: { readonly mayFail: boolean; readonly hasClaim: boolean };
  #names = 0;

  constructor(random: Random, traits: { mayFail: boolean; hasClaim: boolean }) {
    this.#random = random;
    this.#traits = traits;
  }

  /** A template that runs about `size` pods. */
  generate(size: number, depth = 0): Generated {
    const random = this.#random;
    const name = `t${this.#names++}`;
    if (depth > MAX_DEPTH || (size <= 1 && random.chance(0.9))) {
      const { template, writesFile } = generateLeaf(random, { name, ...this.#traits });
      this.templates.push(template);
      return { name, pods: 1, outputs: ["outputs.result", ...(writesFile ? ["outputs.parameters.out"] : [])] };
    }
    const sizes: number[] = [];
    for (let left = size; left > 0; left -= sizes.at(-1) ?? 0) {
      sizes.push(random.chance(0.6) ? 1 : random.integer([1, left]));
    }
    const { body, calls } = random.chance(0.5) ? this.#steps(sizes, depth) : this.#dag(sizes, depth);
    this.templates.push({
      name,
      ...body,
      parallelism: random.chance(0.2) ? random.integer([1, 2]) : undefined,
      retryStrategy: random.chance(0.1) ? { limit: "1" } : undefined,
      failFast: random.chance(0.15) || undefined,
    });
    return { name, pods: calls.reduce((sum, { pods }) => sum + pods, 0), outputs: [] };
  }

  #steps(sizes: number[], depth: number): { body: object; calls: Call[] } {
    const groups: Call[][] = [];
    for (const size of sizes) {
      if (groups.length === 0 || this.#random.chance(0.6)) groups.push([]);
      groups.at(-1)?.push(this.#call(size, depth, "steps", groups.slice(0, -1).flat()));
    }
    return { body: { steps: groups.map((group) => group.map(({ fields }) => fields)) }, calls: groups.flat() };
  }

  #dag(sizes: number[], depth: number): { body: object; calls: Call[] } {
    const calls: Call[] = [];
    const tasks = sizes.map((size) => {
      const earlier = calls.filter(() => this.#random.chance(0.5));
      const call = this.#call(size, depth, "tasks", earlier);
      calls.push(call);
      return { ...call.fields, dependencies: earlier.map(({ name }) => name) };
    });
    return { body: { dag: { tasks } }, calls };
  }

  #call(size: number, depth: number, scope: "steps" | "tasks", earlier: Call[]): Call {
    const random = this.#random;
    const { mayFail } = this.#traits;
    const items = size > 1 && random.chance(0.5) ? random.integer([2, Math.min(size, 4)]) : 1;
    const callee = this.generate(Math.floor(size / items), depth + 1);
    const handler = random.chance(0.06) ? this.generate(1, MAX_DEPTH + 1) : undefined;
    const isSkipped = random.chance(0.05);
    const isForgiven = mayFail && random.chance(0.3);
    const references = earlier.flatMap(({ name, outputs }) => outputs.map((output) => `${scope}.${name}.${output}`));
    const reference = callee.outputs.length > 0 && random.chance(0.5) ? random.pick(references) : undefined;
    const name = `s${this.#names++}`;
    const fields = {
      name,
      template: callee.name,
      arguments: reference && { parameters: [{ name: "given", value: `: given {{${reference}}}` }] },
      when: isSkipped ? "1 == 2" : undefined,
      continueOn: isForgiven ? { failed: true, error: random.chance(0.5) } : undefined,
      hooks: handler && { exit: { template: handler.name } },
      ...(items > 1 ? this.#loop(items) : {}),
    };
    const pods = isSkipped ? 0 : items * (callee.pods + (handler?.pods ?? 0));
    return { name, fields, pods, outputs: isSkipped || isForgiven ? [] : callee.outputs };
  }

  #loop(count: number): object {
    const items = Array.from({ length: count }, (_, index) => `item${index}`);
    const withParam = this.#traits.mayFail && this.#random.chance(0.15) ? "not a list" : JSON.stringify(items);
    return this.#random.pick<object>([{ withItems: items }, { withSequence: { count: String(count) } }, { withParam }]);
  }
}
