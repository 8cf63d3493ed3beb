import type { Path } from "../../../../model/manifest/problem.ts";

/** A value of unknown shape, and where it is. */
export class Part {
  readonly value: unknown;
  readonly path: Path;

  constructor(value: unknown, path: Path) {
    this.value = value;
    this.path = path;
  }

  get isSet(): boolean {
    const { value } = this;
    return typeof value === "object" ? this.keys().length > 0 : value !== undefined && value !== "";
  }

  keys(): string[] {
    return typeof this.value === "object" && this.value !== null ? Object.keys(this.value) : [];
  }

  at(dottedPath: string): Part {
    const keys = dottedPath.split(".");
    const value = keys.reduce<unknown>(
      (outer, key) => (typeof outer === "object" && outer !== null ? Reflect.get(outer, key) : undefined),
      this.value,
    );
    return new Part(value, [...this.path, ...keys]);
  }

  items(): Part[] {
    return Array.isArray(this.value) ? this.value.map((item, index) => new Part(item, [...this.path, index])) : [];
  }
}
