// Which run, task or Job an object belongs to.
import * as z from "zod";
import { LABEL } from "../../../../model/keys.ts";
import { RUN_KIND_LABEL } from "../../korifi/task-pod.ts";
import { engineFinalizers } from "../finalizers.ts";
import { FLYTE_WORKFLOW, JOB, type Kind, POD, RECORD_KINDS, RUN_KINDS, TASK_WORKLOAD, WORKFLOW } from "./kinds.ts";

export interface OwnerLink {
  readonly kind: Kind;
  readonly name: string;
  /** Unset where a label gives only the name, so that any namesake counts. */
  readonly uid: string | undefined;
  /** A `hint` is too generic to accuse an object by. It only ever protects one. */
  readonly by: "reference" | "label" | "hint";
}

const referenceSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
});

export const ownershipSchema = z.object({
  labels: z.record(z.string(), z.string()).default({}),
  finalizers: z.array(z.string()).default([]),
  ownerReferences: z.array(referenceSchema).default([]),
});

type Ownership = z.infer<typeof ownershipSchema>;

export function ownerLinkOf(subjectKind: Kind, metadata: Ownership): OwnerLink | "foreign" | undefined {
  const [reference, ...others] = metadata.ownerReferences;
  const isLabelled = subjectKind === POD || RECORD_KINDS.includes(subjectKind);
  if (!reference) return (isLabelled ? linkByLabel(metadata) : undefined) ?? flyteHint(metadata);
  const { apiVersion, name, uid } = reference;
  // Flyte writes its kind in lower case too.
  const kind = RUN_KINDS.find(
    (each) => apiVersion.startsWith(`${each.group}/`) && each.name.toLowerCase() === reference.kind.toLowerCase(),
  );
  // A second owner means that someone else wants it kept.
  return kind && others.length === 0 ? { kind, name, uid, by: "reference" } : "foreign";
}

/** Orphaning strips the reference, and leaves the labels. */
function linkByLabel({ labels }: Ownership): OwnerLink | undefined {
  const job = labels["batch.kubernetes.io/job-name"] ?? labels["job-name"];
  const jobUid = labels["batch.kubernetes.io/controller-uid"] ?? labels["controller-uid"];
  if (job && jobUid) return { kind: JOB, name: job, uid: jobUid, by: "label" };
  const name = labels[LABEL.workflow];
  const kind = labels[RUN_KIND_LABEL] === TASK_WORKLOAD.name ? TASK_WORKLOAD : WORKFLOW;
  return name ? { kind, name, uid: labels[LABEL.runUid], by: "label" } : undefined;
}

/** A Flyte plugin may leave the reference out. */
function flyteHint({ labels, finalizers }: Ownership): OwnerLink | undefined {
  const name = labels["execution-id"];
  if (!name || !engineFinalizers(finalizers).some(({ engine }) => engine === "Flyte")) return undefined;
  return { kind: FLYTE_WORKFLOW, name, uid: undefined, by: "hint" };
}
