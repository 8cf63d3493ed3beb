// A run's pods, claims and budgets. Each change makes a new object with a higher version, and is added to a journal.
import * as z from "zod";
import {
  budgetSchema,
  type Child,
  type ChildKey,
  claimSchema,
  keyOf,
  podSchema,
} from "../../../model/children/child.ts";
import { JsonLinesWriter, readJsonLines } from "../json-lines.ts";

const entrySchema = z.object({
  child: z.union([podSchema, claimSchema, budgetSchema]),
  gone: z.literal(true).optional(),
});

const namedEntrySchema = z.looseObject({
  child: z.looseObject({ kind: z.string(), metadata: z.looseObject({ name: z.string() }) }),
});

/** The children that exist, for a process that only looks. Only the last entry of each is worth validating. */
export function readChildren(path: string): Child[] {
  const entries = readJsonLines(path, namedEntrySchema);
  const last = new Map(entries.map((entry) => [`${entry.child.kind}/${entry.child.metadata.name}`, entry]));
  return [...last.values()].flatMap((entry) => {
    const { child, gone } = entrySchema.safeParse(entry).data ?? {};
    return child && !gone ? child : [];
  });
}

export interface ChildrenListener {
  onChanged(child: Child): void;
  onGone(child: Child): void;
  /** The change stands, but a later process will not know of it. */
  onUnrecorded(error: unknown): void;
}

export class Children {
  readonly #byKey = new Map<ChildKey, Child>();
  readonly #journal: JsonLinesWriter;
  readonly #listener: ChildrenListener;
  #version = 0;

  /** Reads what an earlier process left, through `revise`, and writes nothing. */
  constructor(path: string, listener: ChildrenListener, revise: (child: Child) => Child) {
    this.#journal = new JsonLinesWriter(path);
    this.#listener = listener;
    for (const { child, gone } of readJsonLines(path, entrySchema)) {
      this.#version = Math.max(this.#version, Number(child.metadata.resourceVersion));
      if (gone) this.#byKey.delete(keyOf(child));
      else this.#byKey.set(keyOf(child), child);
    }
    for (const [key, child] of this.#byKey) {
      const revised = revise(child);
      if (revised !== child) this.#byKey.set(key, this.#stamp(revised));
    }
  }

  all(): Child[] {
    return [...this.#byKey.values()];
  }

  named(key: ChildKey): Child | undefined {
    return this.#byKey.get(key);
  }

  /** The present state of this very object, not of a later one with its name. */
  current<T extends Child>(child: T): T | undefined {
    const current = this.#byKey.get(keyOf(child));
    return current?.metadata.uid === child.metadata.uid ? (current as T) : undefined;
  }

  /** Throws, and adds nothing, unless it can be recorded. */
  add<T extends Child>(child: T): T {
    const stamped = this.#stamp(child);
    this.#journal.append({ child: stamped });
    return this.#publish(stamped);
  }

  update<T extends Child>(child: T): T {
    const stamped = this.#stamp(child);
    this.#record({ child: stamped });
    return this.#publish(stamped);
  }

  remove(child: Child): void {
    const stamped = this.#stamp(child);
    this.#record({ child: stamped, gone: true });
    this.#byKey.delete(keyOf(child));
    queueMicrotask(() => this.#listener.onGone(stamped));
  }

  close(): void {
    this.#journal.close();
  }

  #stamp<T extends Child>(child: T): T {
    this.#version += 1;
    return { ...child, metadata: { ...child.metadata, resourceVersion: String(this.#version) } };
  }

  /** A full disk must not keep a step from being stopped or a folder from being removed. */
  #record(entry: z.infer<typeof entrySchema>): void {
    try {
      this.#journal.append(entry);
    } catch (error) {
      this.#listener.onUnrecorded(error);
    }
  }

  #publish<T extends Child>(child: T): T {
    this.#byKey.set(keyOf(child), child);
    // Never from inside the listener's own call to us.
    queueMicrotask(() => this.#listener.onChanged(child));
    return child;
  }
}
