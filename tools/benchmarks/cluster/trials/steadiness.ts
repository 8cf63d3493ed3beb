// The controller's memory as thousands of runs pass through it.
import { pathOf } from "../../../testcluster/direct-api.ts";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import { waitFor } from "../../../testcluster/wait.ts";
import type { Samples } from "../../samples.ts";
import { oneStep } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, settle } from "../site.ts";

const RUNS = 5000;
const AT_ONCE = 100;
/** Until then V8 is still compiling, and growing its space for young objects. */
const WARM_UP_RUNS = 2000;

export function runsThatGo(samples: Samples): Promise<void> {
  return withController(async (controller) => {
    const namespace = await createNamespace(api, "passing");
    const spec = { ...oneStep(), ttlStrategy: { secondsAfterCompletion: 0 } };
    for (const [moment, runs] of Object.entries({ before: WARM_UP_RUNS, after: RUNS })) {
      controller.forgetPeak();
      for (let done = 0; done < runs; done += AT_ONCE) await workflows({ count: AT_ONCE, namespace }, spec, 1);
      await waitFor("the runs to go", async () => (await api.list(pathOf(namespace, "workflows"))).length === 0);
      await settle();
      samples.add(`peak ${moment}`, controller.peakMb);
      samples.add(`heap ${moment}`, await controller.liveHeapMb());
    }
  });
}

export async function runsThatStay(samples: Samples): Promise<void> {
  await withController(async (controller) => {
    const empty = controller.residentMb;
    for (let done = 0; done < RUNS; done += AT_ONCE) await workflows({ count: AT_ONCE }, oneStep(), 1);
    await settle();
    samples.add("empty", empty);
    samples.add("having run them", controller.residentMb - empty);
  });
  await withController(async (controller) => {
    await settle();
    samples.add("having found them", controller.peakMb - samples.median("empty"));
  });
}
