// What the record keeps about a run and its nodes that Argo's status has no field for. Every decision reads these, and
// none reads a message. Times are in milliseconds since the epoch.
import * as z from "zod";
import { artifactSchema } from "../manifest/schema/artifacts.ts";
import { flag, text } from "../manifest/schema/fields.ts";

const instant = z.number().optional();

export const storedArtifactSchema = z.looseObject({ ...artifactSchema.shape, name: z.string() });

export const verdictSchema = z.object({
  fault: z.enum(["User", "System", "Unknown"]),
  /** One word, mostly Kubernetes' own. */
  reason: z.string(),
  /** Trying again would give the same. */
  permanent: flag,
  /** Nothing of the attempt can have run, so that replacing it repeats nothing. */
  neverBegan: flag,
  /** The attempt was written off while its pod was alive, so the pod must be removed whatever `podGC` says. */
  cleanupOnFailure: flag,
  /** What the matching `podFailurePolicy` rule asks for. */
  rule: z.enum(["Count", "FailIndex", "FailJob", "Ignore"]).optional(),
});

/** An `obstacle` is in the words of the API server, the scheduler or the kubelet. */
const waitSchema = z.discriminatedUnion("for", [
  /** The run's turn, under the controller's `parallelism`. */
  z.object({ for: z.literal("admission") }),
  z.object({ for: z.literal("lock"), lock: z.string(), limit: z.number() }),
  z.object({ for: z.literal("backoff"), until: z.number() }),
  /** Work of the run that has no node. It has set the run's message, and it alone may clear that. */
  z.object({ for: z.literal("work"), work: z.string() }),
  z.object({ for: z.literal("creation"), obstacle: z.string() }),
  z.object({ for: z.literal("quota"), quota: z.string(), obstacle: z.string() }),
  z.object({ for: z.literal("scheduling"), obstacle: z.string() }),
  /** A scheduling gate that is not ours. */
  z.object({ for: z.literal("gate") }),
  /** Its grace period counts from `since`. */
  z.object({ for: z.literal("start"), reason: z.string(), obstacle: z.string(), since: z.number() }),
  /** Whatever its message says. */
  z.object({ for: z.literal("other") }),
]);

export const endReasonSchema = z.enum([
  /** An Error that arose in this node, and not in its work or in a node beneath it. */
  "OwnError",
  "ChildFailed",
  /** The exit of the `main` container is the evidence. */
  "MainExited",
  "NoRetriesLeft",
  "NoReplacementsLeft",
  "MaxDuration",
  /** The task's own time limit. */
  "Timeout",
  /** The run was stopped or terminated. */
  "Shutdown",
  /** The run was deleted. */
  "Deleted",
  /** The process of a local run has died. */
  "Interrupted",
  /** A daemon is no longer needed, which makes its end a success. */
  "Dismissed",
  /** The run had no more use for the work, for any other reason. */
  "Cancelled",
  /** A client has ended this Suspend node. */
  "ByHand",
  /** It stands for a pod that succeeded in the run that `argo resubmit --memoized` made this one from. */
  "CarriedOver",
  /** It succeeded, but the run ended before anything had read its outputs. */
  "OutputsUnread",
]);

export type Verdict = Readonly<z.infer<typeof verdictSchema>>;
export type Wait = z.infer<typeof waitSchema>;
export type EndReason = z.infer<typeof endReasonSchema>;

export const parameterStateFields = {
  /** Set on an output that was written and cannot be passed on whole. It is for people, and completes "it ...". */
  whyWithheld: text,
  /** Where the data is in an input, so that a replay does not take that for the author's text. */
  dataSpans: z
    .array(z.tuple([z.number(), z.number()]).readonly())
    .readonly()
    .optional(),
  hasStandIn: flag,
};

/** All of these are about one attempt, so a node that a retry reopens loses them. */
export const nodeStateFields = {
  /** Unset while nothing holds it up. */
  waiting: waitSchema.optional(),
  endReason: endReasonSchema.optional(),
  /** Of a task that the engine has judged to have failed. */
  verdict: verdictSchema.optional(),
  /** It only keeps the place of work that has not begun, because that needs a lock or a slot. */
  heldBack: flag,
  /** `argo resubmit --memoized` has left it for work that is to be done again. */
  placeholder: flag,

  /** No pod is recorded yet, so one may be created or adopted. */
  needsPod: flag,
  /** The only pod that it ever claims. An imported node may have a pod and not know which. */
  podUid: text,
  /** When its pod's deletion was asked for, which the pod itself tells only until it has stopped. */
  podDeletedAt: instant,
  /** The end of the log of a failed pod that has been deleted. */
  logTail: text,

  /** Names its entry in the ledger until that is closed, and is all that a backup has of it. */
  pluginCall: z.object({ plugin: z.string(), id: z.string(), config: z.unknown().optional() }).optional(),

  /** When a timed suspension ends. */
  resumesAt: instant,
  /** Why the last answer to a Suspend node was refused. */
  refusal: text,
  /** A client has resumed it, and the engine has yet to count that and go on from its answers. */
  newlyResumed: flag,

  /** A task's time limits, or a Retry node's `maxDuration`, where tags gave them. */
  limits: z.object({ timeoutAt: instant, pendingTimeoutAt: instant, startGracePeriodMs: instant }).optional(),
  /** Until then a server has asked to be left alone. */
  retryAfter: instant,
  /** On a failed attempt that gets a successor: when that is due. */
  retryAt: instant,

  /** On a group, for each loop in it whose items are not all counted in `progress` by their own nodes. */
  itemCounts: z.array(z.object({ loop: z.string(), counted: z.number(), all: z.number() })).optional(),
};

export const runStateFields = {
  waiting: waitSchema.optional(),
  endReason: endReasonSchema.optional(),
  /** Kept while the Job's other pods stop, so that nothing that happens meanwhile replaces it. */
  jobFailure: z.object({ reason: z.string(), message: z.string() }).optional(),
  /** The same for the message of a `successPolicy` that is met. */
  jobSuccess: text,
  /** When a Job's deadline began to count, if that was not at its start. */
  jobActiveSince: z.union([z.number(), z.literal("suspended")]).optional(),
};
