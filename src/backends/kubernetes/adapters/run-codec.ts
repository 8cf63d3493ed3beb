// Converts between a Workflow as the API server holds it and a run as the engine reads it.
import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { type RunStatus, runStatusSchema, type StoredRun, storedRunSchema } from "../../../model/run/stored-run.ts";
import { messageOf } from "../../../util/errors.ts";
import { NodePacker } from "./node-packer.ts";

/** Far more than can be stored honestly, and little enough that one object cannot use up the controller's memory. */
const MAX_INFLATED_BYTES = 128 * 1024 * 1024;
const GZIP_MAGIC_IN_BASE64 = "H4sI";
const NODE_FIELDS = ["nodes", "compressedNodes"];

export interface Compression {
  /** `status.nodes` is stored as `status.compressedNodes` from this many nodes, or this many bytes of them, on. */
  readonly minNodes: number;
  readonly minBytes: number;
}

export interface Damage {
  readonly message: string;
  /** The fields of the status that could not be read, as they were stored. */
  readonly fields: Readonly<Record<string, unknown>>;
}

const envelopeSchema = storedRunSchema.extend({ status: z.unknown().optional() });
const fieldsSchema = z.record(z.string(), z.unknown());

/** Reads the run with its nodes inflated. What cannot be read of its status is left out, and described. */
export function decodeRun(object: unknown): { run: StoredRun; damage: Damage | undefined } {
  return decode(object, () => true);
}

/** Reads all but the nodes, at a cost that does not grow with the run. */
export function decodeRunWithoutNodes(object: unknown): StoredRun {
  return decode(object, (field) => !NODE_FIELDS.includes(field)).run;
}

function decode(object: unknown, isWanted: (field: string) => boolean): ReturnType<typeof decodeRun> {
  const { status: stored, metadata, ...rest } = envelopeSchema.parse(object);
  // An update that leaves them out keeps them as they are, so they need not be held or sent back.
  delete metadata["managedFields"];
  const run: StoredRun = { ...rest, metadata };
  if (stored === undefined || stored === null) return { run, damage: undefined };
  const fields = fieldsSchema.safeParse(stored).data;
  if (fields === undefined) return { run, damage: { message: describeDamage("status: not an object"), fields: {} } };

  const problems: string[] = [];
  const unreadable: [string, unknown][] = [];
  run.status = {};
  for (const [field, value] of Object.entries(fields)) {
    // Go clients write an empty list or map as null.
    if (value === null || !isWanted(field)) continue;
    try {
      Object.assign(run.status, runStatusSchema.parse(expand(field, value)));
    } catch (error) {
      problems.push(describeError(field, error));
      unreadable.push([field, value]);
    }
  }
  const [problem] = problems;
  if (problem === undefined) return { run, damage: undefined };
  return { run, damage: { message: describeDamage(problem), fields: Object.fromEntries(unreadable) } };
}

function expand(field: string, value: unknown): object {
  if (field === "offloadNodeStatusVersion" && value !== "") throw new Error("the nodes are in Argo's database");
  if (field !== "compressedNodes") return { [field]: value };
  if (value === "") return {};
  if (typeof value !== "string" || !value.startsWith(GZIP_MAGIC_IN_BASE64)) throw new Error("not base64 of gzip");
  const json = gunzipSync(Buffer.from(value, "base64"), { maxOutputLength: MAX_INFLATED_BYTES }).toString();
  const nodes: unknown = JSON.parse(json);
  return { nodes };
}

function describeError(field: string, error: unknown): string {
  const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
  return issue ? `status.${issue.path.join(".")}: ${issue.message}` : `status.${field}: ${messageOf(error)}`;
}

function describeDamage(problem: string): string {
  return `the stored status cannot be read (${problem})`;
}

/** Keeps what it can from one version of a run to the next. */
export class RunEncoder {
  readonly #compression: Compression;
  #packer: NodePacker | undefined;
  #spec: { value: unknown; member: string } | undefined;

  constructor(compression: Compression) {
    this.#compression = compression;
  }

  /** `changedNodeIds` names all that have changed since the last call. `overrides` are laid over the status. */
  encode(run: StoredRun, changedNodeIds: Iterable<string> = [], overrides?: object): string {
    const { spec, ...rest } = run;
    const status = run.status && { ...this.#statusOf(run.status, changedNodeIds), ...overrides };
    if (!this.#spec || this.#spec.value !== spec) {
      this.#spec = { value: spec, member: spec === undefined ? "" : `"spec":${JSON.stringify(spec)},` };
    }
    return `{${this.#spec.member}${JSON.stringify({ ...rest, status }).slice(1)}`;
  }

  #statusOf(status: RunStatus, changedNodeIds: Iterable<string>): RunStatus {
    const { nodes, ...others } = status;
    if (nodes === undefined) return status;
    const changed = [...changedNodeIds];
    // A packer cannot remove a node, and a write that is repeated names the removed ones again.
    if (this.#packer?.nodes === nodes && changed.every((id) => id in nodes)) this.#packer.noteChanges(changed);
    else this.#packer = new NodePacker(nodes);
    const { minNodes, minBytes } = this.#compression;
    if (this.#packer.size < minNodes && Buffer.byteLength(JSON.stringify(nodes)) < minBytes) return status;
    return { ...others, compressedNodes: this.#packer.pack().toString("base64") };
  }
}
