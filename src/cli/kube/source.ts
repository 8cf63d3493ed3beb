import { ClusterReader } from "../../backends/kubernetes/reader/cluster-reader.ts";
import { messageOf } from "../../util/errors.ts";
import type { ReadingOptions } from "../options.ts";
import { printRemark } from "../terminal/remarks.ts";
import { type Cluster, placeFlags, withAdvice } from "./connect.ts";

export function sourceOn(cluster: Cluster, options: ReadingOptions): ClusterReader {
  const namespace = options.allNamespaces ? undefined : cluster.namespace;
  return new ClusterReader({
    client: cluster.client,
    description: `${namespace === undefined ? "every namespace" : `namespace ${namespace}`} of context ${cluster.context}`,
    namespace,
    instanceId: options.instanceId,
    flagsFor: (each) => placeFlags(options, each),
    advise: (error) => withAdvice(error, cluster),
    onTrouble: (error) =>
      printRemark({ severity: "warning", message: `lost sight of the cluster, still trying: ${messageOf(error)}` }),
  });
}
