// What Wakeless's own runs say that they still owe: in their records, and in the debts of namespaces that have gone.
import type { KubeClient } from "../../../kube/client.ts";
import { type Finding, type Holdings, type OpenLedger, RULES } from "../../../model/audit.ts";
import { LABEL } from "../../../model/keys.ts";
import type { LedgerEntry } from "../../../model/run/ledger.ts";
import { countByKind, isOwedOutside, type Obligation, obligationOf } from "../../../model/run/obligation.ts";
import { timeOf } from "../../../model/time.ts";
import { referenceTo } from "../../../util/reference.ts";
import { commandLine } from "../../../util/words.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import { type Debt, findDebts, owedOutside } from "../record/debts.ts";
import { CLAIM, DEBT, POD, WORKFLOW } from "./facts/kinds.ts";
import type { Subject } from "./facts/subject.ts";
import type { Surroundings } from "./facts/surroundings.ts";
import { NOTHING, sumOf } from "./holdings.ts";
import type { Inventory, Scope } from "./inventory.ts";

export interface ReadLedger {
  readonly ledger: OpenLedger;
  /** Whatever its age. */
  readonly finding: Finding | undefined;
  /** The claims that are kept without an owner, for a teardown, each with the reason. */
  readonly detached: readonly (readonly [Subject, string])[];
  readonly blocked: Holdings;
}

/** Undefined if there is nothing to tell. */
export async function readLedger(
  head: Subject,
  inventory: Inventory,
  around: Surroundings,
  now: number,
): Promise<ReadLedger | undefined> {
  const { namespace, name: uid, owner: link, instanceId } = head;
  const entries = await around.openEntriesOf(namespace, uid);
  if (!entries?.length || typeof link !== "object") return undefined;
  const owner = inventory.find(link, namespace) ?? (await around.ownerOf(link, namespace));
  if (owner === "unreadable") return undefined;
  const standing =
    typeof owner === "string" ? "gone" : owner.deletion ? "deleting" : owner.run?.ending ? "ended" : "active";
  // The children of a run that is going are its work, and those that a policy keeps are totalled apart.
  const isNews = (entry: LedgerEntry): boolean =>
    isOwedOutside(entry) || entry.state === "blocked" || (entry.state === "owed" && standing !== "active");
  const childOf = ({ kind, name }: LedgerEntry): Subject[] => {
    const subjectKind = [POD, CLAIM].find((each) => each.name === kind);
    const child = subjectKind && inventory.named(subjectKind, namespace, name);
    return child ? [child] : [];
  };
  const blocked = entries.filter(({ state }) => state === "blocked");
  const awaited = new Set(blocked.flatMap((entry) => (entry.kind === "Teardown" && entry.claims) || []));
  const heldUp = entries.filter(
    ({ kind, name, state }) => state === "owed" && kind === CLAIM.name && awaited.has(name),
  );
  const ledger = {
    namespace,
    name: link.name,
    uid,
    standing,
    entries: entries.filter(isNews).map(obligationOf),
  } as const;
  return {
    ledger,
    finding: overdueFinding(ledger, instanceId, now),
    detached: entries
      .filter(({ kind, state }) => kind === CLAIM.name && state === "retained")
      .flatMap((entry) =>
        childOf(entry).flatMap((claim) => (claim.owner ? [] : [[claim, entry.reason ?? ""] as const])),
      ),
    blocked: sumOf([...blocked, ...heldUp].flatMap(childOf).map(({ holds }) => holds)),
  };
}

/** Nothing else shows a run whose Workflow has gone, so all that such a run owes outside counts. */
function overdueFinding(ledger: OpenLedger, instanceId: string | undefined, now: number): Finding | undefined {
  const { namespace, name, uid, standing } = ledger;
  const blocked = ledger.entries.filter(({ state }) => state === "blocked");
  const entries = blocked.length > 0 || standing !== "gone" ? blocked : ledger.entries;
  const [first] = entries;
  if (!first) return undefined;
  const abandon = abandonCommand(standing === "gone" ? referenceTo(ledger) : name, namespace, instanceId);
  const gone = standing === "gone" ? "Its Workflow is gone, and its record remains. " : "";
  const evidence =
    blocked.length > 0 ? `Blocked: ${countByKind(entries)}; ${first.reason}` : `Owed: ${countByKind(entries)}`;
  return {
    ...commonTo("blocked-cleanup", entries, now),
    kind: WORKFLOW.name,
    namespace,
    name,
    uid,
    evidence: `${gone}${evidence.replace(/\.$/, "")}.`,
    fix:
      blocked.length > 0
        ? `Remove the cause, and the controller goes on by itself. Or give up, with \`${abandon}\`.`
        : "See that Wakeless's controller runs, and serves this namespace.",
  };
}

export function debtsIn(client: KubeClient, { namespace, instanceId, labelSelector }: Scope): Promise<Debt[]> {
  return findDebts(client, [
    namespace && `${LABEL.namespace}=${namespace}`,
    instanceId && instanceSelector(instanceId),
    labelSelector,
  ]);
}

export function debtFinding({ run, damage }: Debt, now: number): Finding {
  const { name, namespace, uid, labels } = run.metadata;
  const entries = owedOutside(run).map(([, entry]) => obligationOf(entry));
  const abandon = abandonCommand(referenceTo(run.metadata), namespace, labels?.[LABEL.instanceId]);
  const finding = { ...commonTo("unsettled-debt", entries, now), kind: DEBT.name, namespace, name, uid };
  if (damage !== undefined) {
    const forget = `kubectl delete debts.wakeless.dev -l ${LABEL.runUid}=${uid}`;
    return { ...finding, evidence: `What it owed cannot be read: ${damage}.`, fix: `Forget it, with \`${forget}\`.` };
  }
  return {
    ...finding,
    evidence: `The run went while it still owed ${countByKind(entries)}.`,
    fix:
      "Have a controller settle it, with `--fix --rule unsettled-debt --settle-in NAMESPACE`, in a namespace that has " +
      `the run's Secrets and service account. Or remove those things yourself, and then run \`${abandon}\`.`,
    action: { deletes: true, releases: [], needsNaming: true, after: [] },
  };
}

function commonTo(
  rule: Finding["rule"],
  entries: readonly Obligation[],
  now: number,
): Pick<Finding, "rule" | "severity" | "ageSeconds" | "holds" | "pods" | "entries"> {
  const since = entries.reduce((earliest, entry) => Math.min(earliest, timeOf(entry.since) ?? now), now);
  const ageSeconds = Math.floor((now - since) / 1000);
  return { rule, severity: RULES[rule].severity, ageSeconds, holds: NOTHING, pods: [], entries };
}

function abandonCommand(run: string, namespace: string, instanceId: string | undefined): string {
  const instance = instanceId === undefined ? [] : ["--instance-id", instanceId];
  return commandLine(["wakeless", "abandon", run, "-n", namespace, ...instance]);
}
