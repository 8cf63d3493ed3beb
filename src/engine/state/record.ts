// The run as the engine changes it. Every change goes through here and raises the revision, so that no change can be
// left unsaved and an action can name the state that must be stored before it.
import type { Measurement, RunEvent } from "../../model/effects.ts";
import { shorten } from "../../model/limits.ts";
import { workWaitMessage } from "../../model/run/messages.ts";
import { type Condition, isFinal, type RunStatus, type StoredRun } from "../../model/run/stored-run.ts";

/** An event or a measurement, which is published once the change behind it is stored. */
export type PendingEvent = { readonly event: RunEvent } | { readonly measurement: Measurement };

export class RunRecord {
  readonly run: StoredRun;
  readonly status: RunStatus;
  #revision = 0;
  #changedKeys = new Set<string>();
  #announced: number[] = [];
  #pending: (PendingEvent & { afterRevision: number })[] = [];
  readonly #cleanupWaits = new Map<string, string>();

  constructor(run: StoredRun) {
    this.run = run;
    this.status = run.status ??= {};
  }

  /** 0 is the state that was loaded. */
  get revision(): number {
    return this.#revision;
  }

  get isDeleting(): boolean {
    return Boolean(this.run.metadata.deletionTimestamp);
  }

  /** What holds up work that follows the run's end. */
  get cleanupWait(): string | undefined {
    return this.#cleanupWaits.values().next().value;
  }

  update(fields: Partial<RunStatus>): void {
    if (assignChanges(this.status, fields)) this.#revision++;
  }

  updateMetadata(section: "labels" | "annotations", entries: Record<string, string>): void {
    if (assignChanges((this.run.metadata[section] ??= {}), entries)) this.#revision++;
  }

  removeAnnotation(key: string): void {
    const { annotations = {} } = this.run.metadata;
    if (key in annotations && delete annotations[key]) this.#revision++;
  }

  /** Shows in the run's message what holds up work that has no node of its own. With no obstacle it clears that. */
  showWait(work: string, obstacle: string | undefined): void {
    const { waiting, phase } = this.status;
    // The message of a run that has ended says how, for good.
    if (isFinal(phase)) {
      if (obstacle === undefined) this.#cleanupWaits.delete(work);
      else this.#cleanupWaits.set(work, workWaitMessage(work, obstacle));
      return;
    }
    const own = waiting?.for === "work" && waiting.work === work ? waiting : undefined;
    if (obstacle !== undefined) {
      this.update({ message: workWaitMessage(work, obstacle), waiting: own ?? { for: "work", work } });
    } else if (own) this.update({ message: undefined, waiting: undefined });
  }

  /** For a problem that fails nothing, and must not go unnoticed. */
  warn(type: string, problem: string): void {
    const message = shorten(problem);
    if (this.setCondition(type, { status: "True", message }))
      this.emitEvent({ type: "Warning", reason: type, message });
  }

  /** For a run that may differ from what is stored or shown, although nothing here has changed it. */
  touch(): void {
    this.#revision++;
    this.announce();
  }

  replaceSpec(spec: unknown): void {
    this.run.spec = spec;
    this.#revision++;
  }

  /** Sets or removes a condition, and says whether that changed anything. */
  setCondition(type: string, state: Pick<Condition, "status" | "message"> | undefined): boolean {
    const conditions = this.status.conditions ?? [];
    const current = conditions.find((condition) => condition.type === type);
    if (current?.status === state?.status && current?.message === state?.message) return false;
    const others = conditions.filter((condition) => condition !== current);
    this.update({ conditions: state ? [...others, { type, ...state }] : others });
    return true;
  }

  addFinalizer(finalizer: string): void {
    const entries = this.run.metadata.finalizers ?? [];
    if (entries.includes(finalizer)) return;
    this.run.metadata.finalizers = [...entries, finalizer];
    this.#revision++;
    this.announce();
  }

  removeFinalizer(finalizer: string): void {
    const entries = this.run.metadata.finalizers ?? [];
    const others = entries.filter((entry) => entry !== finalizer);
    if (others.length === entries.length) return;
    this.run.metadata.finalizers = others;
    this.#revision++;
    this.announce();
  }

  /** For a node, by its ID, or an entry of the ledger, by its key. */
  noteChange(key: string): void {
    this.#changedKeys.add(key);
    this.#revision++;
  }

  /** Clients must see the run as it is now, before anything that follows from it is done. */
  announce(): void {
    if (this.#announced.at(-1) !== this.#revision) this.#announced.push(this.#revision);
  }

  /** The first revision that was announced and that clients cannot see yet. Infinity if there is none. */
  firstUnshown(shownRevision: number): number {
    while ((this.#announced[0] ?? Infinity) <= shownRevision) this.#announced.shift();
    return this.#announced[0] ?? Infinity;
  }

  emitEvent(event: RunEvent): void {
    this.#pending.push({ event, afterRevision: this.#revision });
  }

  measure(measurement: Measurement): void {
    this.#pending.push({ measurement, afterRevision: this.#revision });
  }

  takeChangedKeys(): Set<string> {
    const ids = this.#changedKeys;
    this.#changedKeys = new Set();
    return ids;
  }

  takeStoredEvents(storedRevision: number): PendingEvent[] {
    const firstUnstored = this.#pending.findIndex(({ afterRevision }) => afterRevision > storedRevision);
    return this.#pending.splice(0, firstUnstored < 0 ? Infinity : firstUnstored);
  }
}

/** Like `Object.assign`, but says whether anything differed. */
export function assignChanges<T extends object>(target: T, fields: Partial<T>): boolean {
  const changed = (Object.keys(fields) as (keyof T)[]).some((key) => target[key] !== fields[key]);
  if (changed) Object.assign(target, fields);
  return changed;
}
