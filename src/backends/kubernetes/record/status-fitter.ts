// Makes a run's status fit in its Workflow: plain, compressed, without large values, or as a summary.
import { constants, gzipSync } from "node:zlib";
import { toArgoNode, toArgoRunFields } from "../../../model/record/argo-status.ts";
import { exitHandlerName } from "../../../model/run/node-tree.ts";
import {
  hasEnded,
  isFailure,
  isTask,
  type NodeStatus,
  type NodeValues,
  type RunStatus,
  type StoredRun,
} from "../../../model/run/stored-run.ts";
import { isSuspendedNode } from "../../../model/run/suspension.ts";
import { ABRIDGED, type Stamp } from "./workflow-object.ts";

/** Argo compresses the nodes of a Workflow that is larger than this. */
const ARGO_PLAIN_BYTES = 1024 * 1024;
/** No node compresses to less, and no value to less than this share, often enough to be worth trying. */
const HOPELESS = { bytesPerNode: 30, valueShare: 1 / 16 };
const MAX_SUMMARIZED = { gates: 500, failures: 100, waits: 100 };

export interface Compression {
  /** `status.nodes` is stored as `status.compressedNodes` from this many nodes, or this many bytes of them, on. */
  readonly minNodes: number;
  readonly minBytes: number;
}

export interface FittedStatus {
  readonly json: string;
  readonly lacks: Stamp["lacks"];
}

/** How much is shown. A value that is longer than `maxValueLength` is left out whole. */
interface Level {
  readonly maxValueLength: number;
  readonly nodes: "all" | "summary" | "none";
}

const LEVELS: readonly Level[] = [
  { maxValueLength: Infinity, nodes: "all" },
  { maxValueLength: 16_384, nodes: "all" },
  { maxValueLength: 256, nodes: "all" },
  { maxValueLength: 256, nodes: "summary" },
];
const LEAST: Level = { maxValueLength: 0, nodes: "none" };

export class StatusFitter {
  readonly #compression: Compression;
  /** A run only grows, so a level that was too much is not tried again. */
  readonly #levels = [...LEVELS];

  constructor(compression: Compression) {
    this.#compression = compression;
  }

  /** `besideBytes` is the size of the rest of the Workflow. The least that it gives may still be over `maxBytes`. */
  fit(run: StoredRun, nodes: ReadonlyMap<string, NodeStatus>, besideBytes: number, maxBytes: number): FittedStatus {
    const room = maxBytes - besideBytes;
    const plainRoom = Math.min(maxBytes, ARGO_PLAIN_BYTES) - besideBytes;
    for (let level; (level = this.#levels[0]); this.#levels.shift()) {
      if (level.nodes === "all" && isHopeless(nodes, level, room)) continue;
      const fitted = this.#statusAt(level, run, nodes, plainRoom);
      if (Buffer.byteLength(fitted.json) <= room) return fitted;
    }
    return this.#statusAt(LEAST, run, nodes, plainRoom);
  }

  /** The API server has refused the last one. Says whether there is less to try. */
  shrink(): boolean {
    return this.#levels.shift() !== undefined;
  }

  #statusAt(level: Level, run: StoredRun, all: ReadonlyMap<string, NodeStatus>, plainRoom: number): FittedStatus {
    const abridger = new Abridger(level.maxValueLength);
    const chosen = { all: () => all.values(), summary: () => summaryOf(run.metadata.name, all), none: () => [] };
    const nodes = Array.from(chosen[level.nodes](), (node) => abridger.node(toArgoNode(node)));
    const fields = toArgoRunFields(run.status ?? {});
    const { phase, message, startedAt, finishedAt, progress, conditions = [] } = fields;
    const shown: RunStatus =
      level === LEAST
        ? { phase, message, startedAt, finishedAt, progress, conditions }
        : { ...fields, outputs: abridger.values(fields.outputs) };
    const lacks = level.nodes === "all" ? (abridger.count > 0 ? "values" : undefined) : "nodes";
    if (lacks) {
      const part =
        lacks === "nodes" ? `all but ${nodes.length} of ${all.size} nodes` : `${abridger.count} large values`;
      const notice = `This status leaves out ${part}, which do not fit. \`wakeless get\` shows the whole run.`;
      shown.conditions = [...conditions, { type: ABRIDGED, status: "True", message: notice }];
    }
    const json = JSON.stringify(shown);
    if (nodes.length === 0) return { json, lacks };
    const nodesJson = `{${nodes.map((node) => `${JSON.stringify(node.id)}:${JSON.stringify(node)}`).join(",")}}`;
    const bytes = Buffer.byteLength(nodesJson);
    const { minNodes, minBytes } = this.#compression;
    const root = all.get(run.metadata.name);
    // Exit handlers and later scripts read `status.nodes`, and expect it wherever Argo would have it.
    const isRead = root !== undefined && hasEnded(root);
    const fitsPlain = Buffer.byteLength(json) + '"nodes":,'.length + bytes <= plainRoom;
    const member =
      fitsPlain && (isRead || (nodes.length < minNodes && bytes < minBytes))
        ? `"nodes":${nodesJson}`
        : `"compressedNodes":"${gzipSync(nodesJson, { level: constants.Z_DEFAULT_COMPRESSION }).toString("base64")}"`;
    return { json: `{${member}${json === "{}" ? "" : ","}${json.slice(1)}`, lacks };
  }
}

function isHopeless(nodes: ReadonlyMap<string, NodeStatus>, { maxValueLength }: Level, room: number): boolean {
  if (nodes.size * HOPELESS.bytesPerNode > room) return true;
  let length = 0;
  for (const { inputs, outputs } of nodes.values()) {
    const values = [...(inputs?.parameters ?? []), ...(outputs?.parameters ?? []), { value: outputs?.result }];
    for (const { value = "" } of values) if (value.length <= maxValueLength) length += value.length;
  }
  return length * HOPELESS.valueShare > room;
}

/** Leaves long values out, and says so in their place. */
class Abridger {
  count = 0;
  readonly #maxLength: number;

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  node(node: NodeStatus): NodeStatus {
    if (this.#maxLength === Infinity) return node;
    return { ...node, inputs: this.values(node.inputs), outputs: this.values(node.outputs) };
  }

  values(values: NodeValues | undefined): NodeValues | undefined {
    if (!values || this.#maxLength === Infinity) return values;
    const parameters = values.parameters?.map((parameter) => {
      const { name, value, globalName } = parameter;
      if (!this.#leavesOut(value)) return parameter;
      return { name, globalName, description: `left out: it has ${value?.length} characters` };
    });
    const artifacts = values.artifacts?.map((each) => (this.#leavesOut(each.raw?.data) ? { name: each.name } : each));
    return { ...values, parameters, artifacts, result: this.#leavesOut(values.result) ? undefined : values.result };
  }

  #leavesOut(value = ""): boolean {
    if (value.length <= this.#maxLength) return false;
    this.count++;
    return true;
  }
}

/** The roots, and beneath the first the steps that have failed or wait. `argo retry` wants each node to have a parent. */
function summaryOf(runName: string, all: ReadonlyMap<string, NodeStatus>): NodeStatus[] {
  const found = { gates: [] as NodeStatus[], failures: [] as NodeStatus[], waits: [] as NodeStatus[] };
  const roots: NodeStatus[] = [];
  for (const node of all.values()) {
    const kind = isSuspendedNode(node)
      ? "gates"
      : isTask(node) && isFailure(node.phase)
        ? "failures"
        : node.waiting && "waits";
    if (node.name === runName || node.name === exitHandlerName(runName)) roots.push(node);
    else if (kind && found[kind].length < MAX_SUMMARIZED[kind]) found[kind].push(node);
  }
  const steps = Object.values(found).flat();
  const alone = { children: undefined, outboundNodes: undefined };
  return [
    ...roots.map((root) => ({
      ...root,
      ...alone,
      children: root.name === runName ? steps.map(({ id }) => id) : undefined,
    })),
    ...steps.map((step) => ({ ...step, ...alone, nodeFlag: undefined, boundaryID: runName })),
  ];
}
