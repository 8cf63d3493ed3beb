// A stored workflow, as the checks read it. Nothing here comes from the engine.
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { type ApiObject, finalizersOf } from "../cluster/objects.ts";

const text = z.string().optional();
const count = z.coerce.number().optional();

const nodeSchema = z.object({
  name: z.string(),
  type: z.string(),
  phase: z.string(),
  message: z.string().default(""),
  templateName: text,
  templateRef: z.object({ template: z.string() }).optional(),
  memoizationStatus: z.object({ hit: z.boolean() }).optional(),
  startedAt: z.string().nullish(),
  finishedAt: z.string().nullish(),
  outputs: z
    .object({
      result: text,
      exitCode: text,
      parameters: z.array(z.object({ value: text })).optional(),
      artifacts: z.array(z.object({ deleted: z.boolean().optional() })).optional(),
    })
    .optional(),
});
const nodesSchema = z.record(z.string(), nodeSchema);

const statusSchema = z.object({
  phase: z.string().default(""),
  message: z.string().default(""),
  finishedAt: z.string().nullish(),
  conditions: z.array(z.object({ type: z.string(), status: z.string(), message: z.string().default("") })).optional(),
  nodes: nodesSchema.optional(),
  compressedNodes: text,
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
  .object({ name: z.string(), withItems: anyList, withSequence: z.object({ count }).optional(), withParam: text })
  .transform(({ name, withItems, withSequence, withParam }) => ({
    name,
    items: withItems?.length ?? withSequence?.count ?? withParam?.match(/"[^"]*"/g)?.length,
  }));

const templateSchema = z.object({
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
export type NodeView = z.infer<typeof nodeSchema>;

export interface RunView {
  readonly object: ApiObject;
  readonly phase: string;
  readonly message: string;
  readonly finishedAt: string | undefined;
  readonly cleanedUp: { readonly status: string; readonly message: string } | undefined;
  /** Why the controller has taken back steps that a retry had kept. */
  readonly repeats: string | undefined;
  readonly holdings: readonly [lock: string, holder: string][];
  /** By name. */
  readonly nodes: ReadonlyMap<string, NodeView>;
}

export function viewOf(object: ApiObject): RunView {
  const status = statusSchema.parse(object.status ?? {});
  const { phase, message, finishedAt, conditions, nodes, compressedNodes } = status;
  const { mutex, semaphore } = status.synchronization ?? {};
  const byId = compressedNodes
    ? nodesSchema.parse(JSON.parse(gunzipSync(Buffer.from(compressedNodes, "base64")).toString()))
    : (nodes ?? {});
  return {
    object,
    phase,
    message,
    finishedAt: finishedAt ?? undefined,
    cleanedUp: conditions?.find(({ type }) => type === "CleanedUp"),
    repeats: conditions?.find(({ type }) => type === "StepsRepeated")?.message,
    holdings: [
      ...(mutex?.holding ?? []).map((entry): [string, string] => [entry.mutex, entry.holder]),
      ...(semaphore?.holding ?? []).flatMap((entry) =>
        entry.holders.map((who): [string, string] => [entry.semaphore, who]),
      ),
    ],
    nodes: new Map(Object.values(byId).map((node) => [node.name, node])),
  };
}

export function isFinal(state: { readonly phase: string } | undefined): boolean {
  return state !== undefined && !["", "Pending", "Running"].includes(state.phase);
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

export function runUidOf(child: ApiObject): string {
  return child.metadata.labels?.["wakeless.dev/run-uid"] ?? "";
}

export function nodeNameOf(pod: ApiObject): string {
  return pod.metadata.annotations?.["workflows.argoproj.io/node-name"] ?? "";
}
