// Steps and DAG templates, nested and looped, that pass outputs on.
import type { Random } from "../random.ts";
import { generateDaemon, generateLeaf, PATH_INPUT } from "./leaves.ts";
import { synchronizationOf } from "./locks.ts";
import { generateRemovers, type Naming, teardownOf, thingOf } from "./teardowns.ts";
import type { Traits } from "./traits.ts";

const MAX_DEPTH = 2;

export interface Generated {
  readonly name: string;
  /** How many pods one call runs if nothing fails. */
  readonly pods: number;
  /** What a later sibling can ask of it, as in `outputs.result`. */
  readonly outputs: readonly string[];
  /** Whether it is in the library. */
  readonly isImported?: boolean;
  /** Whether it is a steps or DAG template. */
  readonly isGroup?: boolean;
}

/** A step or a task. */
interface Call extends Generated {
  readonly fields: object;
  readonly items?: number;
}

export class TemplateGenerator {
  readonly templates: object[] = [];
  readonly library: object[] = [];
  readonly #random: Random;
  readonly #traits: Traits;
  readonly #libraryName: string;
  #names = 0;

  constructor(random: Random, traits: Traits, libraryName: string) {
    this.#libraryName = libraryName;
    this.#random = random;
    this.#traits = traits;
  }

  /** A template that runs about `size` pods. */
  generate(size: number, depth = 0): Generated {
    const random = this.#random;
    const name = `t${this.#names++}`;
    if (depth > MAX_DEPTH || (size <= 1 && random.chance(0.9))) return this.#leaf(name, depth);
    const sizes: number[] = [];
    for (let left = size; left > 0; left -= sizes.at(-1) ?? 0) {
      sizes.push(random.chance(0.6) ? 1 : random.integer([1, left]));
    }
    const { draws, makes } = this.#traits;
    const isOwner = makes && random.chance(0.15);
    const first = isOwner ? this.#makersFor(name) : this.#daemons();
    const { body, calls } =
      isOwner || random.chance(0.5) ? this.#steps(first, sizes, depth) : this.#dag(first, sizes, depth);
    const parameters = [...(draws ? [{ name: "draw", default: "none" }] : []), ...(makes ? [PATH_INPUT] : [])];
    this.templates.push({
      name,
      ...body,
      inputs: parameters.length > 0 ? { parameters } : undefined,
      parallelism: random.chance(0.2) ? random.integer([1, 2]) : undefined,
      retryStrategy: random.chance(0.1) ? { limit: "1" } : undefined,
      failFast: random.chance(0.15) || undefined,
      synchronization:
        this.#traits.locks && name === "t0" && random.chance(0.3) ? synchronizationOf(random, "entry") : undefined,
      ...(isOwner ? this.#teardown(name, "input", false) : { memoize: this.#memoize(name, 0.2) }),
    });
    return { name, pods: calls.reduce((sum, { pods }) => sum + pods, 0), outputs: [], isGroup: true };
  }

  #leaf(name: string, depth: number): Generated {
    const random = this.#random;
    if (this.#traits.suspends && random.chance(0.3)) {
      const duration = random.chance(0.5) ? `${random.magnitude([1, 200])}s` : undefined;
      this.templates.push({
        name,
        suspend: { duration },
        inputs: this.#traits.makes ? { parameters: [PATH_INPUT] } : undefined,
      });
      return { name, pods: 0, outputs: [] };
    }
    const writesFile = random.chance(this.#traits.storesArtifacts ? 0.7 : 0.25);
    const naming =
      this.#traits.makes && random.chance(0.6)
        ? random.pick<Naming>(["input", "input", "pod", writesFile ? "parameter" : "result"])
        : undefined;
    const template = generateLeaf(random, {
      ...this.#traits,
      name,
      writesFile,
      thing: naming && thingOf(name, naming),
    });
    const isImported = this.#traits.imports === "leaves" && depth > 0 && random.chance(0.7);
    const extra = naming ? this.#teardown(name, naming, isImported) : { memoize: this.#memoize(name, 0.6) };
    (isImported ? this.library : this.templates).push({ ...template, ...extra });
    return {
      name,
      isImported,
      pods: 1,
      outputs: ["outputs.result", ...(writesFile ? ["outputs.parameters.out"] : [])],
    };
  }

  #teardown(name: string, naming: Naming, isInLibrary: boolean): object {
    const random = this.#random;
    const remover = {
      name: `undo-${name}`,
      isImported: !isInLibrary && this.#traits.imports === "leaves" && random.chance(0.5),
    };
    (isInLibrary || remover.isImported ? this.library : this.templates).push(
      ...generateRemovers(random, remover.name, this.#traits),
    );
    return teardownOf(random, name, naming, this.#referenceTo(remover));
  }

  /** The first step of a template that has the teardown for what that step makes. */
  #makersFor(owner: string): Call[] {
    const name = `m${this.#names++}`;
    this.templates.push(
      generateLeaf(this.#random, { ...this.#traits, name, writesFile: false, thing: thingOf(owner, "input") }),
    );
    const parameters = [{ name: "path", value: "{{inputs.parameters.path}}" }];
    return [{ name, pods: 1, outputs: [], fields: { name, template: name, arguments: { parameters } } }];
  }

  #memoize(name: string, chance: number): object | undefined {
    if (!this.#traits.memoizes || !this.#random.chance(chance)) return undefined;
    return { key: `{{workflow.name}}-${name}`, cache: { configMap: { name: "cache" } } };
  }

  /** Perhaps one, for a steps or DAG template to begin with. */
  #daemons(): Call[] {
    if (!this.#traits.hasCompany || !this.#random.chance(0.4)) return [];
    const name = `d${this.#names++}`;
    this.templates.push(generateDaemon(this.#random, name));
    return [{ name, pods: 1, outputs: [], fields: { name, template: name } }];
  }

  #referenceTo({ name, isImported }: Pick<Generated, "name" | "isImported">): object {
    return isImported ? { templateRef: { name: this.#libraryName, template: name } } : { template: name };
  }

  #steps(first: Call[], sizes: number[], depth: number): { body: object; calls: Call[] } {
    const groups = first.map((call) => [call]);
    for (const size of sizes) {
      if (groups.length === 0 || this.#random.chance(0.6)) groups.push([]);
      groups.at(-1)?.push(this.#call(size, depth, "steps", groups.slice(0, -1).flat()));
    }
    return { body: { steps: groups.map((group) => group.map(({ fields }) => fields)) }, calls: groups.flat() };
  }

  #dag(daemons: Call[], sizes: number[], depth: number): { body: object; calls: Call[] } {
    const calls = [...daemons];
    const tasks = sizes.map((size) => {
      const earlier = calls.filter(() => this.#random.chance(0.5));
      const call = this.#call(size, depth, "tasks", earlier);
      calls.push(call);
      return { ...call.fields, dependencies: earlier.map(({ name }) => name) };
    });
    return { body: { dag: { tasks: [...daemons.map(({ fields }) => fields), ...tasks] } }, calls };
  }

  #call(size: number, depth: number, scope: "steps" | "tasks", earlier: Call[]): Call {
    const random = this.#random;
    const { mayFail } = this.#traits;
    const items = size > 1 && random.chance(0.5) ? random.integer([2, Math.min(size, 4)]) : 1;
    const callee = this.generate(Math.floor(size / items), depth + 1);
    const handler = random.chance(0.06) ? this.generate(1, MAX_DEPTH + 1) : undefined;
    const isWatched = this.#traits.hasHooks && items === 1 && random.chance(0.5);
    const hook = isWatched ? this.generate(1, MAX_DEPTH + 1) : undefined;
    const isSkipped = random.chance(0.05);
    const isForgiven = mayFail && random.chance(0.3);
    const references = earlier.flatMap(({ name, outputs, items: count = 1 }) =>
      outputs.map((output) => `: given {{${scope}.${name}.${output}}}${count > 1 ? `; : of ${count} items` : ""}`),
    );
    const reference = callee.outputs.length > 0 && random.chance(0.5) ? random.pick(references) : undefined;
    const name = `s${this.#names++}`;
    const expression = `${scope}.${name}.status == "${random.pick(["Running", "Succeeded"])}"`;
    const path = this.#traits.makes ? `{{inputs.parameters.path}}.${name}${items > 1 ? "-{{item}}" : ""}` : undefined;
    const ofHook = path && { arguments: { parameters: [{ name: "path", value: path }] } };
    const hooks = {
      exit: handler && { ...this.#referenceTo(handler), ...ofHook },
      seen: hook && { expression, ...this.#referenceTo(hook), ...ofHook },
    };
    const drawn = this.#traits.draws && callee.isGroup ? { draw: "{{=sprig.randAlpha(8)}}" } : undefined;
    const given = [
      reference,
      this.#traits.draws && callee.outputs.length > 0 && ": drew {{inputs.parameters.draw}}",
    ].filter(Boolean);
    const parameters = Object.entries({
      ...drawn,
      ...(path && { path }),
      ...(given.length > 0 && { given: given.join("; ") }),
    });
    const fields = {
      name,
      ...this.#referenceTo(callee),
      arguments:
        parameters.length > 0 ? { parameters: parameters.map(([key, value]) => ({ name: key, value })) } : undefined,
      when: isSkipped ? "1 == 2" : undefined,
      continueOn: isForgiven ? { failed: true, error: random.chance(0.5) } : undefined,
      hooks: (handler ?? hook) && hooks,
      ...(items > 1 ? this.#loop(items) : {}),
    };
    const pods = isSkipped ? 0 : items * (callee.pods + (handler?.pods ?? 0) + (hook?.pods ?? 0));
    return { name, fields, items, pods, outputs: isSkipped || isForgiven ? [] : callee.outputs };
  }

  #loop(count: number): object {
    const items = Array.from({ length: count }, (_, index) => `item${index}`);
    if (this.#traits.draws) {
      return { withParam: `{{=let draw = sprig.randAlpha(8); toJson(map(${JSON.stringify(items)}, draw + "-" + #))}}` };
    }
    const withParam = this.#traits.mayFail && this.#random.chance(0.15) ? "not a list" : JSON.stringify(items);
    return this.#random.pick<object>([{ withItems: items }, { withSequence: { count: String(count) } }, { withParam }]);
  }
}
