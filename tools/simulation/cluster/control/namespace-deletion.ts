import { type ClusterContext, sweepAfter } from "../context.ts";
import { isDeleting } from "../objects.ts";

const ACTOR = "namespaces";

/** Empties a deleted namespace and then removes it. Nothing else is touched until every pod has gone. */
export function startNamespaceDeletion(context: ClusterContext): void {
  const { store, registry } = context;
  sweepAfter(
    context,
    ({ type, object }) => (object.kind === "Namespace" ? isDeleting(object) : type === "DELETED"),
    () => {
      for (const namespace of store.list("Namespace").filter(isDeleting)) {
        const pods = store.pods(namespace.metadata.name);
        const doomed = pods.length > 0 ? pods : store.all(namespace.metadata.name);
        if (doomed.length === 0) store.remove(namespace, ACTOR);
        for (const object of doomed) registry.delete(object, { propagationPolicy: "Background" }, ACTOR);
      }
    },
  );
}
