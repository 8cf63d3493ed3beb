// A run that still owes something although its Workflow has gone, as a client finds it: by its record, or by its debt.
import { randomBytes } from "node:crypto";
import { chooseAbandoned } from "../../../engine/edits/abandon.ts";
import { hasStatus, isOvertaken } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { RECORDS } from "../../../kube/resources.ts";
import { ActionRefusal } from "../../../model/errors.ts";
import type { Report } from "../../../model/feedback.ts";
import { LABEL, REQUEST_PREFIX } from "../../../model/keys.ts";
import { MAX_RUN_NAME_LENGTH } from "../../../model/manifest/rules/names.ts";
import type { Abandonment, ChangeEffect } from "../../../model/run/actions.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { pause } from "../../../util/clock.ts";
import { systemClock } from "../../../util/system-clock.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { ClusterRecord, DamagedRecordError, isGuarding, metadataSchema } from "./cluster-record.ts";
import { type Debt, findDebts, owedOutside, reduceDebt } from "./debts.ts";
import { standIn } from "./remains.ts";
import type { AnnotatedRequest } from "./workflow-object.ts";

const ANSWER = { looks: 25, pauseMs: 200 };

export interface Survivor {
  /** As one that is being deleted. */
  readonly run: StoredRun;
  abandon(request: Abandonment, report: Report): Promise<ChangeEffect>;
}

type Wanted = Omit<RunRef, "uid"> & { readonly uid: string | undefined };

/** With no UID it is the latest of that name. The caller has found that no Workflow is. */
export async function findSurvivor(client: KubeClient, wanted: Wanted): Promise<Survivor | undefined> {
  const record = await findRecord(client, wanted);
  const run = record && (await readRemains(record));
  if (run) return { run, abandon: (request, report) => askController(client, record, run, request, report) };
  const { name, namespace, uid } = wanted;
  if (name.length > MAX_RUN_NAME_LENGTH) return undefined;
  const debts = await findDebts(client, [`${LABEL.namespace}=${namespace}`, `${LABEL.workflow}=${name}`]);
  const debt = debts.find(
    (each) => each.damage === undefined && (uid ?? each.run.metadata.uid) === each.run.metadata.uid,
  );
  if (!debt) return undefined;
  const metadata = { ...debt.run.metadata, deletionTimestamp: debt.objects.at(-1)?.creationTimestamp };
  return { run: { ...debt.run, metadata }, abandon: (request) => forgive(client, debt, request) };
}

/** One that still guards something, and has not been read yet. */
export async function findRecord(
  client: KubeClient,
  { name, namespace, uid }: Wanted,
): Promise<ClusterRecord | undefined> {
  if (name.length > MAX_RUN_NAME_LENGTH) return undefined;
  const selectors = { labelSelector: `${LABEL.workflow}=${name}` };
  const heads = await client
    .list(
      { resource: RECORDS, namespace, metadataOnly: true },
      selectors,
      (item) => metadataSchema.parse(item).metadata,
    )
    .catch((error: unknown) => {
      if (!hasStatus(error, 403, 404)) throw error;
      return [];
    });
  const [head] = heads
    .filter((each) => isGuarding(each) && (uid ?? each.name) === each.name)
    .sort((a, b) => b.creationTimestamp.localeCompare(a.creationTimestamp));
  return head && new ClusterRecord(client, systemClock, { name, namespace, uid: head.name });
}

/** Undefined once the record guards nothing. Each reading fetches only what has been added. */
export async function readRemains(record: ClusterRecord): Promise<StoredRun | undefined> {
  try {
    await record.read();
  } catch (error) {
    if (error instanceof DamagedRecordError) return undefined;
    throw error;
  }
  if (!record.head || !isGuarding(record.head)) return undefined;
  standIn(record, record.head, Date.now());
  return record.recorded.copy();
}

/** The head takes the request in the Workflow's place, and the record has the answer. */
async function askController(
  client: KubeClient,
  record: ClusterRecord,
  { metadata: { name, namespace, uid }, status }: StoredRun,
  request: Abandonment,
  report: Report,
): Promise<ChangeEffect> {
  const id = `${Date.now()}-${randomBytes(4).toString("hex")}`;
  const annotated: AnnotatedRequest = { uid, retries: status?.retries ?? 0, request };
  const patch = { metadata: { annotations: { [REQUEST_PREFIX + id]: JSON.stringify(annotated) } } };
  try {
    await client.mergePatch({ resource: RECORDS, namespace, name: uid, metadataOnly: true }, patch);
  } catch (error) {
    if (isOvertaken(error)) return "gone";
    throw error;
  }
  for (let look = 0; look < ANSWER.looks; look++) {
    await pause(systemClock, ANSWER.pauseMs);
    const run = await readRemains(record);
    const answer = run?.status?.requests?.find((each) => each.id === id);
    if (answer?.refusal !== undefined) throw new ActionRefusal(answer.refusal);
    if (answer || !run) return "changed";
  }
  const message = `no controller has answered yet. The request stays on the record of ${name} until one does.`;
  report({ severity: "warning", message });
  return "changed";
}

/** No controller watches a debt, so the client changes it itself. */
async function forgive(client: KubeClient, debt: Debt, request: Abandonment): Promise<ChangeEffect> {
  const chosen = new Map(chooseAbandoned(debt.run, request));
  const kept = owedOutside(debt.run).filter(([key]) => !chosen.has(key));
  await reduceDebt(client, debt, kept);
  return "changed";
}
