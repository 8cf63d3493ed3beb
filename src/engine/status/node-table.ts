// The nodes of a run, keyed by name. A node that has ended never changes its phase again.
import { formatTime } from "../../expression/time.ts";
import { fnv1a } from "./hash.ts";
import { assignChanges, type RunRecord } from "./record.ts";
import { hasEnded, type NodePhase, type NodeStatus, type NodeType, type NodeValues } from "./stored-run.ts";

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
  readonly outputs?: NodeValues | undefined;
}

export class NodeTable {
  readonly #record: RunRecord;
  readonly #now: () => number;
  readonly #byName = new Map<string, NodeStatus>();
  readonly #byId = new Map<string, NodeStatus>();

  constructor(record: RunRecord, now: () => number) {
    this.#record = record;
    this.#now = now;
    for (const node of Object.values(record.status.nodes ?? {})) this.#index(node);
  }

  get size(): number {
    return this.#byName.size;
  }

  named(name: string): NodeStatus | undefined {
    return this.#byName.get(name);
  }

  all(): Iterable<NodeStatus> {
    return this.#byName.values();
  }

  withIds(ids: readonly string[] = []): NodeStatus[] {
    return ids.flatMap((id) => this.#byId.get(id) ?? []);
  }

  /** The node at this place: the stored one if there is one, which is what makes a replay harmless. */
  ensure(place: Place, fields: NodeFields): NodeStatus {
    return this.#byName.get(place.name) ?? this.#create(place, fields);
  }

  /** A node that ends without having run: skipped, omitted, or in error before its template could start. */
  ensureUnstarted(place: Place, ending: Ending, fields: Partial<NodeStatus> = {}): NodeStatus {
    const node = this.ensure(place, { ...fields, type: "Skipped", phase: "Pending" });
    this.end(node, place.within, ending);
    return node;
  }

  update(node: NodeStatus, fields: Partial<NodeStatus>): void {
    if (assignChanges(node, fields)) this.#record.nodeChanged(node.id);
  }

  end(node: NodeStatus, within: Lineage | undefined, ending: Ending, finishedAt: number = this.#now()): void {
    if (hasEnded(node)) return;
    const { phase, message, outputs } = ending;
    this.update(node, { phase, message, outputs, finishedAt: formatTime(finishedAt) });
    if (node.type === "Pod" && phase === "Succeeded") this.#addProgress({ node, outer: within }, 1, 0);
    for (const { globalName, value } of outputs?.parameters ?? []) {
      if (globalName !== undefined && value !== undefined) this.#exportGlobal(globalName, value);
    }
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
      templateScope: `local/${this.#record.run.metadata.name}`,
      boundaryID,
      nodeFlag,
      startedAt: formatTime(this.#now()),
      ...fields,
    };
    this.#index(node);
    (this.#record.status.nodes ??= {})[node.id] = node;
    this.#record.nodeChanged(node.id);
    for (const predecessor of new Set(place.predecessors())) {
      (predecessor.children ??= []).push(node.id);
      this.#record.nodeChanged(predecessor.id);
    }
    if (node.type === "Pod") this.#addProgress({ node, outer: place.within }, 0, 1);
    return node;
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
  }

  #addProgress(lineage: Lineage, done: number, total: number): void {
    const add = (progress: string | undefined): string => {
      const [doneBefore, totalBefore] = (progress ?? "").split("/").map(Number);
      return `${(doneBefore || 0) + done}/${(totalBefore || 0) + total}`;
    };
    for (let link: Lineage | undefined = lineage; link; link = link.outer) {
      this.update(link.node, { progress: add(link.node.progress) });
    }
    this.#record.update({ progress: add(this.#record.status.progress) });
  }

  #exportGlobal(name: string, value: string): void {
    const { outputs } = this.#record.status;
    const parameters = outputs?.parameters ?? [];
    const index = parameters.findIndex((parameter) => parameter.name === name);
    const updated = index < 0 ? [...parameters, { name, value }] : parameters.with(index, { name, value });
    this.#record.update({ outputs: { ...outputs, parameters: updated } });
  }
}
