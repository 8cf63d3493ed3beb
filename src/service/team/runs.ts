// One run, for a caller of a server: to find it, and to create it.
import { aimSetting } from "../../engine/edits/suspension.ts";
import { documentOf } from "../../model/input/documents.ts";
import { gatherTemplates, resolveTemplates } from "../../model/input/templates.ts";
import type { Overrides } from "../../model/input/workflow-input.ts";
import { LABEL } from "../../model/keys.ts";
import type { DataMap } from "../../model/manifest/data.ts";
import type { ChangeRequest } from "../../model/run/actions.ts";
import { isArchivedCopy } from "../../model/run/archived.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { hasReason, UsageError } from "../../model/service-errors.ts";
import { LATEST, pinnedName, referenceTo } from "../../util/reference.ts";
import { originKindOf } from "../input/subject.ts";
import { checkSubject } from "../input/workflow.ts";
import type { RunService, StartedRun } from "../run-service.ts";
import { fetchTemplate, findInCatalog } from "./catalog.ts";
import { placed } from "./placing.ts";
import type { Session } from "./session.ts";

/** A run, and the service that has read it. */
export interface Found {
  readonly run: StoredRun;
  readonly runs: RunService;
}

function notFound(what: string): UsageError {
  return new UsageError(`${what} not found`, { reason: "NotFound" });
}

/** For whoever has only a UID and may not read the run, it is not there: its name is not theirs to learn. */
function hiding(missing: UsageError): (error: unknown) => never {
  return (error) => {
    throw hasReason(error, "Forbidden") ? missing : error;
  };
}

/** `@latest` as `NAME@UID`. Any other name stays as it is. */
export async function resolveLatest(session: Session, { namespace, name }: RunName): Promise<string> {
  if (name !== LATEST) return name;
  const { index } = session.site;
  await session.authorize({ verb: "list", resource: "workflows", namespace });
  await index.ready();
  const [newest] = index.select({ namespace }, 1);
  // Times have whole seconds.
  const [latest] = index
    .select({ namespace, createdAfter: newest?.createdAt })
    .sort((a, b) => b.firstVersion - a.firstVersion);
  if (!latest) throw notFound(`a workflow in namespace ${namespace}`);
  return referenceTo(latest);
}

/** Live, or else from the archive. */
export async function findRun(session: Session, wanted: RunName, uid?: string): Promise<Found> {
  const runs = session.runsIn(wanted.namespace);
  const name = await resolveLatest(session, wanted);
  const run = await runs.get({ ...wanted, name: uid === undefined ? name : referenceTo({ name, uid }) });
  const isOurs = run?.metadata.labels?.[LABEL.instanceId] === session.site.host.instanceId;
  // A local run has no instance, whatever its labels say.
  if (run && (isOurs || (await runs.place()).home !== undefined)) return { run, runs };
  throw notFound(`workflow "${wanted.name}"`);
}

/** For a change, which the archive's copy cannot take. */
export async function findLiveRun(session: Session, wanted: RunName): Promise<Found> {
  const found = await findRun(session, wanted);
  if (isArchivedCopy(found.run))
    throw new UsageError(`workflow "${wanted.name}" is only in the archive`, { reason: "NotFound" });
  return found;
}

export async function findArchived(
  session: Session,
  wanted: {
    readonly uid?: string | undefined;
    readonly namespace?: string | undefined;
    readonly name?: string | undefined;
  },
): Promise<Found> {
  const namespace = session.scopeOf(wanted.namespace);
  const check = (place: Partial<RunName>): Promise<void> =>
    session.authorize({ verb: "get", resource: "workflows", namespace: place.namespace, name: place.name });
  if (namespace !== undefined && wanted.name !== undefined) await check({ namespace, name: wanted.name });
  const run = await session.site.host.archive?.find({ ...wanted, namespace });
  const missing = notFound(`archived workflow "${wanted.uid ?? wanted.name}"`);
  if (!run) throw missing;
  await check(run.metadata).catch(hiding(missing));
  return { run, runs: session.runsIn(run.metadata.namespace) };
}

/** Live, or else from the archive. */
export async function findByUid(session: Session, uid: string): Promise<Found> {
  await session.site.index.ready();
  const live = session.site.index.get(uid);
  if (!live) return findArchived(session, { uid });
  return findRun(session, live, uid).catch(hiding(notFound(`archived workflow "${uid}"`)));
}

export interface Creation {
  readonly namespace: string;
  readonly overrides?: Overrides;
  /** It checks the run and the caller's right to create it, and creates nothing. */
  readonly isDryRun?: boolean | undefined;
}

/** `subject` is a Workflow, or what one is made from. Resolves to the Workflow in Argo's shape. */
async function start(
  session: Session,
  subject: DataMap,
  { namespace, overrides = {}, isDryRun }: Creation,
): Promise<unknown> {
  await session.authorize({ verb: "create", resource: "workflows", namespace });
  const input = checkSubject(documentOf(subject, "workflow"), overrides, () => {});
  const workflow = placed(session, "Workflow", namespace, input.object);
  if (!isDryRun) {
    const request = { documents: [documentOf(workflow, "workflow")], where: "the request", overrides: {} };
    return objectOf(await session.runsIn(namespace).submit(request));
  }
  resolveTemplates(input, await gatherTemplates(input.workflow, [], fetchTemplate(session, namespace)), () => {});
  return workflow;
}

export function createRun(session: Session, workflow: DataMap, creation: Creation): Promise<unknown> {
  return start(session, placed(session, "Workflow", creation.namespace, workflow), creation);
}

/** `from.kind` is in any of the spellings that `kubectl` takes. */
export async function submitFrom(
  session: Session,
  from: { kind: string; name: string },
  creation: Creation,
): Promise<unknown> {
  const kind = originKindOf(from.kind);
  if (!kind) throw new UsageError("resourceKind: must be WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow");
  const origin = await findInCatalog(session, { kind, name: from.name, namespace: creation.namespace });
  const { name, uid } = origin.metadata;
  // As a scheduled run is, so that it counts for the CronWorkflow's concurrency policy and history.
  const owner = { apiVersion: origin["apiVersion"], kind: origin["kind"], name, uid, controller: true };
  const ownerReference = creation.overrides?.ownerReference ?? (owner.kind === "CronWorkflow" ? owner : undefined);
  return start(session, origin, { ...creation, overrides: { ...creation.overrides, ownerReference } });
}

/** Resolves to the run as it is afterwards. */
export async function changeRun({ run, runs }: Found, requests: readonly ChangeRequest[]): Promise<StoredRun> {
  const name = pinnedName(run.metadata);
  for (const request of requests) await runs.changeOne(name, request);
  return (await runs.get(name)) ?? run;
}

export function answerSteps(
  found: Found,
  selector: string,
  answer: Parameters<typeof aimSetting>[2],
): Promise<StoredRun> {
  return changeRun(found, aimSetting(found.run, selector, answer));
}

export function objectOf(started: StartedRun): unknown {
  if (started.driver === "caller") throw new Error("a server must not drive a run itself");
  return started.object;
}
