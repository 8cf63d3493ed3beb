// What people and other controllers do to a cluster. Each act applies to the object's latest state, if it still exists.
import { FOREIGN_PREFIX } from "./checks/etiquette.ts";
import { hasOurFinalizer, isOurs, LOST_LABEL, RUN_LABEL, runUidOf } from "./checks/run-view.ts";
import type { DeleteOptions } from "./cluster/api/registry.ts";
import type { Cluster } from "./cluster/cluster.ts";
import {
  type ApiObject,
  finalizersOf,
  isDeleting,
  isPod,
  objectSchema,
  withMetadata,
  withoutFinalizer,
} from "./cluster/objects.ts";

const ACTOR = "user";
export const FOREIGN_FINALIZER = `${FOREIGN_PREFIX}hold`;

export class User {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Creates its namespace too, if need be. */
  create(manifest: unknown, namespace = "default"): ApiObject {
    this.ensureNamespace(namespace);
    return this.#cluster.registry.create(withMetadata(objectSchema.parse(manifest), { namespace }), ACTOR);
  }

  ensureNamespace(name: string): void {
    const { store, registry } = this.#cluster;
    if (store.get("Namespace", undefined, name) !== undefined) return;
    registry.create(objectSchema.parse({ apiVersion: "v1", kind: "Namespace", metadata: { name } }), ACTOR);
  }

  delete(object: ApiObject, options: DeleteOptions = {}): void {
    const current = this.#cluster.store.latest(object);
    if (current !== undefined) this.#cluster.registry.delete(current, options, ACTOR);
  }

  /** Deletes a run, and submits this version of its spec again under the same name the moment that it has gone. */
  replace(run: ApiObject): void {
    const { store, time } = this.#cluster;
    const { apiVersion, kind, spec } = run;
    const { name, namespace, uid } = run.metadata;
    const submit = (): void => {
      const home = store.get("Namespace", undefined, namespace ?? "");
      // A pod that was orphaned would keep its name from the new run for ever.
      const isTaken = store
        .all(namespace)
        .some(({ metadata }) => metadata.name.startsWith(name) && !metadata.ownerReferences?.length && metadata.labels);
      if (home === undefined || isDeleting(home) || isTaken || store.get(kind, namespace, name)) return;
      this.create({ apiVersion, kind, metadata: { name }, spec }, namespace);
    };
    store.subscribe(({ type, object }) => {
      if (type === "DELETED" && object.metadata.uid === uid) time.after(0, submit);
    });
    this.delete(run);
  }

  editSpec(run: ApiObject, changes: object): void {
    this.#edit(run, (current) => ({ ...current, spec: Object.assign({}, current.spec, changes) }));
  }

  /** Replaces the whole object, as the `argo` command does. */
  rewrite(object: ApiObject): void {
    this.#edit(object, () => object);
  }

  annotate(object: ApiObject): void {
    this.#edit(object, (current) => {
      const { annotations, resourceVersion } = current.metadata;
      return withMetadata(current, { annotations: { ...annotations, [`${FOREIGN_PREFIX}seen`]: resourceVersion } });
    });
  }

  /** Adds a finalizer ahead of the others, which moves ours in the list. Returns a function that removes it. */
  hold(object: ApiObject): () => void {
    this.#edit(object, (current) => {
      const finalizers = [...new Set([FOREIGN_FINALIZER, ...finalizersOf(current)])];
      return isDeleting(current) ? current : withMetadata(current, { finalizers });
    });
    return () => this.#edit(object, (current) => withoutFinalizer(current, FOREIGN_FINALIZER));
  }

  stripOurFinalizer(object: ApiObject): void {
    if (isPod(object) && hasOurFinalizer(object)) this.#cluster.ledger.disturb(object, "tampering", ACTOR);
    this.#edit(object, (current) =>
      withMetadata(current, { finalizers: finalizersOf(current).filter((name) => !isOurs(name)) }),
    );
  }

  stripOurLabel(pod: ApiObject): void {
    this.#edit(pod, (current) => {
      const { [RUN_LABEL]: _, ...labels } = current.metadata.labels ?? {};
      const annotations = { ...current.metadata.annotations, [LOST_LABEL]: runUidOf(current) };
      return withMetadata(current, { labels, annotations });
    });
  }

  #edit(object: ApiObject, change: (current: ApiObject) => ApiObject): void {
    const current = this.#cluster.store.latest(object);
    if (current !== undefined) this.#cluster.registry.update(current, change(current), ACTOR);
  }
}
