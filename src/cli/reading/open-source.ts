import { findHome } from "../../backends/local/home.ts";
import { recover } from "../../backends/local/housekeeping.ts";
import { messageOf } from "../../util/errors.ts";
import type { RunReader } from "../../views/run-reader.ts";
import { localCommand } from "../local/runs.ts";
import { meansCluster, type ReadingOptions } from "../options.ts";
import { printRemark } from "../terminal/remarks.ts";

/** The runs that these flags mean. It needs no closing. Only a missing kubeconfig fails here: nothing is asked yet. */
export async function openReader(options: ReadingOptions): Promise<RunReader> {
  if (options.allNamespaces || meansCluster(options)) {
    const [{ connect }, { sourceOn }] = await Promise.all([import("../kube/connect.ts"), import("../kube/source.ts")]);
    return sourceOn(await connect(options), options);
  }
  const { LocalReader } = await import("../../backends/local/reader/local-reader.ts");
  const troubled = new Set<string>();
  return new LocalReader({
    home: findHome(),
    command: localCommand,
    async tend(entry) {
      if (troubled.has(entry.id)) return;
      await recover(entry, printRemark).catch((error: unknown) => {
        troubled.add(entry.id);
        printRemark({ severity: "warning", message: `could not clean up after run ${entry.id}: ${messageOf(error)}` });
      });
    },
  });
}
