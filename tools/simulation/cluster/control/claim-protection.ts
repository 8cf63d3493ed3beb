import { CLAIM_PROTECTION } from "../api/admission.ts";
import { type ClusterContext, sweepAfter } from "../context.ts";
import { claimNamesOf, isDeleting, withoutFinalizer } from "../objects.ts";

/** Lets a deleted claim go once no scheduled pod names it. A finished pod holds it like any other. */
export function startClaimProtection(context: ClusterContext): void {
  const { store, registry } = context;
  sweepAfter(
    context,
    ({ type, object }) => (object.kind === "Pod" ? type === "DELETED" : isDeleting(object)),
    () => {
      for (const claim of store.list("PersistentVolumeClaim").filter(isDeleting)) {
        const inUse = store
          .pods(claim.metadata.namespace)
          .some((pod) => pod.spec.nodeName !== undefined && claimNamesOf(pod).includes(claim.metadata.name));
        if (!inUse) registry.update(claim, withoutFinalizer(claim, CLAIM_PROTECTION), "claims");
      }
    },
  );
}
