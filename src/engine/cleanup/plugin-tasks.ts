// Plugin tasks as entries of the ledger. An entry holds all that `abort` and `finalize` need.
import { pluginCallFor, type PluginEntry } from "../../model/plugin-calls.ts";
import { isClosed } from "../../model/run/ledger.ts";
import { isFinal } from "../../model/run/stored-run.ts";
import { teardownKeyOf } from "../../model/run/teardown-nodes.ts";
import type { Reply } from "../state/lookups.ts";
import type { RunState } from "../state/run-state.ts";
import { GONE, type Kind, OWED, type Plan, type Settler } from "./settler.ts";

export class PluginTasks implements Kind<"PluginTask"> {
  readonly #state: RunState;
  /** By the key of a teardown: the entries of the tasks that its try follows. */
  readonly #followed = new Map<string, Set<string>>();
  readonly #calls = new Map<string, { reply?: Reply; withdraw: () => void }>();

  constructor(state: RunState, settler: Settler) {
    this.#state = state;
    state.ledger.watch((changed) => {
      for (const key of this.#followed.get(changed) ?? []) settler.wake(key);
      this.#followed.delete(changed);
    });
  }

  plan(key: string, entry: PluginEntry, wake: () => void): Plan {
    const { ledger, lookups, record } = this.#state;
    const operation = entry.next ?? (this.#isStray(key, entry) ? "abort" : undefined);
    if (!operation) return OWED;
    const { reply, withdraw } = this.#calls.get(key) ?? {};
    if (!withdraw) {
      const onReply = (latest: Reply): void => {
        call.reply = latest;
        wake();
      };
      const lookup = { type: "plugin", call: pluginCallFor(operation, entry, record.run) } as const;
      const call: { reply?: Reply; withdraw: () => void } = { withdraw: lookups.ask(lookup, onReply, key) };
      this.#calls.set(key, call);
    }
    if (!reply) return entry;
    if ("error" in reply) {
      const { kind, message } = reply.error;
      if (kind !== "denied" || !entry.mayGiveUp) return { state: "blocked", reason: message };
      record.warn("PluginError", `${entry.name} was never finalized: ${message}`);
      return { state: "abandoned", reason: message };
    }
    this.#calls.delete(key);
    if (operation === "finalize") return GONE;
    ledger.set(key, { ...entry, next: "finalize" });
    wake();
    return OWED;
  }

  abandoned(key: string): boolean {
    this.#calls.get(key)?.withdraw();
    return true;
  }

  /** Whether it belonged to a try of a teardown that was replaced or given up, so that no task follows it. */
  #isStray(key: string, { id, name }: PluginEntry): boolean {
    const { ledger, record } = this.#state;
    const teardownKey = teardownKeyOf(record.run.metadata.name, name);
    if (teardownKey === undefined) return isFinal(record.status.phase);
    const teardown = ledger.get(teardownKey);
    const nodes = teardown?.kind === "Teardown" && !isClosed(teardown) ? teardown.run?.nodes : undefined;
    if (!Object.values(nodes ?? {}).some((node) => node.pluginCall?.id === id)) return true;
    this.#followed.set(teardownKey, (this.#followed.get(teardownKey) ?? new Set<string>()).add(key));
    return false;
  }
}
