// What a kubelet's Events about a pod add to its status.
import * as z from "zod";

/** `Evicted` is about the pod. `Killing` is about one container, which was running when the kubelet stopped it. */
export type EventReason = "Evicted" | "Killing";

export const podEventSchema = z.object({
  reason: z.string(),
  message: z.string().default(""),
  involvedObject: z.object({ uid: z.string().optional(), fieldPath: z.string().optional() }),
  /** By the node's clock, as a container's end is. */
  firstTimestamp: z.string().nullish(),
});

export interface Testimony {
  readonly events: readonly z.infer<typeof podEventSchema>[];
  /** Why the Events could not be read, if so. */
  readonly gap?: string | undefined;
}
