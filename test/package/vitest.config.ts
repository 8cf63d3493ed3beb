// Apart from the other tests: these try what ./run has installed, and never a build of the checkout.
import { defineConfig } from "vitest/config";

export default defineConfig({ test: { include: ["test/package/*.spec.ts"], testTimeout: 120_000 } });
