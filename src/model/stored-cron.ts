// What is read of a stored CronWorkflow, and of the runs that it owns.
import * as z from "zod";
import { storedMetadataSchema } from "./children/child.ts";

const count = z.int().nonnegative().catch(0);

const referenceSchema = z.looseObject({ name: z.string(), uid: z.string().optional() });
const conditionSchema = z.looseObject({ type: z.string(), status: z.string(), message: z.string().optional() });

/** Whoever may edit the object can write anything here. What cannot be read counts as unset, and is replaced. */
const statusSchema = z.object({
  active: z.array(referenceSchema).catch([]),
  lastScheduledTime: z.string().optional().catch(undefined),
  succeeded: count,
  failed: count,
  phase: z.enum(["Active", "Stopped"]).optional().catch(undefined),
  conditions: z.array(conditionSchema).catch([]),
});

export const storedCronSchema = z.looseObject({
  metadata: storedMetadataSchema,
  /** As the user wrote it. */
  spec: z.unknown().optional(),
  status: statusSchema.catch(() => statusSchema.parse({})),
});

export type StoredCron = z.infer<typeof storedCronSchema>;
export type CronStatus = StoredCron["status"];
export type RunReference = z.infer<typeof referenceSchema>;

/** An active entry with no UID is a claim: its time is taken, and its run may or may not have been created. */
export function isClaim({ uid }: RunReference): boolean {
  return uid === undefined;
}

export interface CronRun {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  /** Unset until it has ended. Error counts as failed. */
  readonly outcome: "succeeded" | "failed" | undefined;
  readonly finishedAt: number;
  readonly isGated: boolean;
  /** `gone` keeps its last state known until that has been counted. */
  readonly presence: "present" | "deleting" | "gone";
}
