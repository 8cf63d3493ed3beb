import type { PodManifest } from "../../engine/children/manifests.ts";
import { type WrapOptions, wrapPod } from "../capture/wrap.ts";
import { equipErrand } from "../errands/equip.ts";

/** Adds what a pod's annotations ask for. A plain step comes back as it is. */
export async function equipPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  return wrapPod(equipErrand(pod), options);
}
