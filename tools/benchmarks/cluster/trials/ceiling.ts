// The widest loop that a cluster can store: one that is wider is refused, and one that is as wide finishes.
import { z } from "zod";
import { pathOf } from "../../../testcluster/direct-api.ts";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import { waitFor } from "../../../testcluster/wait.ts";
import type { Samples } from "../../samples.ts";
import { fanOut } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, createAll } from "../site.ts";

const FAR_TOO_WIDE = 100_000;
/** The template and its group of steps. */
const NODES_AROUND_THE_LOOP = 2;

const endedSchema = z.object({ status: z.object({ phase: z.enum(["Error", "Failed"]) }).loose() });

export function widestLoop(samples: Samples): Promise<void> {
  return withController(async (controller) => {
    const width = (await limitNamedByRefusal(samples)) - NODES_AROUND_THE_LOOP;
    const namespace = await createNamespace(api, "widest");
    samples.add("time", await workflows({ count: 1, namespace }, fanOut(width), width));
    samples.add("width", width);
    samples.add("peak", controller.peakMb);
    samples.add("stored", (await api.text("GET", pathOf(namespace, "workflows"))).length);
  });
}

async function limitNamedByRefusal(samples: Samples): Promise<number> {
  const namespace = await createNamespace(api, "refused");
  const run = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name: "wide" } };
  const startedAt = performance.now();
  await createAll(namespace, "workflows", [{ ...run, spec: fanOut(FAR_TOO_WIDE) }]);
  const { status } = await waitFor("the refusal", async () => {
    const [stored] = await api.list(pathOf(namespace, "workflows"));
    return endedSchema.safeParse(stored).data;
  });
  samples.add("refusal", performance.now() - startedAt);
  samples.add("pods of the refused", (await api.list(pathOf(namespace, "pods"))).length);
  return z.coerce.number().parse(/its limit of (\d+) nodes/.exec(JSON.stringify(status))?.[1]);
}
