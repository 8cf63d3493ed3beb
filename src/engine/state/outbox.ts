// The actions that the engine wants, and the errors that they have met.
import type { Action, ActionError, Effect, Subject } from "../../model/effects.ts";
import type { RunRecord } from "./record.ts";

export class Outbox {
  readonly #record: RunRecord;
  readonly #wanted = new Map<Subject, Effect>();
  readonly #errors = new Map<Subject, ActionError>();
  #changed = new Set<Subject>();
  /** The revision at which the run's finalizer is in place. */
  #guardedRevision = 0;

  constructor(record: RunRecord) {
    this.#record = record;
  }

  /** Marks the current state as the one that must be stored before any child is created. */
  guardChildren(): void {
    this.#guardedRevision = this.#record.revision;
  }

  want(subject: Subject, action: Action | undefined): void {
    const earlier = this.#wanted.get(subject);
    if (!earlier && !action) return;
    const isRepeat = earlier !== undefined && earlier.action.type === action?.type;
    if (!isRepeat) this.#errors.delete(subject);
    this.#changed.add(subject);
    if (!action) return void this.#wanted.delete(subject);
    // A repeat has its grounds stored already, and must not stall behind later writes.
    this.#wanted.set(subject, { action, afterRevision: isRepeat ? earlier.afterRevision : this.#revisionFor(action) });
  }

  /** Why the action that is wanted for this subject last failed. */
  errorOf(subject: Subject): ActionError | undefined {
    return this.#errors.get(subject);
  }

  /** An action was tried. If it is still wanted after the next reconcile, it is handed out again. */
  noteAttempt(subject: Subject, error: ActionError | undefined): void {
    this.#changed.add(subject);
    if (error && this.#wanted.get(subject)?.action.type === error.action) this.#errors.set(subject, error);
    else this.#errors.delete(subject);
  }

  /** The subjects whose effect was set or withdrawn since the last call. */
  takeChanges(): [Subject, Effect | undefined][] {
    const subjects = this.#changed;
    this.#changed = new Set();
    return Array.from(subjects, (subject) => [subject, this.#wanted.get(subject)]);
  }

  #revisionFor(action: Action): number {
    switch (action.type) {
      case "collect":
      case "tail-log":
      case "confirm":
      case "inspect":
      case "relist":
      case "events":
      case "progress":
      case "remember":
        return 0;
      case "read":
        if (action.ref.kind !== "Workflow") return 0;
        // The label that borrows another run's artifacts must be in sight before that run is read.
        this.#record.announce();
        return this.#record.revision;
      // A new pod is gated, so creating it commits to nothing.
      case "create":
        return this.#guardedRevision;
      default:
        return this.#record.revision;
    }
  }
}
