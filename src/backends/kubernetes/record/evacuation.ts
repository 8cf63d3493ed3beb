// A namespace that is being deleted takes no new pod, and is losing its Secrets. So what a run there still owes outside
// the cluster is filed as a debt, and only then closed in its ledger, which lets the run and the namespace go.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { NAMESPACES } from "../../../kube/resources.ts";
import { time } from "../../../model/children/child.ts";
import type { LedgerEntry } from "../../../model/run/ledger.ts";
import { obligationOf } from "../../../model/run/obligation.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import type { RunScope } from "../adapters/selectors.ts";
import { type Entries, fileDebt, isBarredFromDebts, owedOutside } from "./debts.ts";

export const NAMESPACE_DELETED = "its namespace was deleted";

const namespaceSchema = z.object({ metadata: z.object({ deletionTimestamp: time }) });

/** False also if the caller may not ask. */
export async function isNamespaceDeleted(client: KubeClient, name: string): Promise<boolean> {
  try {
    const object = await client.get({ resource: NAMESPACES, name, metadataOnly: true });
    return Boolean(namespaceSchema.optional().parse(object)?.metadata.deletionTimestamp);
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}

/** For one run. The entries move between two engines, so that none of them changes meanwhile. */
export class Evacuation {
  readonly #scope: RunScope;
  readonly #reload: () => void;
  #isOrdered = false;

  constructor(scope: RunScope, reload: () => void) {
    this.#scope = scope;
    this.#reload = reload;
  }

  /** The namespace has refused a new object. A controller that may not read namespaces learns of it in no other way. */
  order(): void {
    if (this.#isOrdered) return;
    this.#isOrdered = true;
    this.#reload();
  }

  saved(run: StoredRun): void {
    if (this.#isOrdered && dueIn(run).length > 0) this.#reload();
  }

  /** Resolves to the run with the entries closed that have moved. */
  async loaded(run: StoredRun): Promise<StoredRun> {
    const { client, clock } = this.#scope;
    if (!run.metadata.deletionTimestamp || owedOutside(run).length === 0) return run;
    this.#isOrdered ||= await isNamespaceDeleted(client, run.metadata.namespace);
    const due = this.#isOrdered ? dueIn(run) : [];
    if (due.length === 0) return run;
    const lasting = new Map(due.filter(([, entry]) => !goesWith(run.metadata.namespace, entry)));
    const whereabouts = lasting.size > 0 ? await this.#file(run, [...lasting]) : undefined;
    const closed: Record<string, LedgerEntry> = {};
    for (const [key, entry] of due) {
      const reason = lasting.has(key) ? whereabouts : "its objects go with the namespace";
      closed[key] = { ...entry, state: "abandoned", since: clock.now(), reason };
    }
    return { ...run, status: { ...run.status, ledger: { ...run.status?.ledger, ...closed } } };
  }

  /** Says where the entries are now. */
  async #file(run: StoredRun, due: Entries): Promise<string> {
    const { client, clock, log } = this.#scope;
    try {
      const debt = await fileDebt(client, run, due, NAMESPACE_DELETED, clock.now());
      log.warn({ debt, entries: due.length }, `${NAMESPACE_DELETED}; \`wakeless audit\` lists what it still owes`);
      return `moved to the Debt ${debt}, since ${NAMESPACE_DELETED}`;
    } catch (error) {
      if (!isBarredFromDebts(error)) throw error;
      // The log is all that such a controller has outside the namespace.
      const message = `${NAMESPACE_DELETED}, and this is left behind, since no Debt can be made`;
      for (const [, entry] of due) log.error({ owed: obligationOf(entry), error: error.message }, message);
      return `${NAMESPACE_DELETED}, and no Debt could be made: ${error.message}`;
    }
  }
}

function goesWith(namespace: string, entry: LedgerEntry): boolean {
  const objects = entry.kind === "Teardown" ? entry.call.deletion?.objects : undefined;
  return objects?.every(({ metadata }) => metadata.namespace === namespace) ?? false;
}

/** A plugin needs no pod, so its task gets a try. The rest is final only once the run has ended. */
function dueIn(run: StoredRun): Entries {
  if (!run.metadata.deletionTimestamp) return [];
  const hasEnded = isFinal(run.status?.phase);
  return owedOutside(run).filter(([, { kind, state }]) => (kind === "PluginTask" ? state === "blocked" : hasEnded));
}
