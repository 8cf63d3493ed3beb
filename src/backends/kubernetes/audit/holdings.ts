import type { Holdings } from "../../../model/audit.ts";
import { parseQuantity } from "../../../model/manifest/quantity.ts";

export type Quantities = Readonly<Record<string, string | number>>;

/** Whole devices and slices of them. Vendors' `gpu-mem` and the like count something else. */
const GPU = /\/gpu(\.shared)?$|^nvidia\.com\/mig-|^gpu\.intel\.com\/(i915|xe)$/;

export const NOTHING: Holdings = { cpuMillicores: 0, memoryBytes: 0, gpus: 0, storageBytes: 0 };

export function holdingsOf(quantities: Quantities = {}): Holdings {
  const amount = (name: string): number => parseQuantity(quantities[name]) ?? 0;
  return {
    cpuMillicores: Math.round(amount("cpu") * 1000),
    memoryBytes: Math.round(amount("memory")),
    gpus: Object.keys(quantities).reduce((count, name) => count + (GPU.test(name) ? amount(name) : 0), 0),
    storageBytes: Math.round(amount("storage") + amount("ephemeral-storage")),
  };
}

export function sumOf(all: readonly Holdings[]): Holdings {
  return combine(all, (a, b) => a + b);
}

export function peakOf(all: readonly Holdings[]): Holdings {
  return combine(all, Math.max);
}

function combine(all: readonly Holdings[], join: (a: number, b: number) => number): Holdings {
  return all.reduce(
    (a, b) => ({
      cpuMillicores: join(a.cpuMillicores, b.cpuMillicores),
      memoryBytes: join(a.memoryBytes, b.memoryBytes),
      gpus: join(a.gpus, b.gpus),
      storageBytes: join(a.storageBytes, b.storageBytes),
    }),
    NOTHING,
  );
}
