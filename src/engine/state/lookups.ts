// Questions that the engine puts to the world outside its run, and who waits for each reply.
import type { Inquiry, Refusal, Subject } from "../../model/effects.ts";
import type { Outbox } from "./outbox.ts";

export type Reply = { readonly answer: unknown } | { readonly refusal: Refusal };

export class Inquiries {
  readonly #outbox: Outbox;
  readonly #open = new Map<Subject, { inquiry: Inquiry; onReply: (reply: Reply) => void }>();
  #count = 0;

  constructor(outbox: Outbox) {
    this.#outbox = outbox;
  }

  /** It is repeated after each refusal, until it is answered or withdrawn. It replaces any other on its subject. */
  ask(inquiry: Inquiry, onReply: (reply: Reply) => void, subject: Subject = `inquiry/${this.#count++}`): () => void {
    const entry = { inquiry, onReply };
    this.#open.set(subject, entry);
    this.#outbox.want(subject, undefined);
    this.#outbox.want(subject, inquiry);
    return () => {
      if (this.#open.get(subject) === entry) this.#close(subject);
    };
  }

  replied(subject: Subject, inquiry: Inquiry, reply: Reply): void {
    const entry = this.#open.get(subject);
    // An earlier inquiry, or an earlier engine's, may have had the same subject.
    if (entry?.inquiry !== inquiry) return;
    if ("answer" in reply) this.#close(subject);
    entry.onReply(reply);
  }

  #close(subject: Subject): void {
    this.#open.delete(subject);
    this.#outbox.want(subject, undefined);
  }
}
