// Lets plain synchronous code read objects: when it asks for one that is not at hand, that is read, and it runs again.
import type { ObjectRef } from "../../model/effects.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { catching } from "../../util/errors.ts";
import type { Lookups } from "./lookups.ts";
import type { RunRecord } from "./record.ts";
import type { WorkQueue } from "./work-queue.ts";

/** The object, unvalidated, or undefined if there is none. */
export type Find = (ref: ObjectRef) => unknown;

/** What can cancel a read. */
interface Interruption {
  listen(listener: () => void): () => void;
}

type Found = { readonly object: unknown } | { readonly denial: string };

interface Read {
  readonly askers: Set<(found: Found) => void>;
  readonly withdraw: () => void;
}

class Unread extends Error {
  readonly ref: ObjectRef;

  constructor(ref: ObjectRef) {
    super();
    this.ref = ref;
  }
}

export class ObjectReader {
  readonly #lookups: Lookups;
  readonly #workQueue: WorkQueue;
  readonly #record: RunRecord;
  /** The reads not yet sent. Only these are shared, since one under way may miss a write that a later asker needs. */
  readonly #unsent = new Map<string, Read>();

  constructor(lookups: Lookups, workQueue: WorkQueue, record: RunRecord) {
    this.#lookups = lookups;
    this.#workQueue = workQueue;
    this.#record = record;
  }

  /** `work` must be safe to repeat. If it reads nothing, `done` is called at once. It gets undefined if interrupted. */
  withObjects<T>(
    work: (find: Find) => T,
    interruption: Interruption | undefined,
    done: (result: T | TemplateError | undefined) => void,
  ): void {
    let known: Map<string, Found> | undefined;
    const find: Find = (ref) => {
      const found = known?.get(nameOf(ref));
      if (!found) throw new Unread(ref);
      if ("denial" in found) throw new TemplateError(`${nameOf(ref)} could not be read: ${found.denial}`);
      return found.object;
    };
    const attempt = (): void => {
      const result = catching(Unread, () => catchTemplateError(() => work(find)));
      if (!(result instanceof Unread)) return done(result);
      let stopListening: (() => void) | undefined = undefined;
      const withdraw = this.#read(result.ref, (found) => {
        stopListening?.();
        (known ??= new Map()).set(nameOf(result.ref), found);
        this.#workQueue.defer(attempt);
      });
      stopListening = interruption?.listen(() => {
        withdraw();
        this.#workQueue.defer(() => done(undefined));
      });
    };
    attempt();
  }

  endReconcile(): void {
    this.#unsent.clear();
  }

  #read(ref: ObjectRef, asker: (found: Found) => void): () => void {
    const name = nameOf(ref);
    const read = this.#unsent.get(name) ?? this.#begin(ref);
    this.#unsent.set(name, read);
    read.askers.add(asker);
    return () => {
      if (!read.askers.delete(asker) || read.askers.size > 0) return;
      read.withdraw();
      if (this.#unsent.get(name) === read) this.#unsent.delete(name);
    };
  }

  #begin(ref: ObjectRef): Read {
    const askers = new Set<(found: Found) => void>();
    const work = `to read ${nameOf(ref)}`;
    const withdraw = (): void => {
      withdrawLookup();
      this.#record.showWait(work, undefined);
    };
    const withdrawLookup = this.#lookups.ask({ type: "read", ref }, (reply) => {
      if ("error" in reply && reply.error.kind !== "denied") {
        return this.#record.showWait(work, reply.error.message);
      }
      withdraw();
      const found = "answer" in reply ? { object: reply.answer } : { denial: reply.error.message };
      for (const asker of askers) asker(found);
      askers.clear();
    });
    return { askers, withdraw };
  }
}

function nameOf(ref: ObjectRef): string {
  if (ref.kind === "WorkflowList") return `the Workflows with the label ${ref.label}`;
  return `${ref.kind} ${"namespace" in ref ? `${ref.namespace}/` : ""}${ref.name}`;
}
