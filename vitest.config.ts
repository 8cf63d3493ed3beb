import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const globalSetup = ["test/support/build.ts"];
const onCluster = {
  globalSetup: [...globalSetup, "test/support/cluster/setup.ts"],
  testTimeout: 180_000,
  hookTimeout: 180_000,
};

export default defineConfig({
  // Shell scripts are imported as text, as in the build.
  plugins: [
    {
      name: "shell-scripts-as-text",
      transform: (source, id) => (id.endsWith(".sh") ? `export default ${JSON.stringify(source)};` : undefined),
    },
  ],
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: "local",
          include: ["test/**/*.test.ts"],
          exclude: ["test/cluster/**", "test/browser/**"],
          globalSetup,
          testTimeout: 60_000,
          // By default one core is left idle, and many of these wait for a process.
          maxWorkers: availableParallelism() + 1,
        },
      },
      {
        extends: true,
        // They drive Chromium, which must be installed.
        test: {
          name: "browser",
          include: ["test/browser/**/*.test.ts"],
          globalSetup,
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: {
          ...onCluster,
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          exclude: ["test/cluster/exclusive/**"],
          // These tests mostly wait for the kubelet.
          maxWorkers: 4,
          maxConcurrency: 4,
          sequence: { groupOrder: 1 },
        },
      },
      {
        extends: true,
        test: {
          ...onCluster,
          // These disturb the whole node, so they run one at a time, after the others.
          name: "cluster-exclusive",
          include: ["test/cluster/exclusive/**/*.test.ts"],
          maxWorkers: 1,
          sequence: { groupOrder: 2 },
        },
      },
      {
        extends: true,
        // They need a build of the last release.
        test: { ...onCluster, name: "upgrade", include: ["test/upgrade/*.spec.ts"], testTimeout: 300_000 },
      },
    ],
  },
});
