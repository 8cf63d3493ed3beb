import type { Readable } from "node:stream";
import type { TransferContext } from "../context.ts";

export interface Content {
  /** Called again for each try. */
  open(): Readable;
  /** The same bytes, in chunks that hold only until the next is asked for. It spares the garbage collector. */
  scan?(): AsyncIterable<Buffer>;
  /** Exact, or else a rough upper bound. */
  readonly size: number;
  readonly isSizeExact: boolean;
}

/** How many objects of a folder are moved at a time. */
export const OBJECTS_AT_ONCE = 16;

export type Mark = "own" | "foreign" | "none";

/** One location. A `name` is that of an object beneath it, and the empty name stands for the location itself. */
export interface Store {
  /** For messages, so without credentials. */
  readonly description: string;
  /** Undefined if there is no such object. */
  read(name: string): Promise<Readable | undefined>;
  write(name: string, content: Content): Promise<void>;
  /** The names of all objects beneath it. */
  list(): Promise<string[]>;
  /** An object that is absent counts as removed. */
  remove(name: string): Promise<void>;
  /** Whether the object is marked as this run's, as another's, or not at all. */
  markOf?(name: string, owner: string): Promise<Mark>;
  /** Removes what a killed upload to the location, or `beneath` it, has left. */
  discardUnfinished?(beneath: boolean): Promise<void>;
  /** Cuts its connections. It can be used again. */
  close?(): void;
}

/** The name, in an object's metadata, of the mark. */
export const OWNER_METADATA = "wakeless";

export function markFor({ owner }: TransferContext): Record<string, string> {
  return owner === undefined ? {} : { [OWNER_METADATA]: owner };
}

export function compareMark(mark: string | undefined, owner: string): Mark {
  if (mark === undefined) return "none";
  return mark === owner ? "own" : "foreign";
}

/** What the keys beneath `key` start with. */
export function prefixOf(key: string): string {
  return key === "" || key.endsWith("/") ? key : `${key}/`;
}

/** The key of the object that `name` stands for, beneath a location's own `key`. */
export function keyAt(key: string | undefined, name: string): string {
  const own = (key ?? "").replace(/^\/+/, "");
  return name === "" ? own : prefixOf(own) + name;
}

/** From the keys that start with `prefix`. */
export function namesBeneath(prefix: string, keys: readonly string[]): string[] {
  return keys.map((key) => key.slice(prefix.length)).filter(Boolean);
}

/** Whether `other` is the key itself, or if that may be a folder, lies `beneath` it. */
export function isAt(key: string, beneath: boolean, other: string): boolean {
  return other === key || (beneath && other.startsWith(prefixOf(key)));
}

/** A store holds only files, so an unarchived link is an object with this suffix that holds the link's target. */
export const LINK_SUFFIX = ".wakeless-link";
/** An empty folder is stored as an empty object of this name in it. */
export const FOLDER_MARKER = ".wakeless-folder";

export function standsInFor(name: string): "link" | "folder" | undefined {
  if (name.endsWith(LINK_SUFFIX)) return "link";
  return `/${name}`.endsWith(`/${FOLDER_MARKER}`) ? "folder" : undefined;
}
