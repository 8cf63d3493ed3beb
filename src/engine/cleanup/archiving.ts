// A run's row in the archive, as an entry of its ledger. It is written last, so that it has all that the cleanup adds.
import { LABEL } from "../../model/keys.ts";
import { ARCHIVING } from "../../model/run/archived.ts";
import { type EntryOfKind, isClosed } from "../../model/run/ledger.ts";
import { isFinal } from "../../model/run/stored-run.ts";
import type { Reply } from "../state/lookups.ts";
import type { RunState } from "../state/run-state.ts";
import { GONE, type Kind, OWED, type Plan, type Settler } from "./settler.ts";

const KEY = "Archive/row";

export class Archiving implements Kind<"Archive"> {
  readonly #state: RunState;
  readonly #settler: Settler;
  #write: { reply?: Reply; withdraw: () => void } | undefined;
  #isDue = false;

  constructor(state: RunState, settler: Settler) {
    this.#state = state;
    this.#settler = settler;
  }

  /** To be called when no work is left. Says whether it has made some. */
  review(): boolean {
    const { ledger, record, settings, workQueue } = this.#state;
    const { metadata } = record.run;
    if (!isFinal(record.status.phase) || metadata.uid === "") return false;
    // A retry ends the run anew, and a restored run is another one.
    const ending = `${metadata.uid} ${record.status.finishedAt}`;
    const entry = ledger.get(KEY);
    if ((entry?.kind !== "Archive" || entry.ending !== ending) && settings.archives?.(metadata.labels)) {
      ledger.set(KEY, { kind: "Archive", name: metadata.name, state: "owed", since: workQueue.now, ending });
      record.updateMetadata("labels", { [LABEL.archiving]: ARCHIVING.owed });
    }
    const opened = ledger.get(KEY);
    const isDue = opened !== undefined && !isClosed(opened) && !this.#isDue && this.#settler.isSettledExcept(KEY);
    this.#isDue ||= isDue;
    if (isDue) this.#settler.wake(KEY);
    return isDue || opened !== entry;
  }

  plan(key: string, entry: EntryOfKind<"Archive">, wake: () => void): Plan {
    const { lookups, record, settings } = this.#state;
    if (!settings.archives) return { state: "abandoned", reason: "the controller has no archive" };
    if (!this.#isDue) return isFinal(record.status.phase) ? entry : OWED;
    const onReply = (reply: Reply): void => {
      write.reply = reply;
      wake();
    };
    const write = (this.#write ??= { withdraw: lookups.ask({ type: "archive", run: record.run }, onReply, key) });
    if (!write.reply) return entry;
    if ("error" in write.reply) return { state: "blocked", reason: write.reply.error.message };
    record.updateMetadata("labels", { [LABEL.archiving]: ARCHIVING.done });
    return { ...GONE, reason: "the run is in the archive" };
  }

  abandoned(): boolean {
    this.#write?.withdraw();
    return true;
  }
}
