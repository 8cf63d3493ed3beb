// The little that an audit keeps of an object, so that whole objects are held only a page at a time.
import * as z from "zod";
import type { Holdings } from "../../../../model/audit.ts";
import { LABEL } from "../../../../model/keys.ts";
import { timeOf } from "../../../../model/time.ts";
import { holdingsOf, NOTHING } from "../holdings.ts";
import { CLAIM, type Kind, NAMESPACE, POD } from "./kinds.ts";
import { type OwnerLink, ownerLinkOf, ownershipSchema } from "./owner-link.ts";
import { type PodFacts, quantitiesSchema, readPod } from "./pod-facts.ts";
import { readRun, type RunFacts } from "./run-facts.ts";

export interface Subject {
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly instanceId: string | undefined;
  readonly createdAt: number;
  /** `dueAt` is the end of a pod's grace period. */
  readonly deletion: { readonly beganAt: number; readonly dueAt: number } | undefined;
  readonly finalizers: readonly string[];
  /** `"foreign"` if it belongs to something that an audit does not understand. */
  readonly owner: OwnerLink | "foreign" | undefined;
  readonly holds: Holdings;
  readonly pod?: PodFacts;
  readonly run?: RunFacts | undefined;
  /** Of a namespace: the finalizers that it says it is waiting for. */
  readonly awaited?: readonly string[];
}

const objectSchema = z.object({
  metadata: ownershipSchema.extend({
    name: z.string(),
    namespace: z.string().default(""),
    uid: z.string(),
    resourceVersion: z.string(),
    creationTimestamp: z.iso.datetime({ offset: true }),
    deletionTimestamp: z.string().nullish(),
    deletionGracePeriodSeconds: z.number().nullish(),
  }),
});

const claimSchema = z.object({
  spec: z.object({ resources: z.object({ requests: quantitiesSchema }).optional() }).optional(),
  status: z.object({ capacity: quantitiesSchema }).optional(),
});

const namespaceSchema = z.object({
  status: z
    .object({
      conditions: z
        .array(z.object({ type: z.string(), status: z.string(), message: z.string().default("") }))
        .nullish(),
    })
    .optional(),
});

/** Throws if the object is not of that kind's shape. */
export function readSubject(kind: Kind, object: unknown): Subject {
  const { metadata } = objectSchema.parse(object);
  const { name, namespace, uid, resourceVersion, finalizers, labels } = metadata;
  const dueAt = timeOf(metadata.deletionTimestamp);
  const graceMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  return {
    kind,
    namespace,
    name,
    uid,
    resourceVersion,
    instanceId: labels[LABEL.instanceId],
    createdAt: Date.parse(metadata.creationTimestamp),
    deletion: dueAt === undefined ? undefined : { beganAt: dueAt - graceMs, dueAt },
    finalizers,
    owner: ownerLinkOf(kind, metadata),
    holds: NOTHING,
    ...factsOf(kind, object, metadata),
  };
}

function factsOf(kind: Kind, object: unknown, metadata: z.infer<typeof objectSchema>["metadata"]): Partial<Subject> {
  if (kind === POD) return readPod(object, metadata);
  if (kind === CLAIM) {
    const { spec, status } = claimSchema.parse(object);
    return { holds: holdingsOf(status?.capacity ?? spec?.resources?.requests) };
  }
  if (kind !== NAMESPACE) return { run: readRun(kind, object, metadata) };
  const conditions = namespaceSchema.parse(object).status?.conditions ?? [];
  const remaining = conditions.find(({ type, status }) => type === "NamespaceFinalizersRemaining" && status === "True");
  const counts = remaining?.message.matchAll(/(\S+) in \d+ resource/g) ?? [];
  return { awaited: Array.from(counts, ([, finalizer = ""]) => finalizer) };
}
