// The parameter `fields`: dotted paths to keep, or after a leading `-` to drop. A path goes through every item of a list.
import { isDataList, isDataMap } from "../../model/manifest/data.ts";

type Paths = readonly (readonly string[])[];

function beneath(paths: Paths, key: string): Paths {
  return paths.flatMap(([first, ...rest]) => (first === key ? [rest] : []));
}

function isWhole(paths: Paths): boolean {
  return paths.some((path) => path.length === 0);
}

export class Fields {
  readonly #paths: Paths;
  readonly #drops: boolean;

  private constructor(paths: Paths, drops: boolean) {
    this.#paths = paths;
    this.#drops = drops;
  }

  static parse(text = "-"): Fields {
    const paths = text
      .replace(/^-/, "")
      .split(",")
      .map((path) => path.trim())
      .filter(Boolean);
    return new Fields(
      paths.map((path) => path.split(".")),
      text.startsWith("-"),
    );
  }

  /** For what lies there. Undefined if none of it is wanted. */
  at(...keys: string[]): Fields | undefined {
    let paths = this.#paths;
    for (const key of keys) paths = isWhole(paths) ? paths : beneath(paths, key);
    if (isWhole(paths)) return this.#drops ? undefined : new Fields([], true);
    return paths.length === 0 && !this.#drops ? undefined : new Fields(paths, this.#drops);
  }

  apply(data: unknown): unknown {
    if (this.#drops && this.#paths.length === 0) return data;
    if (isDataList(data)) return data.map((item) => this.apply(item));
    if (!isDataMap(data)) return this.#drops ? data : undefined;
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, this.at(key)?.apply(value)]));
  }
}
