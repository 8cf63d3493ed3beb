// A run as the entries of its record add up, and the entries that would bring it to another state.
//
// It shares the values of fields with the runs that it is compared to, so a field has changed if it holds another
// object. Whoever changes a run replaces a value, and adds in place only to a node's `children`.
import { ANNOTATION, BORROWS_PREFIX, isOurFinalizer, LABEL } from "../keys.ts";
import type { LedgerEntry } from "../run/ledger.ts";
import type { NodeStatus, RunStatus, StoredRun } from "../run/stored-run.ts";
import type { Entry, EntryOf } from "./entries.ts";

export type RunObject = Omit<StoredRun, "status">;
/** The fields that are recorded key by key. */
export type KeyedMaps = Pick<RunStatus, "nodes" | "ledger">;
type Fields = Record<string, unknown>;

interface Change<T> {
  readonly set?: T | undefined;
  readonly unset?: string[] | undefined;
}

/** What an object says under these keys counts for nothing, since the record has them. */
const OWN_KEYS: readonly string[] = [
  LABEL.phase,
  LABEL.completed,
  ANNOTATION.admitted,
  ANNOTATION.statusOf,
  ANNOTATION.podNameFormat,
];

export class RecordedRun {
  readonly #fields: RunStatus = {};
  readonly #nodes = new Map<string, NodeStatus>();
  readonly #ledger = new Map<string, LedgerEntry>();
  /** The entries about metadata, which outlast a replace of the object. */
  readonly #marks: EntryOf<"labels" | "annotations" | "finalizers">[] = [];
  #object: RunObject | undefined;
  /** Of the last run that was recorded. Of any other maps, nobody can say what has changed. */
  #lastMaps: KeyedMaps = {};

  /** A record that begins with this run, and its entries. */
  static of(run: StoredRun): { recorded: RecordedRun; entries: Entry[] } {
    const recorded = new RecordedRun();
    const { status: _, ...object } = run;
    recorded.rebase(object);
    const entries = recorded.entriesFor(run);
    recorded.commit(entries, {});
    return { recorded, entries: [{ type: "created", object }, ...entries] };
  }

  get isCreated(): boolean {
    return this.#object !== undefined;
  }

  /** Not to be changed. */
  get object(): RunObject {
    if (!this.#object) throw new Error("the record does not begin with its run");
    return this.#object;
  }

  /** Lays the record over a Workflow as the cluster now has it. */
  rebase(run: StoredRun): void {
    const { status: _, ...object } = run;
    const { labels, annotations, finalizers } = object.metadata;
    const theirs = {
      labels: labels && withoutOwnKeys(labels),
      annotations: annotations && withoutOwnKeys(annotations),
    };
    this.#object = object;
    this.#changeMetadata({ ...theirs, finalizers: finalizers?.filter((entry) => !isOurFinalizer(entry)) });
    for (const mark of this.#marks) this.#mark(mark);
    // Once the object has shown what defaults and `workflowMetadata` gave it, another value is somebody's edit.
    if ((labels?.[LABEL.phase] ?? "Pending") === "Pending") return;
    for (const type of ["labels", "annotations"] as const) this.#mark({ type, set: theirs[type] });
  }

  /** The run as it is recorded, but for its nodes and its ledger. */
  outline(): StoredRun {
    const { metadata } = this.object;
    const own = { labels: metadata.labels && { ...metadata.labels } };
    const annotations = metadata.annotations && { ...metadata.annotations };
    const isBlank = this.#nodes.size === 0 && Object.keys(this.#fields).length === 0;
    return {
      ...this.object,
      metadata: { ...metadata, ...own, annotations },
      status: isBlank ? undefined : { ...this.#fields },
    };
  }

  /** In the order in which they began. Not to be changed, nor kept. */
  get nodes(): ReadonlyMap<string, NodeStatus> {
    return this.#nodes;
  }

  get ledger(): ReadonlyMap<string, LedgerEntry> {
    return this.#ledger;
  }

  /** The whole run, for the caller to keep or to change. */
  copy(): StoredRun {
    const run = this.outline();
    if (this.#ledger.size > 0) run.status = { ...run.status, ledger: Object.fromEntries(this.#ledger) };
    if (this.#nodes.size === 0) return run;
    const nodes = Array.from(
      this.#nodes,
      ([id, node]) => [id, { ...node, ...(node.children && { children: [...node.children] }) }] as const,
    );
    return { ...run, status: { ...run.status, nodes: Object.fromEntries(nodes) } };
  }

  /** Throws if the entry does not fit those before it. */
  apply(entry: Entry): void {
    switch (entry.type) {
      case "run":
        return change(this.#fields, entry);
      case "node":
        return this.#changeNode(entry);
      case "node-removed":
        return void this.#nodes.delete(entry.id);
      case "ledger":
        return entry.entry ? void this.#ledger.set(entry.key, entry.entry) : void this.#ledger.delete(entry.key);
      case "created":
        return this.rebase(entry.object);
      case "spec":
        return void (this.#object = { ...this.object, spec: entry.spec });
      case "deletion":
        return this.#changeMetadata({ deletionTimestamp: entry.at });
      default:
        this.#marks.push(entry);
        if (this.#object) this.#mark(entry);
    }
  }

  /**
   * What `run` has that is not recorded. It has read all that it needs when it returns. `changedKeys` names the nodes
   * and ledger entries that may have changed since `run` was last recorded.
   */
  entriesFor(run: StoredRun, changedKeys?: ReadonlySet<string>): Entry[] {
    const { nodes, ledger, ...fields } = run.status ?? {};
    const entries = this.#objectEntriesFor(run);
    const ofRun = difference(this.#fields, fields);
    if (ofRun) entries.push({ type: "run", ...ofRun });
    for (const id of (nodes === this.#lastMaps.nodes && changedKeys) || allKeys(this.#nodes, nodes)) {
      const entry = nodeEntry(id, this.#nodes.get(id), ownValue(nodes, id));
      if (entry) entries.push(entry);
    }
    for (const key of (ledger === this.#lastMaps.ledger && changedKeys) || allKeys(this.#ledger, ledger)) {
      const entry = ownValue(ledger, key);
      if (entry !== this.#ledger.get(key)) entries.push({ type: "ledger", key, entry });
    }
    return entries;
  }

  /** Takes in what `entriesFor` gave, once that is stored. `maps` are those that the run had then. */
  commit(entries: readonly Entry[], maps: KeyedMaps): void {
    for (const entry of entries) this.apply(entry);
    this.#lastMaps = maps;
  }

  #objectEntriesFor({ metadata, spec }: StoredRun): Entry[] {
    const recorded = this.object.metadata;
    const entries: Entry[] = spec === this.object.spec ? [] : [{ type: "spec", spec }];
    for (const type of ["labels", "annotations"] as const) {
      const found = difference(recorded[type] ?? {}, metadata[type] ?? {});
      if (found) entries.push({ type, ...found });
    }
    const [before, finalizers = []] = [recorded, metadata].map((each) =>
      (each.finalizers ?? []).filter(isOurFinalizer),
    );
    if (String(before) !== String(finalizers)) entries.push({ type: "finalizers", finalizers });
    const at = metadata.deletionTimestamp;
    return at && !recorded.deletionTimestamp ? [...entries, { type: "deletion", at }] : entries;
  }

  #changeNode({ id, set, unset, next = [] }: EntryOf<"node">): void {
    let node = this.#nodes.get(id);
    if (node) change(node, { set, unset });
    else {
      const { name, type, phase } = set ?? {};
      if (name === undefined || !type || !phase) throw new Error(`the record changes the node ${id}, and has none`);
      this.#nodes.set(id, (node = { id, ...set, name, type, phase } as NodeStatus));
    }
    if (set?.children) node.children = [...set.children];
    for (const child of next) (node.children ??= []).push(child);
  }

  #mark(mark: EntryOf<"labels" | "annotations" | "finalizers">): void {
    const { metadata } = this.object;
    if (mark.type === "finalizers") {
      const others = (metadata.finalizers ?? []).filter((entry) => !isOurFinalizer(entry));
      return this.#changeMetadata({ finalizers: [...others, ...mark.finalizers] });
    }
    const section = { ...metadata[mark.type] };
    change(section, mark);
    this.#changeMetadata({ [mark.type]: section });
  }

  #changeMetadata(fields: Partial<StoredRun["metadata"]>): void {
    this.#object = { ...this.object, metadata: { ...this.object.metadata, ...fields } };
  }
}

function allKeys(before: ReadonlyMap<string, unknown>, after: Fields = {}): Set<string> {
  return new Set([...before.keys(), ...Object.keys(after)]);
}

function ownValue<T>(map: Record<string, T> | undefined, key: string): T | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}

export function withoutOwnKeys(section: Record<string, string>): Record<string, string> {
  const isOwn = (key: string): boolean => OWN_KEYS.includes(key) || key.startsWith(BORROWS_PREFIX);
  return Object.fromEntries(Object.entries(section).filter(([key]) => !isOwn(key)));
}

function change(target: Fields, { set, unset = [] }: Change<Fields>): void {
  Object.assign(target, set);
  for (const field of unset) delete target[field];
}

/** A field that is undefined is absent. */
function difference<T extends Fields>(before: Fields, after: T): Change<T> | undefined {
  let set: Fields | undefined;
  let unset: string[] | undefined;
  for (const field in after) {
    if (after[field] !== undefined && after[field] !== before[field]) (set ??= {})[field] = after[field];
  }
  for (const field in before) if (before[field] !== undefined && after[field] === undefined) (unset ??= []).push(field);
  return (set ?? unset) && { set: set as T | undefined, unset };
}

function nodeEntry(id: string, before: NodeStatus | undefined, after: NodeStatus | undefined): Entry | undefined {
  if (!after) return before && { type: "node-removed", id };
  const known = before?.children ?? [];
  const { children } = after;
  const hasGrown =
    children !== undefined && before?.children && known.every((child, index) => child === children[index]);
  const next = hasGrown && children.length > known.length ? children.slice(known.length) : undefined;
  const found = difference(before ?? { id }, { ...after, children: hasGrown ? known : children && [...children] });
  return (found ?? next) && { type: "node", id, ...found, next };
}
