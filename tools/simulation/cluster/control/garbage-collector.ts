import { PROPAGATION_FINALIZER } from "../api/registry.ts";
import { type ClusterContext, sweepAfter } from "../context.ts";
import { type ApiObject, finalizersOf, isDeleting, withMetadata, withoutFinalizer } from "../objects.ts";

const ACTOR = "collector";

/** Deletes objects whose owners are gone, and carries out Foreground and Orphan deletion. */
export function startGarbageCollector(context: ClusterContext): void {
  const { store, registry } = context;
  const isWaiting = (owner: ApiObject, policy: keyof typeof PROPAGATION_FINALIZER): boolean =>
    isDeleting(owner) && finalizersOf(owner).includes(PROPAGATION_FINALIZER[policy]);

  const isGarbage = ({ metadata }: ApiObject): boolean => {
    if (!metadata.ownerReferences?.length) return false;
    const owners = store
      .all(metadata.namespace)
      .filter((owner) => metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid));
    return owners.every((owner) => isWaiting(owner, "Foreground"));
  };

  const orphanDependents = (owner: ApiObject): void => {
    for (const object of store.all(owner.metadata.namespace)) {
      const others = object.metadata.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid);
      if (others?.length === object.metadata.ownerReferences?.length) continue;
      registry.update(object, withMetadata(object, { ownerReferences: others?.length ? others : undefined }), ACTOR);
    }
    registry.update(owner, withoutFinalizer(owner, PROPAGATION_FINALIZER.Orphan), ACTOR);
  };

  const isBlocked = (owner: ApiObject): boolean =>
    store
      .all(owner.metadata.namespace)
      .flatMap(({ metadata }) => metadata.ownerReferences ?? [])
      .some(({ uid, blockOwnerDeletion }) => uid === owner.metadata.uid && blockOwnerDeletion === true);

  sweepAfter(
    context,
    ({ type, object }) => type === "DELETED" || isDeleting(object) || (type === "ADDED" && isGarbage(object)),
    () => {
      for (const listed of store.all()) {
        const object = store.latest(listed);
        if (object === undefined) continue;
        if (isWaiting(object, "Orphan")) orphanDependents(object);
        else if (isWaiting(object, "Foreground") && !isBlocked(object)) {
          registry.update(object, withoutFinalizer(object, PROPAGATION_FINALIZER.Foreground), ACTOR);
        } else if (!isDeleting(object) && isGarbage(object)) {
          registry.delete(object, { propagationPolicy: "Background" }, ACTOR);
        }
      }
    },
  );
}
