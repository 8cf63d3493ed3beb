// Removes a deleted child once nothing holds it. Its folder goes before its record, so that a crash forgets no folder.
import type { Child, Claim, Pod } from "../../../model/children/child.ts";
import { hasFinished } from "../../../model/children/pod-facts.ts";
import type { Children } from "./children.ts";
import type { RunFolders } from "./folders.ts";
import { removeFolder } from "./remove-folder.ts";

export class Deleter {
  readonly #children: Children;
  readonly #folders: RunFolders;
  readonly #onFailure: (error: unknown) => void;
  /** By UID. */
  readonly #removals = new Map<string, Promise<undefined>>();

  constructor(children: Children, folders: RunFolders, onFailure: (error: unknown) => void) {
    this.#children = children;
    this.#folders = folders;
    this.#onFailure = onFailure;
  }

  /** Resolves to the child's present state, or to undefined once it has gone. */
  async removeIfFree(child: Child): Promise<Child | undefined> {
    const current = this.#children.current(child);
    if (current === undefined || this.#isHeld(current)) return current;
    const { uid } = current.metadata;
    const removal = this.#removals.get(uid) ?? this.#remove(current).finally(() => this.#removals.delete(uid));
    this.#removals.set(uid, removal);
    return removal;
  }

  /** Its end may be all that the pod itself, or a claim of its, was waiting for. */
  podEnded(pod: Pod): void {
    const claims = claimNamesOf(pod).flatMap((name) => this.#children.named(`PersistentVolumeClaim/${name}`) ?? []);
    for (const child of [pod, ...claims]) this.removeIfFree(child).catch(this.#onFailure);
  }

  liveUserOf(claim: Claim): Child | undefined {
    return this.#children
      .all()
      .find(
        (child) => child.kind === "Pod" && !hasFinished(child) && claimNamesOf(child).includes(claim.metadata.name),
      );
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#removals.values());
  }

  #isHeld(child: Child): boolean {
    if (!child.metadata.deletionTimestamp || child.metadata.finalizers?.length) return true;
    if (child.kind === "Pod") return !hasFinished(child);
    return child.kind === "PersistentVolumeClaim" && this.liveUserOf(child) !== undefined;
  }

  async #remove(child: Child): Promise<undefined> {
    // A pod's logs stay: nothing collects them here, so they are the only copy. They go with the run.
    if (child.kind === "PersistentVolumeClaim") await removeFolder(this.#folders.claim(child.metadata.name));
    this.#children.remove(this.#children.current(child) ?? child);
    return undefined;
  }
}

function claimNamesOf({ spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}
