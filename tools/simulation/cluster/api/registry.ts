// The rules of creating, changing and deleting an object. Everyone in the cluster writes through these.
import { z } from "zod";
import { SECOND_MS, type VirtualTime } from "../../virtual-time.ts";
import {
  type ApiObject,
  finalizersOf,
  hasFinished,
  isCustom,
  isDeleting,
  isPod,
  isSameJson,
  type Metadata,
  withMetadata,
} from "../objects.ts";
import { admitChange, admitNew, invalid } from "./admission.ts";
import { ApiError } from "./errors.ts";
import type { Store } from "./store.ts";

export const deleteOptionsSchema = z.object({
  propagationPolicy: z.enum(["Background", "Foreground", "Orphan"]).optional(),
  gracePeriodSeconds: z.int().nonnegative().optional(),
  preconditions: z.object({ uid: z.string().optional(), resourceVersion: z.string().optional() }).optional(),
});

export type DeleteOptions = z.infer<typeof deleteOptionsSchema>;

export const PROPAGATION_FINALIZER = { Foreground: "foregroundDeletion", Orphan: "orphan" } as const;

export class Registry {
  /** The most unfinished pods that each namespace may hold. */
  readonly podQuotas = new Map<string, number>();
  readonly #store: Store;
  readonly #time: VirtualTime;
  #created = 0;

  constructor(store: Store, time: VirtualTime) {
    this.#store = store;
    this.#time = time;
  }

  create(manifest: ApiObject, actor: string): ApiObject {
    const serial = String(++this.#created);
    const { name, generateName, namespace } = manifest.metadata;
    if (name === "" && generateName === undefined) throw invalid(manifest, "metadata.name: Required value");
    const creationTimestamp = this.#time.timestamp();
    const generation = isCustom(manifest) ? 1 : undefined;
    const metadata = { name: name || `${generateName}${serial}`, uid: `uid-${serial}`, creationTimestamp, generation };
    if (namespace !== undefined) this.#checkNamespace(namespace);
    const object = admitNew(withMetadata(manifest, metadata), creationTimestamp);
    // Admission comes first, so repeating a create that did land can be answered with a full quota.
    if (isPod(object)) this.#checkQuota(object);
    if (this.#store.get(object.kind, namespace, metadata.name) !== undefined) {
      throw new ApiError("AlreadyExists", `${object.kind} "${metadata.name}" already exists`);
    }
    return this.#store.put(object, actor);
  }

  update(current: ApiObject, proposed: ApiObject, actor: string): ApiObject {
    const { uid, resourceVersion, creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds } = current.metadata;
    checkPreconditions(current, { resourceVersion: proposed.metadata.resourceVersion || undefined });
    if ((proposed.metadata.uid || uid) !== uid) throw invalid(current, "metadata.uid: field is immutable");
    const finalizers = finalizersOf(proposed);
    if (isDeleting(current) && finalizers.some((name) => !finalizersOf(current).includes(name))) {
      throw invalid(current, "metadata.finalizers: no new finalizers can be added if the object is being deleted");
    }
    const kept = { uid, resourceVersion, creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds };
    const generation = generationOf(current, isCustom(current) && !hasSameContent(current, proposed));
    const next = withMetadata(proposed, { ...kept, generation, managedFields: undefined });
    // Whatever was worked out from one of these stays good for as long as it is the same object.
    for (const field of ["spec", "status"]) if (isSameJson(current[field], next[field])) next[field] = current[field];
    return this.#write(current, admitChange(current, next), actor);
  }

  /** Returns the object's last state, whether it has gone or only been marked. */
  delete(current: ApiObject, options: DeleteOptions, actor: string): ApiObject {
    checkPreconditions(current, options.preconditions ?? {});
    const mark = this.#deletionMark(current, options);
    if (mark === undefined) return current;
    const generation = generationOf(current, !isDeleting(current));
    const next = withMetadata(current, { ...mark, generation, finalizers: finalizersOnDelete(current, options) });
    if (current.kind === "Namespace") return this.#store.put({ ...next, status: { phase: "Terminating" } }, actor);
    return mayGo(next) ? this.#store.remove(next, actor) : this.#write(current, next, actor);
  }

  #write(current: ApiObject, proposed: ApiObject, actor: string): ApiObject {
    const next = finalizersOf(proposed).length > 0 ? proposed : withMetadata(proposed, { finalizers: undefined });
    if (mayGo(next)) {
      // Watchers see it go as it was last stored, and the writer gets its own object back at the old version.
      this.#store.remove(current, actor);
      return next;
    }
    return isSameJson(current, next) ? current : this.#store.put(next, actor);
  }

  /** Undefined if the request changes nothing about a graceful deletion that is under way. */
  #deletionMark(current: ApiObject, options: DeleteOptions): Partial<Metadata> | undefined {
    const graceSeconds =
      isPod(current) && current.spec.nodeName !== undefined && !hasFinished(current)
        ? (options.gracePeriodSeconds ?? current.spec.terminationGracePeriodSeconds)
        : 0;
    const earlierSeconds = current.metadata.deletionGracePeriodSeconds;
    if (earlierSeconds === 0) return {};
    if (earlierSeconds !== undefined && (options.gracePeriodSeconds ?? Infinity) >= earlierSeconds) return undefined;
    // Shortening the grace period overwrites the only record of when deletion was first asked for.
    const deletionTimestamp = this.#time.timestamp(graceSeconds * SECOND_MS);
    return { deletionTimestamp, deletionGracePeriodSeconds: graceSeconds };
  }

  #checkNamespace(name: string): void {
    const namespace = this.#store.get("Namespace", undefined, name);
    if (namespace === undefined) {
      throw new ApiError("NotFound", `namespaces "${name}" not found`, { name, kind: "namespaces" });
    }
    if (!isDeleting(namespace)) return;
    const message = `unable to create new content in namespace ${name} because it is being terminated`;
    throw new ApiError("Forbidden", message, { causes: [{ reason: "NamespaceTerminating", message }] });
  }

  #checkQuota({ metadata: { name, namespace = "" } }: ApiObject): void {
    const limit = this.podQuotas.get(namespace) ?? Infinity;
    const used = this.#store.pods(namespace).filter((pod) => !hasFinished(pod)).length;
    if (used < limit) return;
    const usage = `requested: pods=1, used: pods=${used}, limited: pods=${limit}`;
    throw new ApiError("Forbidden", `pods "${name}" is forbidden: exceeded quota: pods, ${usage}`);
  }
}

export function checkPreconditions(current: ApiObject, expected: NonNullable<DeleteOptions["preconditions"]>): void {
  const { name, uid, resourceVersion } = current.metadata;
  const conflict = (cause: string): ApiError =>
    new ApiError("Conflict", `Operation cannot be fulfilled on ${current.kind} "${name}": ${cause}`);
  if ((expected.uid ?? uid) !== uid) {
    throw conflict(`the UID in the precondition (${expected.uid}) does not match the UID in record (${uid})`);
  }
  if ((expected.resourceVersion ?? resourceVersion) !== resourceVersion) {
    throw conflict("the object has been modified; please apply your changes to the latest version and try again");
  }
}

function finalizersOnDelete(current: ApiObject, { propagationPolicy }: DeleteOptions): string[] {
  if (propagationPolicy === undefined) return [...finalizersOf(current)];
  const collectors: string[] = Object.values(PROPAGATION_FINALIZER);
  const others = finalizersOf(current).filter((name) => !collectors.includes(name));
  return propagationPolicy === "Background" ? others : [...others, PROPAGATION_FINALIZER[propagationPolicy]];
}

function mayGo(object: ApiObject): boolean {
  return object.metadata.deletionGracePeriodSeconds === 0 && finalizersOf(object).length === 0;
}

function generationOf({ metadata: { generation } }: ApiObject, grows: boolean): number | undefined {
  return generation !== undefined && grows ? generation + 1 : generation;
}

function hasSameContent(one: ApiObject, other: ApiObject): boolean {
  return isSameJson({ ...one, metadata: undefined }, { ...other, metadata: undefined });
}
