// One syntax tree to plain data, and paths in that data back to places in the text.
import {
  type Alias,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Pair,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from "yaml";
import { type DataMap, isDataList, isDataMap } from "../data.ts";
import { MAX_NESTING, MAX_PROBLEMS, TOO_DEEP } from "../limits.ts";
import type { Path } from "../problem.ts";
import { type Quote, type Remark, Unreadable } from "./remark.ts";
import { type PlainValue, resolvePlain } from "./scalars.ts";

type Entry = Pair<ParsedNode, ParsedNode | null>;

const STANDARD_TAG = "tag:yaml.org,2002:";
const RESOLVED_TAGS = new Set(["int", "float", "bool", "null"].map((name) => STANDARD_TAG + name));
/** Where a parameter's value stands in a manifest. In a parameter file it stands under any key of the root. */
const TEXT_KEYS = new Set(["value", "default"]);

/** Reads the documents of one file, which share a budget for aliases. */
export class TreeReader {
  readonly warnings: Remark[] = [];
  readonly #anchors = new Map<string, ParsedNode>();
  readonly #targets = new Map<Alias, ParsedNode>();
  readonly #maxAliasedValues: number;
  readonly #quote: Quote;
  #aliasedValues = 0;
  /** The outermost alias that is being expanded. */
  #expanding: Alias.Parsed | undefined;

  constructor(maxAliasedValues: number, quote: Quote) {
    this.#quote = quote;
    this.#maxAliasedValues = maxAliasedValues;
  }

  read(root: ParsedNode | null): unknown {
    this.#anchors.clear();
    this.#expanding = undefined;
    return this.#value(root, 0);
  }

  /** Where the deepest part of `path` that exists starts (at its key, if it has one), and the range of its value. */
  find(root: ParsedNode, path: Path): { offset: number; value: ParsedNode["range"] | undefined } {
    let offset = root.range[0];
    let node: ParsedNode | null = root;
    for (const part of path) {
      const parent: ParsedNode | null = this.#follow(node);
      const entry: Entry | undefined = isMap(parent) ? this.#findEntry(parent, String(part)) : undefined;
      const item: ParsedNode | undefined = isSeq(parent) && typeof part === "number" ? parent.items[part] : undefined;
      const start = entry?.key ?? item;
      if (!start) return { offset, value: undefined };
      offset = start.range[0];
      node = entry ? entry.value : start;
    }
    return { offset, value: this.#follow(node)?.range };
  }

  #findEntry(map: YAMLMap.Parsed, name: string): Entry | undefined {
    for (const entry of map.items.toReversed()) {
      if (isMergeKey(entry.key)) {
        const value = this.#follow(entry.value);
        for (const source of isSeq(value) ? value.items.map((item) => this.#follow(item)) : [value]) {
          const found = isMap(source) ? this.#findEntry(source, name) : undefined;
          if (found) return found;
        }
      } else if (isScalar(entry.key) && String(scalarValue(entry.key)) === name) return entry;
    }
    return undefined;
  }

  #follow(node: ParsedNode | null): ParsedNode | null {
    return isAlias(node) ? (this.#targets.get(node) ?? null) : node;
  }

  #value(node: ParsedNode | null, depth: number): unknown {
    if (node === null) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    if (this.#expanding) this.#countAliased(this.#expanding, node);
    else this.#meet(node);
    if (isScalar(node)) return this.#scalar(node);
    if (depth >= MAX_NESTING) throw new Unreadable((this.#expanding ?? node).range[0], TOO_DEEP);
    return isMap(node) ? this.#map(node, depth) : node.items.map((item) => this.#value(item, depth + 1));
  }

  #meet(node: Exclude<ParsedNode, Alias>): void {
    if (node.anchor) this.#anchors.set(node.anchor, node);
    if (node.tag && !node.tag.startsWith(STANDARD_TAG)) {
      this.#warn(node, `YAML reads ${this.#quote(node.tag)} as a type and drops it; quote the value to keep it`);
    }
  }

  /** A long string counts for more than a short one, since whatever stores the data holds a copy for each alias. */
  #countAliased(alias: Alias.Parsed, node: ParsedNode): void {
    this.#aliasedValues += isScalar(node) ? 1 + Math.floor(node.source.length / 32) : 1;
    if (this.#aliasedValues > this.#maxAliasedValues) {
      throw new Unreadable(alias.range[0], `aliases expand to more than ${this.#maxAliasedValues} values`);
    }
  }

  #expand(alias: Alias.Parsed, depth: number): unknown {
    const [offset] = alias.range;
    const name = this.#quote(alias.source);
    const target = this.#targets.get(alias) ?? this.#anchors.get(alias.source);
    if (!target)
      throw new Unreadable(offset, `no anchor &${name} comes before this alias; quote the value if it is text`);
    if (offset < target.range[1]) throw new Unreadable(offset, `the alias *${name} is inside its own anchor`);
    this.#targets.set(alias, target);

    const outer = this.#expanding;
    this.#expanding ??= alias;
    const value = this.#value(target, depth);
    this.#expanding = outer;
    return value;
  }

  #scalar(node: Scalar.Parsed): PlainValue {
    const value = scalarValue(node);
    if (typeof value !== "number") return value;
    if (!Number.isFinite(value))
      throw new Unreadable(node.range[0], `${this.#quote(node.source)} has no JSON form; quote it`);
    // As text it keeps every digit.
    return losesDigits(value, node) ? node.source : value;
  }

  #map(node: YAMLMap.Parsed, depth: number): DataMap {
    const entries = new Map<string, unknown>();
    const written = new Set<string>();
    for (const { key, value } of node.items) {
      if (isMergeKey(key)) {
        for (const [name, merged] of mergedEntries(key, this.#value(value, depth + 1))) {
          if (written.has(name)) this.#warn(key, `"<<" replaces the "${this.#quote(name)}" above it; put "<<" first`);
          entries.set(name, merged);
        }
      } else {
        const name = this.#key(key, depth);
        if (written.has(name)) this.#warn(key, `duplicate key "${this.#quote(name)}": only this last one counts`);
        written.add(name);
        entries.set(name, this.#value(value, depth + 1));
        if (depth === 0 || TEXT_KEYS.has(name)) this.#warnIfRespelt(value);
      }
    }
    return Object.fromEntries(entries);
  }

  /** `1.10`, `0123` and `no` would reach a step as other text. */
  #warnIfRespelt(node: ParsedNode | null): void {
    if (!isScalar(node) || node.tag) return;
    const value = scalarValue(node);
    if (value === null || String(value) === node.source || losesDigits(value, node)) return;
    this.#warn(node, `YAML reads ${this.#quote(node.source)} as ${this.#quote(String(value))}; quote it to keep it`);
  }

  #key(node: ParsedNode, depth: number): string {
    const key = this.#value(node, depth + 1);
    if (typeof key !== "string" && typeof key !== "number" && typeof key !== "boolean") {
      throw new Unreadable(node.range[0], "a key must be a string");
    }
    if (isScalar(node) && String(key) !== node.source) {
      this.#warn(
        node,
        `YAML reads the key ${this.#quote(node.source)} as "${this.#quote(String(key))}"; quote it to keep it`,
      );
    }
    return String(key);
  }

  #warn(node: ParsedNode, message: string): void {
    if (this.#expanding || this.warnings.length >= MAX_PROBLEMS) return;
    this.warnings.push({ severity: "warning", offset: node.range[0], message });
  }
}

function losesDigits(value: PlainValue, { source }: Scalar.Parsed): boolean {
  return !Number.isSafeInteger(value) && /^[-+]?\d+$/.test(source);
}

function isMergeKey(key: ParsedNode): boolean {
  return isScalar(key) && key.type === "PLAIN" && key.source === "<<";
}

/** Of several maps, the first has the last word. */
function mergedEntries(key: ParsedNode, value: unknown): [string, unknown][] {
  const maps = isDataList(value) ? value.toReversed() : [value];
  if (!maps.every(isDataMap)) throw new Unreadable(key.range[0], '"<<" takes a map or a list of maps');
  return maps.flatMap((map) => Object.entries(map));
}

function scalarValue({ tag, type, source, range }: Scalar.Parsed): PlainValue {
  if (tag === `${STANDARD_TAG}binary`) {
    try {
      return new TextDecoder().decode(Uint8Array.from(atob(source), (byte) => byte.charCodeAt(0)));
    } catch {
      throw new Unreadable(range[0], "a !!binary value must be base64");
    }
  }
  return (tag ? RESOLVED_TAGS.has(tag) : type === "PLAIN") ? resolvePlain(source) : source;
}
