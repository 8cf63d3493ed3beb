// The widest loop that is taken, run to its end by two controllers in turn.
import { z } from "zod";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import type { Samples } from "../../samples.ts";
import { fanOut } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, collect, settle, stepEndsIn, watchArrivals } from "../site.ts";

const WIDEST_LOOP = z.coerce.number().int().positive().default(100_000).parse(process.env.BENCH_WIDEST_LOOP);
/** Late, so that most of the pods exist, and early enough for steps to be left although the status lags. */
const SHARE_BEFORE_TAKEOVER = 0.9;

const progressSchema = z.object({ status: z.object({ progress: z.string() }) });
const leaseSchema = z.object({ spec: z.object({ holderIdentity: z.string().default(""), renewTime: z.string() }) });

export async function widestLoop(samples: Samples): Promise<void> {
  const namespace = await createNamespace(api, "widest");
  const takeLeases = await collect(
    { namespace: "default", resource: "leases" },
    (lease) => leaseSchema.parse(lease).spec,
  );
  const { run } = await withController(async (controller) => {
    const late = await watchArrivals({ namespace, resource: "workflows", isDone: isLate });
    const time = workflows({ count: 1, namespace }, fanOut(WIDEST_LOOP), WIDEST_LOOP);
    await Promise.race([late.reach(1), time]).finally(late.close);
    samples.add("peak", controller.peakMb);
    return { run: time };
  });
  // What the first controller started must not pass for the work of the second.
  await settle();
  const ends = await watchArrivals({ ...stepEndsIn(namespace), isDone: () => true });
  const firstEndAt = ends.reach(1).then(() => performance.now());
  await withController(async (controller) => {
    const ended = run.then(() => Promise.reject(new Error("no step was left for the second controller")));
    const progressAt = await Promise.race([firstEndAt, ended]).finally(ends.close);
    samples.add("takeover", progressAt - controller.startedAt);
    samples.add("time", await run);
    samples.add("peak", controller.peakMb);
  });

  samples.add("width", WIDEST_LOOP);
  const leases = await takeLeases();
  for (const [index, { holderIdentity, renewTime }] of leases.entries()) {
    const before = leases[index - 1];
    if (before?.holderIdentity === holderIdentity)
      samples.add("renewal", Date.parse(renewTime) - Date.parse(before.renewTime));
  }
}

function isLate(run: unknown): boolean {
  const done = Number.parseInt(progressSchema.safeParse(run).data?.status.progress ?? "0", 10);
  return done >= WIDEST_LOOP * SHARE_BEFORE_TAKEOVER;
}
