// Templates, schedules and bindings, for a caller of a server.
import type { Catalog } from "../../backends/host.ts";
import { type CatalogKind, type CatalogName, type CatalogObject, catalogObjectSchema } from "../../model/catalog.ts";
import { accept } from "../../model/feedback.ts";
import { documentOf } from "../../model/input/documents.ts";
import { gatherTemplates } from "../../model/input/templates.ts";
import { withAdditionsAnnotated } from "../../model/input/workflow-input.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { checkDocument } from "../../model/manifest/check.ts";
import { type DataMap, mapAt, memberAt } from "../../model/manifest/data.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { checkLinks, Sources } from "../../model/manifest/lint/links.ts";
import { isError, type Problem } from "../../model/manifest/problem.ts";
import type { SourceRef } from "../../model/manifest/rules/imports.ts";
import { conformSpec } from "../../model/manifest/usage.ts";
import { hasReason, UsageError } from "../../model/service-errors.ts";
import { placed } from "./placing.ts";
import type { Session } from "./session.ts";

const MAX_CONFLICTS = 20;
/** What has happened to an object is not undone by a new version of it. */
const LASTING_ANNOTATIONS: readonly string[] = [ANNOTATION.deliveries, ANNOTATION.lastUsedSchedule];

/** A template with no instance ID is everybody's. */
function isServed(session: Session, kind: CatalogKind, { metadata }: CatalogObject): boolean {
  const owner = metadata.labels?.[LABEL.instanceId];
  return owner === session.site.host.instanceId || (owner === undefined && kind.endsWith("Template"));
}

export async function listCatalog(
  session: Session,
  kind: CatalogKind,
  namespace: string | undefined,
): Promise<CatalogObject[]> {
  const objects = await session.catalog.list(kind, session.scopeOf(namespace));
  return objects.filter((object) => isServed(session, kind, object));
}

export async function findInCatalog(session: Session, name: CatalogName): Promise<CatalogObject> {
  const object = await session.catalog.get({ ...name, namespace: session.scopeOf(name.namespace) });
  if (object && isServed(session, name.kind, object)) return object;
  throw new UsageError(`${name.kind} "${name.name}" not found`, { reason: "NotFound" });
}

export function fetchTemplate(
  session: Session,
  namespace: string | undefined,
): (ref: SourceRef) => Promise<SourceDocument | undefined> {
  return async (ref) => {
    const isReachable = namespace !== undefined || ref.kind === "ClusterWorkflowTemplate";
    const object = isReachable ? await session.catalog.get({ ...ref, namespace }) : undefined;
    return object && documentOf(object, `${ref.kind.toLowerCase()}/${ref.name}`);
  };
}

function refuse(object: DataMap, problems: readonly Problem[]): void {
  const { locate } = documentOf(object, String(object["kind"]).toLowerCase());
  accept(
    problems.map((problem) => locate({ ...problem, severity: "error" })),
    () => {},
  );
}

/** As `wakeless lint`, with the templates that are stored. Resolves to the object as it would be sent. */
export async function lint(
  session: Session,
  kind: CatalogKind | "Workflow",
  wanted: string | undefined,
  given: DataMap,
): Promise<DataMap> {
  const namespace = wanted === undefined ? undefined : session.scopeOf(wanted);
  const object = placed(session, kind, namespace, given);
  const isFault = (problem: Problem): boolean => isError(problem) || Boolean(problem.isTolerated);
  refuse(object, checkDocument(object).filter(isFault));
  const spec = conformSpec(
    memberAt(object, "spec", ...(kind === "CronWorkflow" ? ["workflowSpec"] : [])),
    new Findings(),
  );
  const stored = await gatherTemplates({ spec }, [], fetchTemplate(session, namespace));
  const sources = new Sources([object, ...stored.map(({ value }) => value)].map((value) => ({ fileName: "", value })));
  const { problems, absent } = checkLinks({ fileName: "", value: object }, sources);
  // A ClusterWorkflowTemplate may call a template that each namespace has of its own.
  const missing = absent.filter((source) => namespace !== undefined || source.startsWith("Cluster"));
  refuse(object, [
    ...problems.filter(isFault),
    ...missing.map((source): Problem => ({ severity: "error", path: [], message: `there is no ${source}` })),
  ]);
  return object;
}

/** What it refers to may come later, and a feature that is not supported stops only the runs that use it. */
function checked(session: Session, place: Omit<CatalogName, "name">, given: DataMap): DataMap {
  const object = placed(session, place.kind, session.scopeOf(place.namespace), given);
  const mayLack = place.kind.endsWith("Template");
  refuse(
    object,
    checkDocument(object).filter((problem) => isError(problem) && !(mayLack && problem.unsupported)),
  );
  return mayLack ? withAdditionsAnnotated(object) : object;
}

export async function createInCatalog(
  session: Session,
  place: Omit<CatalogName, "name">,
  given: DataMap,
  isDryRun = false,
): Promise<DataMap> {
  const object = checked(session, place, given);
  return isDryRun ? object : session.catalog.create(place, object);
}

/** Reads, changes and writes, again if someone else was quicker. */
export async function editInCatalog(
  catalog: Catalog,
  name: CatalogName,
  change: (stored: CatalogObject) => CatalogObject,
): Promise<CatalogObject> {
  for (let conflicts = 0; ; conflicts++) {
    const stored = await catalog.get(name);
    if (!stored) throw new UsageError(`${name.kind} "${name.name}" not found`, { reason: "NotFound" });
    const changed = change(stored);
    try {
      return await catalog.update(name, changed);
    } catch (error) {
      if (!hasReason(error, "Conflict") || conflicts === MAX_CONFLICTS) throw error;
    }
  }
}

/** If the object says which version it replaces, it replaces no other. Its creator stays. */
export async function replaceInCatalog(session: Session, name: CatalogName, given: DataMap): Promise<CatalogObject> {
  const object = checked(session, name, { ...given, metadata: { name: name.name, ...mapAt(given, "metadata") } });
  const written = mapAt(object, "metadata");
  if (written["name"] !== name.name)
    throw new UsageError(`metadata.name: must be "${name.name}", as in the request's path`);
  await findInCatalog(session, name);
  return editInCatalog(session.catalog, name, ({ metadata, status }) => {
    if ((memberAt(given, "metadata", "resourceVersion") || metadata.resourceVersion) !== metadata.resourceVersion) {
      throw new UsageError(`${name.kind} "${name.name}" has changed since it was read`, { reason: "Conflict" });
    }
    const merged = (section: "labels" | "annotations", lasts: (key: string) => boolean): DataMap =>
      Object.fromEntries([
        ...Object.entries(mapAt(written, section)).filter(([key]) => !lasts(key)),
        ...Object.entries(metadata[section] ?? {}).filter(([key]) => lasts(key)),
      ]);
    const { uid, resourceVersion, creationTimestamp } = metadata;
    const labels = merged("labels", (key) => key.startsWith(LABEL.creator) || key === LABEL.instanceId);
    const annotations = merged("annotations", (key) => LASTING_ANNOTATIONS.includes(key));
    const said = Object.entries({ ...written, uid, resourceVersion, creationTimestamp, labels, annotations });
    return catalogObjectSchema.parse({
      ...object,
      status,
      metadata: Object.fromEntries(said.filter(([, value]) => value !== null)),
    });
  });
}

export async function suspendSchedule(session: Session, name: CatalogName, suspend: boolean): Promise<CatalogObject> {
  await findInCatalog(session, name);
  return editInCatalog(session.catalog, name, (cron) => ({ ...cron, spec: { ...mapAt(cron, "spec"), suspend } }));
}
