// Reads a Workflow as the API server holds it: its status, the stamp of our projection, and our clients' requests.
import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { renewedSpec } from "../../../engine/edits/retry.ts";
import { type Annotated, readAnnotation } from "../../../model/children/child.ts";
import { ANNOTATION, REQUEST_PREFIX } from "../../../model/keys.ts";
import { isDataMap } from "../../../model/manifest/data.ts";
import { importStatus } from "../../../model/record/import-status.ts";
import { type AimedRequest, requestSchema } from "../../../model/record/request.ts";
import {
  isFinal,
  runStatusSchema,
  type RunStatus,
  type StoredRun,
  storedRunSchema,
} from "../../../model/run/stored-run.ts";
import { messageOf } from "../../../util/errors.ts";

/** Far more than can be stored honestly, and little enough that one object cannot use up the controller's memory. */
const MAX_INFLATED_BYTES = 128 * 1024 * 1024;
const GZIP_MAGIC_IN_BASE64 = "H4sI";
const NODE_FIELDS = ["nodes", "compressedNodes"];

/** The condition of a status that lacks part of its run. */
export const ABRIDGED = "Abridged";

/** It is an annotation, since every client keeps those. In a copy it is the original's. */
const stampSchema = z.object({
  uid: z.string(),
  /** The object's `metadata.generation` as we wrote it. A later one is another client's edit. */
  generation: z.int(),
  retries: z.int().optional(),
  /** What did not fit. */
  lacks: z.enum(["values", "nodes"]).optional(),
  /** When a settled run is to be deleted. The `ttlStrategy` that it follows may be in its record alone. */
  expiresAt: z.number().optional(),
  /** How many things of each kind a settled run retains, so that a new controller can count them without its record. */
  retained: z.record(z.string(), z.int()).optional(),
  /** What came of recent requests, by their IDs. */
  answers: z.record(z.string(), z.object({ refusal: z.string().optional() })).optional(),
});

/** It names the run, since a resubmission copies annotations. */
const annotatedRequestSchema = z.object({ uid: z.string(), retries: z.int(), request: requestSchema });

export type Stamp = z.infer<typeof stampSchema>;
export type AnnotatedRequest = z.infer<typeof annotatedRequestSchema>;

export interface WorkflowObject {
  /** In Argo's shape, without the annotations that the fields below come from. */
  readonly run: StoredRun;
  readonly stamp: Stamp | undefined;
  /** Oldest first. */
  readonly requests: readonly AimedRequest[];
  /** Why part of the status could not be read. That part is left out. */
  readonly damage: string | undefined;
}

const envelopeSchema = storedRunSchema.extend({ status: z.unknown().optional() });

export function readWorkflow(object: unknown): WorkflowObject {
  return read(object, () => true);
}

/** Reads all but the nodes, at a cost that does not grow with the run. */
export function readWorkflowOutline(object: unknown): WorkflowObject {
  return read(object, (field) => !NODE_FIELDS.includes(field));
}

/** The run as its status alone tells it, for when there is no record or no need of one. */
export function importRun({ run, stamp, requests, damage }: WorkflowObject): StoredRun {
  if (!run.status && damage === undefined) return run;
  const conditions = run.status?.conditions?.filter(({ type }) => type !== ABRIDGED);
  const status = importStatus({ ...run.status, conditions }, run.metadata, formerSpec(run.spec, requests));
  const isAbridged = stamp?.lacks !== undefined && Boolean(status.phase || status.nodes);
  const gap =
    damage ?? (isAbridged ? "its status is abridged, and the record that had the rest is not here" : undefined);
  return { ...run, status: { ...status, gap, retries: stamp?.uid === run.metadata.uid ? stamp.retries : undefined } };
}

/** The spec that the run had before these retries gave it other parameters. */
function formerSpec(spec: unknown, requests: readonly AimedRequest[]): unknown {
  const replaced = requests.flatMap(({ request }) => (request.change === "retry" && request.formerParameters) || []);
  return replaced.length === 0 ? spec : renewedSpec(spec, new Map(replaced.reverse()));
}

/** The same, for a run whose record was there and cannot be read. Its status may lag behind what was done. */
export function importLagging(object: WorkflowObject, why: string): StoredRun {
  const run = importRun(object);
  const { phase, startedAt, retries = 0 } = run.status ?? {};
  // The end is shown whole, and Argo's retry is an edit of that.
  if (isFinal(phase)) return run;
  const fields = !phase && startedAt ? { retries: retries + 1 } : { gap: why };
  return { ...run, status: { ...run.status, ...fields } };
}

export function outlineOf(object: unknown): StoredRun {
  return importRun(readWorkflowOutline(object));
}

export function stampOn(object: Annotated): Stamp | undefined {
  return readAnnotation(object, ANNOTATION.projection, stampSchema);
}

/** Oldest first. They are on the Workflow, or on the head of its record once that is gone. */
export function requestsOn(object: Annotated, runUid: string): AimedRequest[] {
  return requestKeys(object).flatMap((key) => {
    const { uid, ...aimed } = readAnnotation(object, key, annotatedRequestSchema) ?? {};
    return uid === runUid && "request" in aimed ? { ...aimed, id: key.slice(REQUEST_PREFIX.length) } : [];
  });
}

function requestKeys({ metadata }: Annotated): string[] {
  return Object.keys(metadata.annotations ?? {})
    .filter((key) => key.startsWith(REQUEST_PREFIX))
    .sort();
}

function read(object: unknown, isWanted: (field: string) => boolean): WorkflowObject {
  const { status: stored, metadata, ...rest } = envelopeSchema.parse(object);
  const stamp = stampOn({ metadata });
  const requests = requestsOn({ metadata }, metadata.uid);
  for (const key of [...requestKeys({ metadata }), ANNOTATION.projection]) delete metadata.annotations?.[key];
  // An update that leaves them out keeps them as they are, so they need not be held or sent back.
  delete metadata["managedFields"];
  const { status, problem } = readStatus(stored, isWanted);
  const damage = problem && `the stored status cannot be read (${problem})`;
  return { run: { ...rest, metadata, status }, stamp, requests, damage };
}

function readStatus(stored: unknown, isWanted: (field: string) => boolean): { status?: RunStatus; problem?: string } {
  if (stored === undefined || stored === null) return {};
  if (!isDataMap(stored)) return { problem: "status: not an object" };
  const status: RunStatus = {};
  let problem: string | undefined;
  for (const [field, value] of Object.entries(stored)) {
    // Go clients write an empty list or map as null.
    if (value === null || !isWanted(field)) continue;
    try {
      Object.assign(status, runStatusSchema.parse(expand(field, value)));
    } catch (error) {
      problem ??= describeError(field, error);
    }
  }
  return { status, problem };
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
