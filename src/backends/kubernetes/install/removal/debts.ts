// What an instance's runs owe outside the cluster. With no controller nothing will remove it, so it is never passed over.
import type { KubeClient } from "../../../../kube/client.ts";
import { CLAIMS, WORKFLOWS } from "../../../../kube/resources.ts";
import type { Feedback } from "../../../../model/feedback.ts";
import { LABEL } from "../../../../model/keys.ts";
import { isDetached, referenceToRun } from "../../../../model/run/ownership.ts";
import { countByKind, describeObligation, obligationOf } from "../../../../model/run/obligation.ts";
import type { StoredRun } from "../../../../model/run/stored-run.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { counted, firstFew } from "../../../../util/words.ts";
import { tiePatch } from "../../adapters/patches.ts";
import { childSelector, instanceSelector } from "../../adapters/selectors.ts";
import { ClusterRecord, metadataSchema } from "../../record/cluster-record.ts";
import { fileDebt, findDebts, isBarredFromDebts, owedOutside } from "../../record/debts.ts";
import { isNamespaceDeleted, NAMESPACE_DELETED } from "../../record/evacuation.ts";
import { readRemains } from "../../record/survivor.ts";
import type { Assignment } from "../identity.ts";
import { findHeads } from "./holdings.ts";

const MAX_NAMED = 20;
const UNINSTALLED = "Wakeless was uninstalled";

/**
 * To be called before the records are let go. What a run owes whose record goes then becomes a debt. A run that stays
 * keeps its ledger, which nothing acts on any more. With `allGo` none stays.
 */
export async function accountForLedgers(
  client: KubeClient,
  assignment: Assignment,
  allGo: boolean,
  say: Feedback["say"],
): Promise<void> {
  for (const { name: uid, namespace } of await findHeads(client, assignment)) {
    const run = await readRemains(new ClusterRecord(client, systemClock, { name: uid, namespace, uid }));
    if (!run) continue;
    await attachClaims(client, run, assignment);
    const entries = owedOutside(run);
    if (entries.length === 0) continue;
    const why = (await isNamespaceDeleted(client, namespace)) ? NAMESPACE_DELETED : UNINSTALLED;
    const goes = allGo || why === NAMESPACE_DELETED || (await isDeleted(client, run));
    const debt = goes ? await fileDebt(client, run, entries, why, Date.now()).catch(unlessBarred) : undefined;
    const fate = debt === undefined ? "Nothing will remove these:" : `That is now the Debt ${debt}.`;
    const owed = entries.map(([, entry]) => obligationOf(entry));
    say("caution", `Workflow ${namespace}/${run.metadata.name} still owes ${countByKind(owed)}. ${fate}`);
    if (debt !== undefined) continue;
    // Of a run that goes, this is the last trace.
    for (const line of firstFew(owed, describeObligation, goes ? Infinity : MAX_NAMED)) say("caution", `  ${line}`);
  }
}

/** Says whether any instance has debts, which deleting their definition would lose. */
export async function reportDebts(
  client: KubeClient,
  { instanceId, served }: Assignment,
  say: Feedback["say"],
): Promise<boolean> {
  const own = await findDebts(client, [instanceSelector(instanceId), served && `${LABEL.namespace}=${served}`]);
  if (own.length === 0) return (await findDebts(client, [])).length > 0;
  say("caution", `${counted(own.length, "debt")} and their definition stay. \`wakeless audit -A\` lists what is owed.`);
  return true;
}

/** No teardown will mount them, so they are to go with their run. */
async function attachClaims(client: KubeClient, run: StoredRun, { instanceId }: Assignment): Promise<void> {
  const { namespace, uid } = run.metadata;
  const [claims, selectors] = [{ resource: CLAIMS, namespace }, { labelSelector: childSelector(instanceId, uid) }];
  for (const claim of (await client.list(claims, selectors, (item) => metadataSchema.parse(item))).filter(isDetached)) {
    await client.mergePatch({ ...claims, name: claim.metadata.name }, tiePatch(claim, referenceToRun(run)));
  }
}

async function isDeleted(client: KubeClient, { metadata: { name, namespace, uid } }: StoredRun): Promise<boolean> {
  const object = await client.get({ resource: WORKFLOWS, namespace, name, metadataOnly: true });
  const workflow = metadataSchema.optional().parse(object)?.metadata;
  return workflow?.uid !== uid || Boolean(workflow.deletionTimestamp);
}

function unlessBarred(error: unknown): undefined {
  if (!isBarredFromDebts(error)) throw error;
}
