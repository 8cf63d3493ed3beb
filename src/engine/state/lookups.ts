// The lookups that the engine has asked for, and who waits for each reply.
import type { ActionError, Lookup, Subject } from "../../model/effects.ts";
import type { Outbox } from "./outbox.ts";

export type Reply = { readonly answer: unknown } | { readonly error: ActionError };

export class Lookups {
  readonly #outbox: Outbox;
  readonly #open = new Map<Subject, { lookup: Lookup; onReply: (reply: Reply) => void }>();
  #count = 0;

  constructor(outbox: Outbox) {
    this.#outbox = outbox;
  }

  /** It is repeated after each error, until it is answered or withdrawn. It replaces any other on its subject. */
  ask(lookup: Lookup, onReply: (reply: Reply) => void, subject: Subject = `inquiry/${this.#count++}`): () => void {
    const entry = { lookup, onReply };
    this.#open.set(subject, entry);
    this.#outbox.want(subject, undefined);
    this.#outbox.want(subject, lookup);
    return () => {
      if (this.#open.get(subject) === entry) this.#close(subject);
    };
  }

  replied(subject: Subject, lookup: Lookup, reply: Reply): void {
    const entry = this.#open.get(subject);
    // An earlier lookup, or an earlier engine's, may have had the same subject.
    if (entry?.lookup !== lookup) return;
    if ("answer" in reply) this.#close(subject);
    entry.onReply(reply);
  }

  #close(subject: Subject): void {
    this.#open.delete(subject);
    this.#outbox.want(subject, undefined);
  }
}
