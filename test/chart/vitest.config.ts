// Apart from the other tests: it needs Helm, which `npm test` does not, and cannot download it inside the test cluster.
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/chart/*.spec.ts"],
    globalSetup: ["test/support/build.ts"],
    testTimeout: 60_000,
    hookTimeout: 300_000,
  },
});
