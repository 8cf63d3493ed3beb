// Reads each run's record from its head and pages, and holds it to its promise: what is committed only ever grows.
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import type { Change } from "../cluster/api/store.ts";
import { type ApiObject, describe, isSameJson } from "../cluster/objects.ts";
import type { Journal } from "../journal.ts";
import {
  entrySchema as ledgerEntrySchema,
  type EntryView,
  nodeSchema,
  type NodeView,
  type RunState,
  stateOf,
} from "./run-view.ts";

const PROPERTY = "the record";

const headSchema = z.object({ format: z.literal(2), lastPage: z.string().optional(), tail: z.string().default("") });
const pageSchema = z.object({ previous: z.string().optional(), data: z.string() });
const entrySchema = z.object({
  type: z.enum(["run", "node", "node-removed", "ledger", "labels", "annotations", "finalizers", "created"]),
  id: z.string().default(""),
  key: z.string().default(""),
  entry: ledgerEntrySchema.optional(),
  set: z.record(z.string(), z.unknown()).optional(),
  unset: z.array(z.string()).default([]),
});

export function isPartOfRecord({ kind }: ApiObject): boolean {
  return kind === "RunRecord" || kind === "RunRecordPage";
}

/** The entries of one record, added up. */
class Replay {
  #bytes: Buffer = Buffer.alloc(0);
  #text = "";
  readonly #fields: Record<string, unknown> = {};
  readonly #nodes = new Map<string, Record<string, unknown>>();
  readonly #views = new Map<string, NodeView>();
  #ledger = new Map<string, EntryView>();

  /** Undefined if the record no longer begins with all that it had. */
  advance(bytes: Buffer): RunState | undefined {
    const hasGrown = bytes.subarray(0, this.#bytes.length).equals(this.#bytes);
    const text = hasGrown ? this.#text + unzip(bytes.subarray(this.#bytes.length)) : unzip(bytes);
    if (!hasGrown && !text.startsWith(this.#text)) return undefined;
    const changed = new Set<string>();
    for (const line of text.slice(this.#text.length).split("\n")) if (line) this.#apply(line, changed);
    for (const id of changed) if (this.#nodes.has(id)) this.#views.set(id, nodeSchema.parse(this.#nodes.get(id)));
    [this.#bytes, this.#text] = [bytes, text];
    return stateOf(this.#fields, this.#views.values(), this.#ledger);
  }

  #apply(line: string, changed: Set<string>): void {
    const { type, id, set, unset, key, entry } = entrySchema.parse(JSON.parse(line));
    if (type === "ledger") {
      // Earlier states keep theirs.
      this.#ledger = new Map(this.#ledger);
      if (entry) this.#ledger.set(key, entry);
      else this.#ledger.delete(key);
    }
    if (type === "node-removed") for (const nodes of [this.#nodes, this.#views]) nodes.delete(id);
    if (type !== "run" && type !== "node") return;
    const target = type === "run" ? this.#fields : (this.#nodes.get(id) ?? { id });
    Object.assign(target, set);
    for (const field of unset) target[field] = undefined;
    if (type === "run") return;
    this.#nodes.set(id, target);
    changed.add(id);
  }
}

function unzip(bytes: Buffer): string {
  return bytes.length === 0 ? "" : gunzipSync(bytes).toString();
}

export class Records {
  /** The UIDs of the runs that someone has robbed of a part of their record, which may therefore begin anew. */
  readonly damaged = new Set<string>();
  /** By name, all that have ever been stored. */
  readonly #pages = new Map<string, z.infer<typeof pageSchema>>();
  readonly #journal: Journal;
  readonly #replays = new Map<string, Replay>();

  constructor(journal: Journal) {
    this.#journal = journal;
  }

  /** What the record says, if this change commits anything to it. */
  commitOf({ type, object, previous }: Change): RunState | undefined {
    if (type === "DELETED" || object.metadata.generation === previous?.metadata.generation) return undefined;
    if (object.kind === "RunRecordPage") {
      const page = pageSchema.parse(object);
      const known = this.#pages.get(object.metadata.name);
      if (known === undefined) this.#journal.count("exercised", "pages");
      else if (!isSameJson(known, page)) this.#journal.violation(PROPERTY, `${describe(object)} has changed`);
      this.#pages.set(object.metadata.name, page);
      return undefined;
    }
    if (previous && object["tail"] === previous["tail"] && object["lastPage"] === previous["lastPage"])
      return undefined;
    const uid = object.metadata.name;
    const bytes = this.#bytesOf(object);
    const known = this.#replays.get(uid)?.advance(bytes);
    if (known) return known;
    if (this.#replays.has(uid) && !this.damaged.has(uid)) {
      this.#journal.violation(PROPERTY, `${describe(object)} has changed or lost an entry`);
    }
    const replay = new Replay();
    this.#replays.set(uid, replay);
    return replay.advance(bytes);
  }

  /** The names of the pages that a head commits, in order. */
  pagesOf(head: ApiObject): string[] {
    const names: string[] = [];
    for (let name = headSchema.parse(head).lastPage; name !== undefined; name = this.#pages.get(name)?.previous) {
      names.unshift(name);
    }
    return names;
  }

  #bytesOf(head: ApiObject): Buffer {
    const parts = this.pagesOf(head).map((name) => {
      const page = this.#pages.get(name);
      if (page === undefined) throw new Error(`${describe(head)} names the page ${name}, which was never stored`);
      return page.data;
    });
    return Buffer.concat([...parts, headSchema.parse(head).tail].map((part) => Buffer.from(part, "base64")));
  }
}
