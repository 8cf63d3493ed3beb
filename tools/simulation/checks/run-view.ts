// A run, as the checks read it from its record or its status. Nothing here comes from the engine.
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { type ApiObject, finalizersOf } from "../cluster/objects.ts";

const text = z.string().optional();
const count = z.coerce.number().optional();

/** In whole seconds, as a status has it. */
const time = z
  .string()
  .nullish()
  .transform((stamp) => (stamp ? `${stamp.slice(0, 19)}Z` : undefined));

export const nodeSchema = z.object({
  id: z.string(),
  boundaryID: text,
  name: z.string(),
  type: z.string(),
  phase: z.string(),
  message: z.string().default(""),
  templateName: text,
  templateRef: z.object({ template: z.string() }).optional(),
  memoizationStatus: z.object({ hit: z.boolean() }).optional(),
  startedAt: z.string().nullish(),
  finishedAt: time,
  outputs: z
    .object({
      result: text,
      exitCode: text,
      parameters: z.array(z.object({ value: text })).optional(),
      artifacts: z.array(z.object({ deleted: z.boolean().optional() })).optional(),
    })
    .optional(),
});

export const entrySchema = z.object({
  kind: z.string(),
  name: z.string(),
  state: z.enum(["owed", "retained", "blocked", "gone", "abandoned"]),
  reason: text,
  uid: text,
  attempt: text,
  generation: text,
  claims: z.array(z.string()).optional(),
  /** A teardown's latest try. */
  run: z
    .object({ nodes: z.record(z.string(), z.object({ name: z.string(), phase: z.string(), message: text })) })
    .optional(),
});

const statusSchema = z.object({
  phase: z.string().default(""),
  message: z.string().default(""),
  finishedAt: time,
  conditions: z.array(z.object({ type: z.string(), status: z.string(), message: z.string().default("") })).optional(),
  retries: z.number().default(0),
  requests: z.array(z.object({ id: z.string(), at: z.string(), refusal: text })).default([]),
  resolvedSpec: z.unknown().optional(),
  synchronization: z
    .object({
      mutex: z.object({ holding: z.array(z.object({ mutex: z.string(), holder: z.string() })).optional() }).optional(),
      semaphore: z
        .object({ holding: z.array(z.object({ semaphore: z.string(), holders: z.array(z.string()) })).optional() })
        .optional(),
    })
    .optional(),
});

const budgets = { retryStrategy: z.object({ limit: count }).optional(), disruptionLimit: count };

const synchronization = z
  .object({
    mutexes: z.array(z.object({ name: z.string() })).optional(),
    semaphores: z.array(z.object({ configMapKeyRef: z.object({ key: z.string() }) })).optional(),
  })
  .optional();

/** As the generator writes a duration. */
const seconds = z
  .string()
  .regex(/^\d+s$/)
  .transform(Number.parseFloat)
  .optional();

const anyList = z.array(z.unknown()).optional();

/** A step or a task, with the number of its items if it is a loop over a sound list. */
const callSchema = z
  .object({
    name: z.string(),
    withItems: anyList,
    withSequence: z.object({ count }).optional(),
    withParam: text,
    dependencies: z.array(z.string()).optional(),
  })
  .transform(({ name, withItems, withSequence, withParam, dependencies }) => ({
    name,
    dependencies,
    items: withItems?.length ?? withSequence?.count ?? withParam?.match(/"item\d+"/g)?.length,
  }));

const teardownSchema = z.object({ strategy: z.string().default("OnWorkflowCompletion") });

const templateFields = z.object({
  teardown: teardownSchema.optional(),
  metadata: z.object({ annotations: z.object({ "wakeless.dev/teardown": text }).optional() }).optional(),
  steps: z.array(z.array(callSchema)).optional(),
  dag: z.object({ tasks: z.array(callSchema) }).optional(),
  outputs: z.object({ parameters: anyList, artifacts: anyList }).optional(),
  ...budgets,
  name: z.string(),
  synchronization,
  daemon: z.boolean().optional(),
  suspend: z.object({ duration: text }).optional(),
  timeout: seconds,
  pendingTimeout: seconds,
  startGracePeriod: seconds,
});

/** The generator writes the annotation's YAML as JSON. */
const templateSchema = templateFields.transform(({ metadata, ...template }) => {
  const annotation = metadata?.annotations?.["wakeless.dev/teardown"];
  return annotation === undefined ? template : { ...template, teardown: teardownSchema.parse(JSON.parse(annotation)) };
});

export const policiesSchema = z.object({
  ...budgets,
  synchronization,
  entrypoint: text,
  shutdown: text,
  parallelism: count,
  activeDeadlineSeconds: count,
  podGC: z
    .object({ strategy: text, labelSelector: z.object({ matchLabels: z.record(z.string(), z.string()) }).optional() })
    .optional(),
  artifactGC: z.object({ strategy: text }).optional(),
  volumeClaimGC: z.object({ strategy: text }).optional(),
  ttlStrategy: z
    .object({ secondsAfterCompletion: count, secondsAfterSuccess: count, secondsAfterFailure: count })
    .optional(),
  templates: z.array(templateSchema).default([]),
});

export type Policies = z.infer<typeof policiesSchema>;
export type CallView = z.infer<typeof callSchema>;
export type EntryView = z.infer<typeof entrySchema>;
export type NodeView = z.infer<typeof nodeSchema>;

export interface RunState {
  readonly phase: string;
  readonly message: string;
  readonly finishedAt: string | undefined;
  readonly cleanedUp: { readonly status: string; readonly message: string } | undefined;
  /** Why the controller has taken back steps that a retry had kept. */
  readonly repeats: string | undefined;
  readonly holdings: readonly [lock: string, holder: string][];
  /** How often it has been retried by hand. */
  readonly retries: number;
  /** To the latest requests. */
  readonly answers: z.infer<typeof statusSchema>["requests"];
  /** Whether its spec is frozen. */
  readonly isPrepared: boolean;
  /** By name. */
  readonly nodes: ReadonlyMap<string, NodeView>;
  /** By key. A status has none. */
  readonly ledger: ReadonlyMap<string, EntryView>;
}

/** What the record says, and the Workflow as it was stored at that time. */
export interface RunView extends RunState {
  readonly object: ApiObject;
}

export interface ShownState extends RunState {
  /** It says that it leaves out values. */
  readonly isAbridged: boolean;
  /** It says that it leaves out nodes too. */
  readonly isSummary: boolean;
}

export interface Plain {
  readonly nodes?: Record<string, Record<string, unknown>>;
  readonly conditions?: { type: string; message?: string }[];
  readonly compressedNodes?: string;
}

/** A Workflow's status, with its nodes plain. */
export function unpacked(object: ApiObject): Plain {
  const { compressedNodes, ...status }: Plain = object.status ?? {};
  if (!compressedNodes) return status;
  const nodes = JSON.parse(gunzipSync(Buffer.from(compressedNodes, "base64")).toString()) as Plain["nodes"];
  return { ...status, nodes };
}

const statuses = new WeakMap<object, ShownState>();

export function statusOf(object: ApiObject): ShownState {
  const key = object.status ?? object;
  let shown = statuses.get(key);
  if (shown !== undefined) return shown;
  const status = unpacked(object);
  const nodes = Object.values(status.nodes ?? {}).map((node) => nodeSchema.parse(node));
  const abridgement = status.conditions?.find(({ type }) => type === "Abridged")?.message;
  const isSummary = /\d+ of \d+ nodes/.test(abridgement ?? "");
  shown = { ...stateOf(status, nodes), isAbridged: abridgement !== undefined, isSummary };
  statuses.set(key, shown);
  return shown;
}

export function stateOf(fields: object, nodes: Iterable<NodeView>, ledger: RunState["ledger"] = new Map()): RunState {
  const status = statusSchema.parse(fields);
  const { phase, message, finishedAt, conditions, retries } = status;
  const { mutex, semaphore } = status.synchronization ?? {};
  return {
    phase,
    message,
    finishedAt,
    retries,
    ledger,
    answers: status.requests,
    isPrepared: status.resolvedSpec !== undefined,
    cleanedUp: conditions?.find(({ type }) => type === "CleanedUp"),
    repeats: conditions?.find(({ type }) => type === "StepsRepeated")?.message,
    holdings: [
      ...(mutex?.holding ?? []).map((entry): [string, string] => [entry.mutex, entry.holder]),
      ...(semaphore?.holding ?? []).flatMap((entry) =>
        entry.holders.map((who): [string, string] => [entry.semaphore, who]),
      ),
    ],
    nodes: new Map(Array.from(nodes, (node) => [node.name, node])),
  };
}

export function isFinal(state: { readonly phase: string } | undefined): boolean {
  return state !== undefined && !["", "Pending", "Running"].includes(state.phase);
}

export function isOpen({ state }: EntryView): boolean {
  return state !== "gone" && state !== "abandoned";
}

export function isOurs(finalizer: string): boolean {
  return finalizer.startsWith("wakeless.dev/");
}

export function hasOurFinalizer(object: ApiObject | undefined): boolean {
  return finalizersOf(object).some(isOurs);
}

export function isScheduled({ kind, metadata }: ApiObject): boolean {
  return kind === "Workflow" && metadata.ownerReferences?.[0]?.["kind"] === "CronWorkflow";
}

export const RUN_LABEL = "wakeless.dev/run-uid";
/** Whoever takes that label off a pod leaves its value in this annotation, which only the checks read. */
export const LOST_LABEL = "example.com/lost-label";

export function runUidOf({ metadata }: ApiObject): string {
  return metadata.labels?.[RUN_LABEL] ?? metadata.annotations?.[LOST_LABEL] ?? "";
}

export function isTeardownPod(pod: ApiObject): boolean {
  return nodeNameOf(pod).includes("@");
}

/** That of a teardown's pod, unless its try has been replaced. */
export function nodeOfTry(
  { ledger }: RunState,
  pod: ApiObject,
): { phase: string; message?: string | undefined } | undefined {
  const nodes = [...ledger.values()].flatMap(({ run }) => Object.values(run?.nodes ?? {}));
  return nodes.find(({ name }) => name === nodeNameOf(pod));
}

export function nodeNameOf(pod: ApiObject): string {
  return pod.metadata.annotations?.["workflows.argoproj.io/node-name"] ?? "";
}
