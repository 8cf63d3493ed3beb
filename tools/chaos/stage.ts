// The namespace that the runs share, and a way to read it that outlasts a crash of the API server.
import { z } from "zod";
import { ApiError, type ApiObject, type DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { waitFor } from "../testcluster/wait.ts";
import type { Entry, World } from "./world.ts";

const OUTAGE_TIMEOUT_MS = 180_000;
/** The refusals that say that an earlier try got through, or that there is nothing to change. */
const SETTLED_STATUSES = [404, 409];

export interface Stage {
  readonly api: DirectApi;
  readonly namespace: string;
  readonly world: World;
}

const metadataSchema = z.object({
  name: z.string(),
  uid: z.string(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).default([]),
  annotations: z.record(z.string(), z.string()).default({}),
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});

const childSchema = z.object({
  metadata: metadataSchema,
  status: z.object({ phase: z.string().optional() }).prefault({}),
});

const runSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    podGC: z.object({ strategy: z.string() }).optional(),
    volumeClaimGC: z.object({ strategy: z.string() }).optional(),
  }),
  status: z
    .object({
      phase: z.string().default("New"),
      message: z.string().default(""),
      conditions: z
        .array(z.object({ type: z.string(), status: z.string(), message: z.string().optional() }))
        .default([]),
      nodes: z.record(z.string(), z.object({ name: z.string(), type: z.string(), phase: z.string() })).default({}),
    })
    .prefault({}),
});

export type Child = z.infer<typeof childSchema>;
export type Run = z.infer<typeof runSchema>;

export interface Snapshot {
  readonly runs: readonly Run[];
  readonly pods: readonly Child[];
  readonly claims: readonly Child[];
  readonly budgets: readonly Child[];
  /** Heads and pages. */
  readonly records: readonly Child[];
  /** By the name of the run. */
  readonly outside: ReadonlyMap<string, Outside>;
}

export interface Outside {
  readonly things: readonly string[];
  readonly log: readonly Entry[];
}

export function cleanedUpOf(run: Run | undefined): { status: string; message?: string | undefined } | undefined {
  return run?.status.conditions.find(({ type }) => type === "CleanedUp");
}

/** Repeats a call until the API server has answered it. */
export function persist<T>(call: () => Promise<T>): Promise<T> {
  let failure: unknown;
  const attempt = (): Promise<T | undefined> => call().catch((error: unknown) => void (failure = error));
  return waitFor("the API server", attempt, {
    timeoutMs: OUTAGE_TIMEOUT_MS,
    intervalMs: 500,
    explain: () => String(failure),
  });
}

/** The same for a write, of which a try with no answer may have landed. */
export async function persistWrite(write: () => Promise<unknown>): Promise<void> {
  await persist(async () => {
    await write().catch((error: unknown) => {
      if (!(error instanceof ApiError && SETTLED_STATUSES.includes(error.status))) throw error;
    });
    return true;
  });
}

async function list<T>({ api, namespace }: Stage, resource: string, schema: z.ZodType<T>, query = ""): Promise<T[]> {
  return z.array(schema).parse(await persist(() => api.list(pathOf(namespace, resource) + query)));
}

export async function find({ api, namespace }: Stage, resource: string, name: string): Promise<ApiObject | undefined> {
  return (await persist(async () => ({ object: await api.find(pathOf(namespace, resource, name)) }))).object;
}

export async function findRun(stage: Stage, name: string): Promise<Run | undefined> {
  return runSchema.optional().parse(await find(stage, "workflows", name));
}

export function listPodsOf(stage: Stage, run: string): Promise<Child[]> {
  return list(stage, "pods", childSchema, `?labelSelector=workflows.argoproj.io/workflow=${run}`);
}

/** Everything in the namespace, however it is labelled. */
export async function takeSnapshot(stage: Stage): Promise<Snapshot> {
  const { world } = stage;
  return {
    runs: await list(stage, "workflows", runSchema),
    pods: await list(stage, "pods", childSchema),
    claims: await list(stage, "persistentvolumeclaims", childSchema),
    budgets: await list(stage, "poddisruptionbudgets", childSchema),
    records: [...(await list(stage, "runrecords", childSchema)), ...(await list(stage, "runrecordpages", childSchema))],
    outside: new Map(world.runs().map((run) => [run, { things: world.thingsOf(run), log: world.logOf(run) }])),
  };
}
