// Errands and plugins for a local run. The code for errands is loaded only by a run that has one.
import type { Equipment, LocalPlugins } from "../../backends/local/owned-run.ts";
import type { RunSetup } from "../../backends/local/store/setup.ts";

export function equip(cluster: RunSetup["cluster"], plugins: LocalPlugins | undefined): Equipment {
  return {
    plugins,
    async performErrand(pod, context) {
      const { errandPerformer } = await import("../../executor/tasks/local.ts");
      if (!cluster) return errandPerformer()(pod, context);
      const { withConnection } = await import("./cluster.ts");
      return withConnection(cluster, (connect) => errandPerformer(connect)(pod, context));
    },
  };
}
