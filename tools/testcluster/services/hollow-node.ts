// Stands in for scheduler and kubelet: each ungated pod succeeds at once, so a benchmark measures the controller alone.
import { globalAgent } from "node:https";
import { z } from "zod";
import { pathOf } from "../direct-api.ts";
import { insist, watch } from "./client.ts";

// With no limit, a burst of pods would have the API server spend its time on TLS handshakes.
globalAgent.maxSockets = 32;

const containersSchema = z.array(z.object({ name: z.string(), image: z.string() })).default([]);

const startablePodSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string(), deletionTimestamp: z.never().optional() }),
  spec: z.object({
    schedulingGates: z.tuple([]).optional(),
    initContainers: containersSchema,
    containers: containersSchema,
  }),
});

function succeeded(containers: z.infer<typeof containersSchema>, now: string): object[] {
  return containers.map((container) => ({
    ...container,
    imageID: "",
    ready: false,
    restartCount: 0,
    state: { terminated: { exitCode: 0, reason: "Completed", startedAt: now, finishedAt: now } },
  }));
}

await watch("/api/v1/pods?fieldSelector=status.phase%3DPending", startablePodSchema, ({ metadata, spec }) => {
  const now = new Date().toISOString().replace(/\.\d+/, "");
  return insist("PATCH", `${pathOf(metadata.namespace, "pods", metadata.name)}/status`, {
    status: {
      phase: "Succeeded",
      startTime: now,
      initContainerStatuses: succeeded(spec.initContainers, now),
      containerStatuses: succeeded(spec.containers, now),
    },
  });
});
