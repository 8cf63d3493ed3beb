// The controller leaves what belongs to others alone, and deletes only what it means to.
import { CLAIM_PROTECTION } from "../cluster/api/admission.ts";
import { deleteOptionsSchema } from "../cluster/api/registry.ts";
import type { Call } from "../cluster/api/route.ts";
import { isExecutorPod } from "../cluster/kubelet/bucket.ts";
import { type ApiObject, describe, finalizersOf, isDeleting, withoutFinalizer } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import type { Journal } from "../journal.ts";
import type { Evidence } from "./evidence.ts";
import { isOurs, isScheduled, isTeardownPod, runUidOf } from "./run-view.ts";

/** Other parties in the simulation name their finalizers and annotations with this. */
export const FOREIGN_PREFIX = "example.com/";

export function watchEtiquette({ cluster, journal, runs }: Evidence): void {
  cluster.store.subscribe(({ type, object, previous, actor }) => {
    if (!isController(actor) || object.kind === "Event" || object.kind === "Lease") return;
    if (previous === undefined) {
      if (object.metadata.ownerReferences?.[0]?.uid === runUidOf(object)) return;
      if (isScheduled(object) || object.kind === "ConfigMap" || object.kind === "Debt") return;
      journal.violation("etiquette", `${describe(object)} was created without its run as owner`, {
        "pod of a deleted run":
          (isExecutorPod(object) || isTeardownPod(object)) && runs.get(runUidOf(object))?.deletedBy !== undefined,
      });
      return;
    }
    // A delete request that names Background withdraws an Orphan or Foreground deletion, which this notices too.
    const [before, after] = [othersPartOf(previous, false), othersPartOf(object, type === "DELETED")];
    if (before === after) return;
    journal.violation("etiquette", `${describe(object)} had ${before} and was left ${after}`, {
      "protection of a deleted claim lifted":
        isDeleting(previous) && othersPartOf(withoutFinalizer(previous, CLAIM_PROTECTION), false) === after,
    });
  });
}

function othersPartOf(object: ApiObject, isGone: boolean): string {
  const finalizers = isGone ? [] : finalizersOf(object).filter((name) => !isOurs(name));
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith(FOREIGN_PREFIX),
  );
  // A schedule may replace its own runs.
  const shutdown: unknown =
    object.spec instanceof Object && !isScheduled(object) ? Reflect.get(object.spec, "shutdown") : undefined;
  return JSON.stringify({ finalizers, annotations, shutdown });
}

export function checkRequest(journal: Journal, { verb, kind, name, body }: Call): void {
  if (kind === undefined) journal.violation("etiquette", `a request to ${verb} names an unknown resource`);
  if (verb !== "delete") return;
  const { propagationPolicy, preconditions } = deleteOptionsSchema.parse(JSON.parse(body ?? "{}"));
  if (propagationPolicy === undefined || preconditions?.uid === undefined) {
    journal.violation("etiquette", `the delete of ${kind} ${name} lacks a propagation policy or a UID`);
  }
}
