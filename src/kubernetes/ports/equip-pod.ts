import type { PodManifest } from "../../engine/children/manifests.ts";
import { type WrapOptions, wrapPod } from "../capture/wrap.ts";
import { equipErrand } from "./equip-errand.ts";
import { orderPod } from "../order/order-pod.ts";
import { transferPod } from "../transfers/transfer-pod.ts";

/** Adds what a pod's annotations ask for. A plain step comes back as it is. */
export async function equipPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  // The wrapper goes on last, since it must outlast all tries of a container set's member.
  return wrapPod(transferPod(await orderPod(equipErrand(pod), options)), options);
}
