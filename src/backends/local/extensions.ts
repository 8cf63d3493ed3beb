// Executor tasks and plugins for a local run. The code for executor tasks is loaded only by a run that has one.
import type { Extensions, LocalPlugins } from "./owned-run.ts";
import type { RunSetup } from "./store/setup.ts";

export function loadExtensions(cluster: RunSetup["cluster"], plugins: LocalPlugins | undefined): Extensions {
  return {
    plugins,
    async execute(pod, context) {
      const { localExecutor } = await import("../../executor/tasks/local.ts");
      if (!cluster) return localExecutor()(pod, context);
      const { withConnection } = await import("./cluster.ts");
      return withConnection(cluster, (connect) => localExecutor(connect)(pod, context));
    },
  };
}
