// The widest loop that is taken, run to its end by two controllers in turn.
import { z } from "zod";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import type { Samples } from "../../samples.ts";
import { fanOut } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, type Arrivals, collect, settle, stepEndsIn, watchArrivals } from "../site.ts";

const WIDEST_LOOP = z.coerce.number().int().positive().default(100_000).parse(process.env.BENCH_WIDEST_LOOP);
/** Late, so that most of the pods exist. */
const SHARE_BEFORE_TAKEOVER = 0.9;

const leaseSchema = z.object({ spec: z.object({ holderIdentity: z.string().default(""), renewTime: z.string() }) });

export async function widestLoop(samples: Samples): Promise<void> {
  const namespace = await createNamespace(api, "widest");
  const takeLeases = await collect(
    { namespace: "default", resource: "leases" },
    (lease) => leaseSchema.parse(lease).spec,
  );
  const watchEnds = (): Promise<Arrivals> => watchArrivals({ ...stepEndsIn(namespace), isDone: () => true });

  const { run } = await withController(async (controller) => {
    const late = await watchEnds();
    const time = workflows({ count: 1, namespace }, fanOut(WIDEST_LOOP), WIDEST_LOOP);
    await Promise.race([late.reach(WIDEST_LOOP * SHARE_BEFORE_TAKEOVER), time]).finally(late.close);
    samples.add("peak", controller.peakMb);
    return { run: time };
  });
  // What the first controller started must not pass for the work of the second.
  await settle();
  const ends = await watchEnds();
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
