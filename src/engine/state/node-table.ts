// The nodes of a run, keyed by name. A node that has ended never changes its phase again.
import { RunLimitError } from "../../model/errors.ts";
import { MAX_NODE_CHARACTERS, shorten } from "../../model/limits.ts";
import { isDataMap, sizeOf } from "../../model/manifest/data.ts";
import { withHeadroom } from "../../model/run/evaluated.ts";
import type { EndReason, Verdict, Wait } from "../../model/run/node-state.ts";
import { addProgress, countsAsWork } from "../../model/run/progress.ts";
import {
  attemptName,
  hasEnded,
  heldBackFields,
  isHeldBack,
  isTask,
  type NodePhase,
  type NodeStatus,
  type NodeType,
  type NodeValues,
} from "../../model/run/stored-run.ts";
import { type StoredParameter, whyWithheld, withheld, withheldInput } from "../../model/run/stored-values.ts";
import { fnv1a } from "../../util/hash.ts";
import { exactTime, timeOf } from "../../model/time.ts";
import { assignChanges, type RunRecord } from "./record.ts";

/** A node and those that contain it. Progress is summed along this chain. */
export interface Lineage {
  readonly node: NodeStatus;
  readonly outer: Lineage | undefined;
}

/** Where in the graph a node goes. */
export interface Place {
  readonly name: string;
  readonly displayName: string;
  readonly boundaryID: string | undefined;
  readonly within: Lineage | undefined;
  /** The nodes that point to it. Asked for only when the node is created. */
  readonly predecessors: () => Iterable<NodeStatus>;
  readonly nodeFlag?: NodeStatus["nodeFlag"];
}

export interface NodeFields extends Partial<NodeStatus> {
  type: NodeType;
  phase: NodePhase;
}

export interface Ending {
  readonly phase: Exclude<NodePhase, "Pending" | "Running">;
  readonly message?: string | undefined;
  readonly reason?: EndReason | undefined;
  readonly verdict?: Verdict | undefined;
  readonly outputs?: NodeValues | undefined;
}

/** What a node has only until it begins or ends. */
const NOT_WAITING = { waiting: undefined, heldBack: undefined, synchronizationStatus: undefined, needsPod: undefined };

/** For an Error that arises in the node itself. */
export function errorEnding({ message }: Pick<Error, "message">): Ending {
  return { phase: "Error", message: shorten(message), reason: "OwnError" };
}

/** Where a table's nodes are kept: in the run's status, or in the entry of a teardown. */
export type NodeHome = Pick<RunRecord, "run" | "status" | "update" | "noteChange">;

export class NodeTable {
  readonly #record: NodeHome;
  readonly #now: () => number;
  readonly #byName = new Map<string, NodeStatus>();
  readonly #byId = new Map<string, NodeStatus>();
  readonly #cacheHits = new Set<NodeStatus>();
  /** By node name. */
  readonly #watchers = new Map<string, Set<() => void>>();
  readonly #uncounted = new Map<string, () => void>();
  readonly #ownScope: string;
  #characters = 0;

  constructor(record: NodeHome, now: () => number) {
    this.#record = record;
    this.#now = now;
    const { metadata, spec } = record.run;
    this.#ownScope = `local/${isDataMap(spec) && spec["workflowTemplateRef"] ? "" : metadata.name}`;
    this.reload();
  }

  /** Reads the run's nodes anew. Only for before the graph has begun, which holds on to them. */
  reload(): void {
    this.#byName.clear();
    this.#byId.clear();
    this.#cacheHits.clear();
    this.#characters = 0;
    for (const node of Object.values(this.#record.status.nodes ?? {})) {
      this.#characters += sizeOfNode(node);
      this.#index(node);
    }
  }

  get size(): number {
    return this.#byName.size;
  }

  named(name: string): NodeStatus | undefined {
    return this.#byName.get(name);
  }

  /** The ID that the node of this name has, or would get now. */
  idFor(name: string): string {
    return this.#byName.get(name)?.id ?? this.#freeId(name);
  }

  /** The node of this name, unless it only keeps a place. */
  begun(name: string): NodeStatus | undefined {
    const node = this.#byName.get(name);
    return node && !isHeldBack(node) ? node : undefined;
  }

  /** The node of this name and, if it is a task, those that took its place in turn after disruptions. */
  replacementChain(name: string): NodeStatus[] {
    const first = this.#byName.get(name);
    if (!first) return [];
    const chain = [first];
    while (isTask(first)) {
      const next = this.#byName.get(attemptName(name, chain.length));
      if (!next) break;
      chain.push(next);
    }
    return chain;
  }

  all(): Iterable<NodeStatus> {
    return this.#byName.values();
  }

  cacheHits(): NodeStatus[] {
    return [...this.#cacheHits];
  }

  withIds(ids: readonly string[] = []): NodeStatus[] {
    return ids.flatMap((id) => this.#byId.get(id) ?? []);
  }

  /** The node at this place: the stored one if there is one, which is what makes a replay harmless. */
  ensure(place: Place, fields: NodeFields): NodeStatus {
    const stored = this.#byName.get(place.name);
    if (stored && !isHeldBack(stored)) {
      // A retry clears the inputs of the nodes that it reopens, so they are set again here.
      if (!stored.inputs && !hasEnded(stored)) this.update(stored, { inputs: fields.inputs });
      return stored;
    }
    const node = stored ?? this.#create(place, fields);
    if (stored) {
      // Time limits count from here.
      const startedAt = exactTime(this.#now());
      this.update(node, { ...NOT_WAITING, message: undefined, startedAt, ...fields });
      this.#index(node);
    }
    if (countsAsWork(node)) this.addProgress({ node, outer: place.within }, 0, 1);
    this.#notify(node);
    return node;
  }

  /** The node at this place. A new one keeps the place until `ensure` is called for it. */
  holdBack(place: Place, fields: Partial<NodeStatus> & Pick<NodeStatus, "type">): NodeStatus {
    return this.#byName.get(place.name) ?? this.#create(place, { ...fields, ...heldBackFields() });
  }

  /** Calls `watcher` when the node of this name begins or changes phase. Returns a function that stops watching. */
  watchPhase(name: string, watcher: () => void): () => void {
    const watchers = this.#watchers.get(name) ?? new Set();
    this.#watchers.set(name, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(name);
    };
  }

  /** Calls `listener` once, when the node of this name first has work, or ends without any. */
  onceCounted(name: string, listener: () => void): void {
    this.#uncounted.set(name, listener);
  }

  /** Adds work that has no node yet to the totals, or takes it off again. */
  expectWork(lineage: Lineage, count: number): void {
    this.addProgress(lineage, 0, count);
  }

  /** A node that ends without having run: skipped, omitted, or in error before its template could start. */
  ensureUnstarted(place: Place, ending: Ending, fields: Partial<NodeStatus> = {}): NodeStatus {
    const node = this.ensure(place, { ...fields, type: "Skipped", phase: "Pending" });
    this.end(node, place.within, ending);
    return node;
  }

  update(node: NodeStatus, fields: Partial<NodeStatus>): void {
    const { phase } = node;
    if (fields.inputs || fields.outputs) this.#grow(sizeOfValues({ ...node, ...fields }) - sizeOfValues(node));
    if (assignChanges(node, fields)) this.#record.noteChange(node.id);
    if (node.phase !== phase) this.#notify(node);
  }

  /** Says what an unfinished node is doing, and what holds it up. A wait changes only along with its message. */
  show(node: NodeStatus, message: string | undefined, waiting: Wait | undefined): void {
    if (message !== node.message || waiting?.for !== node.waiting?.for) this.update(node, { message, waiting });
  }

  end(node: NodeStatus, within: Lineage | undefined, ending: Ending, finishedAt: number = this.#now()): void {
    if (hasEnded(node)) return;
    const lack = node.nodeFlag?.hooked && ending.phase === "Succeeded" ? withheldInput(node.inputs) : undefined;
    const { phase, message, reason, verdict } = lack ? errorEnding({ message: lack }) : ending;
    this.update(node, { phase, message, outputs: ending.outputs, finishedAt: exactTime(finishedAt) });
    // Apart from the rest, since nearly every node can do without these fields.
    this.update(node, { endReason: reason, verdict });
    this.update(node, NOT_WAITING);
    this.account(node, within);
    this.#count(node);
  }

  /** Counts an ended node towards progress, and exports its global outputs. Once for each node. */
  account(node: NodeStatus, within: Lineage | undefined): void {
    if (countsAsWork(node) && node.phase === "Succeeded") this.addProgress({ node, outer: within }, 1, 0);
    for (const global of globalParametersOf(node)) {
      this.#export({ parameters: upsert(this.#record.status.outputs?.parameters, global) });
    }
    for (const global of globalArtifactsOf(node)) {
      this.#export({ artifacts: upsert(this.#record.status.outputs?.artifacts, global) });
    }
  }

  /** Sets a global parameter back to what the last step to export it gave, or removes it if none has. */
  restoreGlobal(name: string): void {
    const { parameters = [] } = this.#record.status.outputs ?? {};
    const last = [...this.all()]
      .filter(hasEnded)
      .sort((one, other) => (timeOf(one.finishedAt) ?? 0) - (timeOf(other.finishedAt) ?? 0))
      .flatMap(globalParametersOf)
      .findLast((global) => global.name === name);
    this.#export({ parameters: last ? upsert(parameters, last) : parameters.filter((each) => each.name !== name) });
  }

  /** The nodes that whatever comes after this one hangs from. */
  outboundOf(node: NodeStatus): NodeStatus[] {
    const outbound = this.withIds(node.type === "Retry" ? node.children?.slice(-1) : node.outboundNodes);
    return outbound.length > 0 ? outbound : [node];
  }

  #create(place: Place, fields: NodeFields): NodeStatus {
    const { name, displayName, boundaryID, nodeFlag } = place;
    const node: NodeStatus = {
      id: this.#freeId(name),
      name,
      displayName,
      templateScope: this.#ownScope,
      boundaryID,
      nodeFlag,
      startedAt: exactTime(this.#now()),
      ...fields,
    };
    this.#grow(sizeOfNode(node));
    this.#index(node);
    (this.#record.status.nodes ??= {})[node.id] = node;
    this.#record.noteChange(node.id);
    for (const predecessor of new Set(place.predecessors())) {
      (predecessor.children ??= []).push(node.id);
      this.#record.noteChange(predecessor.id);
    }
    return node;
  }

  #grow(characters: number): void {
    this.#characters += characters;
    if (characters <= 0 || this.#characters <= withHeadroom(MAX_NODE_CHARACTERS, this.#record.status)) return;
    throw new RunLimitError(
      `the names, inputs and outputs of the run's nodes hold more than ${MAX_NODE_CHARACTERS} characters`,
    );
  }

  #notify({ name }: NodeStatus): void {
    for (const watcher of this.#watchers.get(name) ?? []) watcher();
  }

  /** Argo's 32-bit IDs collide in wide runs, so a taken one gives way to the next. */
  #freeId(name: string): string {
    const runName = this.#record.run.metadata.name;
    if (name === runName) return name;
    let hash = fnv1a(name);
    while (this.#byId.has(`${runName}-${hash}`)) hash = (hash + 1) >>> 0;
    return `${runName}-${hash}`;
  }

  #index(node: NodeStatus): void {
    this.#byName.set(node.name, node);
    this.#byId.set(node.id, node);
    if (node.memoizationStatus?.hit) this.#cacheHits.add(node);
  }

  /** To a node, to those that contain it, and to the run. */
  addProgress(lineage: Lineage, done: number, total: number): void {
    for (let link: Lineage | undefined = lineage; link; link = link.outer) {
      const progress = addProgress(link.node.progress, done, total);
      this.update(link.node, { progress: progress === "0/0" ? undefined : progress });
      if (total > 0) this.#count(link.node);
    }
    this.#record.update({ progress: addProgress(this.#record.status.progress, done, total) });
  }

  #count({ name }: NodeStatus): void {
    const listener = this.#uncounted.get(name);
    this.#uncounted.delete(name);
    listener?.();
  }

  #export(values: NodeValues): void {
    this.#record.update({ outputs: { ...this.#record.status.outputs, ...values } });
  }
}

export function globalArtifactsOf({ outputs }: NodeStatus): NonNullable<NodeValues["artifacts"]> {
  return (outputs?.artifacts ?? []).flatMap(({ globalName: name, path: _path, ...location }) =>
    name ? { ...location, name } : [],
  );
}

export function globalParametersOf({ outputs, displayName }: NodeStatus): StoredParameter[] {
  return (outputs?.parameters ?? []).flatMap((parameter) => {
    const { globalName: name, value } = parameter;
    const why = whyWithheld(parameter);
    if (!name || (value ?? why) === undefined) return [];
    // One that is withheld replaces an earlier value too, which would otherwise pass for it.
    return why === undefined ? { name, value } : withheld(name, `${why}, as step ${displayName} wrote it`);
  });
}

function sizeOfValues({ inputs, outputs }: NodeStatus): number {
  return sizeOf(inputs) + sizeOf(outputs);
}

function sizeOfNode(node: NodeStatus): number {
  return node.name.length + (node.displayName?.length ?? 0) + sizeOfValues(node);
}

function upsert<Named extends { name: string }>(list: readonly Named[] = [], entry: Named): Named[] {
  const index = list.findIndex(({ name }) => name === entry.name);
  return index < 0 ? [...list, entry] : list.with(index, entry);
}
