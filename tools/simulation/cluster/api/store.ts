// The cluster's etcd: the current objects, and the changes that led to them.
import { type ApiObject, isPod, type Pod, withMetadata } from "../objects.ts";

export interface Change {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
  readonly revision: number;
  readonly object: ApiObject;
  readonly previous: ApiObject | undefined;
  /** Who made the change. */
  readonly actor: string;
}

/** Just short of a power of ten, so that comparing versions as text goes wrong early. */
const FIRST_REVISION = 980;

export class Store {
  #revision = FIRST_REVISION;
  #history: Change[] = [];
  readonly #objects = new Map<string, ApiObject>();
  readonly #subscribers = new Set<(change: Change) => void>();

  get revision(): number {
    return this.#revision;
  }

  get(kind: string, namespace: string | undefined, name: string): ApiObject | undefined {
    return this.#objects.get(keyOf(kind, namespace, name));
  }

  /** The present state of this very object: undefined if it is gone, even when another has taken its name. */
  latest<T extends ApiObject>(object: T): T | undefined {
    const found = this.get(object.kind, object.metadata.namespace, object.metadata.name);
    return found?.metadata.uid === object.metadata.uid ? (found as T) : undefined;
  }

  /** Namespaces are among them, and have no namespace of their own. */
  all(namespace?: string): ApiObject[] {
    const objects = [...this.#objects.values()];
    return namespace === undefined ? objects : objects.filter((object) => object.metadata.namespace === namespace);
  }

  list(kind: string, namespace?: string): ApiObject[] {
    return this.all(namespace).filter((object) => object.kind === kind);
  }

  pods(namespace?: string): Pod[] {
    return this.all(namespace).filter(isPod);
  }

  put<T extends ApiObject>(object: T, actor: string): T {
    return this.#commit(object, actor, false);
  }

  remove(object: ApiObject, actor: string): ApiObject {
    return this.#commit(object, actor, true);
  }

  /** Subscribers hear of a change as it is made, and so must not write before they return. */
  subscribe(subscriber: (change: Change) => void): () => void {
    this.#subscribers.add(subscriber);
    return () => this.#subscribers.delete(subscriber);
  }

  /** Undefined if some of them have been compacted away. */
  changesAfter(revision: number): Change[] | undefined {
    const oldest = this.#revision - this.#history.length;
    return revision < oldest ? undefined : this.#history.slice(revision - oldest);
  }

  compact(): void {
    this.#history = [];
  }

  #commit<T extends ApiObject>(next: T, actor: string, removes: boolean): T {
    const revision = ++this.#revision;
    const object = withMetadata(next, { resourceVersion: String(revision) });
    const key = keyOf(object.kind, object.metadata.namespace, object.metadata.name);
    const previous = this.#objects.get(key);
    if (removes) this.#objects.delete(key);
    else this.#objects.set(key, object);
    const type = removes ? "DELETED" : previous === undefined ? "ADDED" : "MODIFIED";
    const change: Change = { type, revision, object, previous, actor };
    this.#history.push(change);
    for (const subscriber of this.#subscribers) subscriber(change);
    return object;
  }
}

function keyOf(kind: string, namespace: string | undefined, name: string): string {
  return `${kind}/${namespace ?? ""}/${name}`;
}
