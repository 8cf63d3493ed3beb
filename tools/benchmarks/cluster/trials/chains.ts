// What each step of a chain leaves in etcd, and whether a late step takes longer than an early one.
import { createNamespace } from "../../../testcluster/namespaces.ts";
import type { Samples } from "../../samples.ts";
import { chain } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, collect, settle, stepEndsIn } from "../site.ts";

const STORED_KINDS = ["workflows", "runrecords", "runrecordpages"];
const WARM_UP_LENGTH = 300;
const EARLY_STEP = 20;
/** One step's time is mostly chance, and would miss the writes that only some steps wait for. */
const STEPS_AVERAGED = 300;

export function growingChains(samples: Samples): Promise<void> {
  return withController(async () => {
    // Compiling would otherwise be charged to the early steps, and flatter the ratio.
    await workflows({ count: 1 }, chain(WARM_UP_LENGTH), WARM_UP_LENGTH);
    await runChain(samples, 100);
    const endTimes = await runChain(samples, 2000);
    const stepAfter = (index: number): number =>
      ((endTimes.at(index + STEPS_AVERAGED) ?? NaN) - (endTimes.at(index) ?? NaN)) / STEPS_AVERAGED;
    samples.add("early step", stepAfter(EARLY_STEP));
    samples.add("late step", stepAfter(-1 - STEPS_AVERAGED));
  });
}

/** Resolves to the times at which its steps ended. */
async function runChain(samples: Samples, length: number): Promise<number[]> {
  const namespace = await createNamespace(api, "chain");
  const takeEnds = await collect(stepEndsIn(namespace), () => performance.now());
  const meters = await Promise.all(
    STORED_KINDS.map(async (resource) => ({ resource, take: await collect({ namespace, resource }, sizeOf) })),
  );
  await workflows({ count: 1, namespace }, chain(length), length);
  await settle();
  let total = 0;
  for (const { resource, take } of meters) {
    const bytes = (await take()).reduce((sum, size) => sum + size, 0) / length;
    samples.add(`${resource} of ${length}`, bytes);
    total += bytes;
  }
  samples.add(`stored of ${length}`, total);
  return takeEnds();
}

/** A custom resource is stored as JSON, with its `managedFields`. */
function sizeOf(object: unknown): number {
  return Buffer.byteLength(JSON.stringify(object));
}
