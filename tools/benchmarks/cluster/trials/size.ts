// What a huge run costs the controller, and what it costs the small runs beside it.
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../../../testcluster/direct-api.ts";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import type { Samples } from "../../samples.ts";
import { fanOut, layeredDag, oneStep } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api } from "../site.ts";

const SMALL = 1000;
const HUGE = 10_000;
const BYSTANDER_PAUSE_MS = 3000;

export function hugeFanOut(samples: Samples): Promise<void> {
  return grow(samples, fanOut);
}

export function hugeDag(samples: Samples): Promise<void> {
  return grow(samples, layeredDag);
}

function grow(samples: Samples, specOf: (size: number) => object): Promise<void> {
  return withController(async (controller) => {
    // Compiling would otherwise be charged to the small run, and flatter the ratio.
    await workflows({ count: 1 }, specOf(SMALL), SMALL);
    const beforeSmall = controller.cpuMs;
    await workflows({ count: 1 }, specOf(SMALL), SMALL);
    samples.add("small cpu", controller.cpuMs - beforeSmall);

    const namespace = await createNamespace(api, "huge");
    const beforeHuge = controller.cpuMs;
    const huge = workflows({ count: 1, namespace }, specOf(HUGE), HUGE);
    await Promise.all([huge, runBystanders(samples, huge)]);
    samples.add("huge cpu", controller.cpuMs - beforeHuge);
    samples.add("huge time", await huge);
    samples.add("peak", controller.peakMb);
    samples.add("stored", (await api.text("GET", pathOf(namespace, "workflows"))).length);
  });
}

async function runBystanders(samples: Samples, huge: Promise<unknown>): Promise<void> {
  const namespace = await createNamespace(api, "small");
  const ended = huge.then(() => true);
  do samples.add("bystander", await workflows({ count: 1, namespace }, oneStep(), 1));
  while (!(await Promise.race([ended, sleep(BYSTANDER_PAUSE_MS, false)])));
}
