// Reads and writes objects, with the requests that kubectl would send.
import * as z from "zod";
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import { collectionPath, objectPath, type Query, withQuery } from "../../../kube/resources.ts";
import { fromPlain } from "../../../expression/json.ts";
import { dryRunOf } from "../../../model/manifest/resource/flags.ts";
import { parseJsonPath } from "../../../model/manifest/resource/json-path.ts";
import { marked, markOf } from "./marks.ts";
import { type Handled, liveSchema, type WrittenObject } from "./objects.ts";
import type { Request } from "./requests.ts";
import { named, type Session, type Subject } from "./session.ts";

const PAGE_SIZE = 250;

const pageSchema = z.object({
  metadata: z.object({ continue: z.string().optional() }),
  items: z.array(liveSchema).nullish(),
});

/** The object of that name, or all that the selectors match. */
export async function read(session: Session, subject: Subject, mayBeMissing: boolean): Promise<Handled[]> {
  const { name } = subject;
  if (name === undefined) return list(session, subject);
  try {
    const answer = await session.send({ method: "GET", path: subresourcePath(session, { ...subject, name }) });
    return [{ ...subject, object: liveSchema.parse(answer) }];
  } catch (error) {
    if (mayBeMissing && isNotFound(error)) return [];
    throw error;
  }
}

async function list({ send, flags: { options } }: Session, subject: Subject): Promise<Handled[]> {
  const { apiVersion, kind } = subject.resource;
  const query = { labelSelector: options.selector, fieldSelector: options["field-selector"], limit: PAGE_SIZE };
  const found: Handled[] = [];
  let token: string | undefined;
  do {
    const path = withQuery(collectionPath(subject), { ...query, continue: token });
    const page = pageSchema.parse(await send({ method: "GET", path }));
    // The items of a list do not say what they are.
    for (const item of page.items ?? [])
      found.push({ ...subject, namespace: item.metadata.namespace, object: { apiVersion, kind, ...item } });
    token = page.metadata.continue;
  } while (token);
  return options["sort-by"] === undefined ? found : sortedBy(options["sort-by"], found);
}

/** kubectl lets the path go without its braces and its first dot. */
function sortedBy(path: string, found: readonly Handled[]): Handled[] {
  const query = parseJsonPath(`{.${path.replaceAll(/^\{?\.?|\}$/g, "")}}`);
  const { compare } = new Intl.Collator("en", { numeric: true });
  const keyed = found.map((handled) => ({ handled, key: query(fromPlain(handled.object)) }));
  return keyed.sort((one, other) => compare(one.key, other.key)).map(({ handled }) => handled);
}

function subresourcePath({ flags }: Session, subject: Subject): string {
  return [objectPath(named(subject)), flags.options.subresource].filter(Boolean).join("/");
}

const VALIDATION: Readonly<Record<string, string>> = { warn: "Warn", ignore: "Ignore", false: "Ignore" };
const PATCH_TYPES: ReadonlyMap<string, string> = new Map([
  ["strategic", "application/strategic-merge-patch+json"],
  ["merge", "application/merge-patch+json"],
  ["json", "application/json-patch+json"],
]);

/** Under kubectl's own name the server also keeps up the annotation that a later `kubectl apply` goes by. */
const FIELD_MANAGER = "kubectl";

async function write(session: Session, subject: Subject, request: Request, query: Query = {}): Promise<Handled> {
  const { validate = "strict", "field-manager": fieldManager = FIELD_MANAGER } = session.flags.options;
  const dryRun = dryRunOf(session.flags) && "All";
  const path = withQuery(request.path, {
    fieldManager,
    dryRun,
    fieldValidation: VALIDATION[validate] ?? "Strict",
    ...query,
  });
  return { ...subject, object: liveSchema.parse(await session.send({ ...request, path })) };
}

export async function create(session: Session, subject: Subject, body: WrittenObject, query?: Query): Promise<Handled> {
  const request = { method: "POST", path: collectionPath(subject), body, isOnceOnly: true } as const;
  return { ...(await write(session, subject, request, query)), isNew: true };
}

/** With a version that no object has, an apply can only create: it conflicts with one that has been made meanwhile. */
const STALE = "1";

/** Always on the server. Without `--server-side` it overrules other managers, as kubectl's own merge does. */
export async function apply(session: Session, subject: Subject, body: WrittenObject, mark?: string): Promise<Handled> {
  const { "server-side": serverSide, "force-conflicts": forceConflicts, overwrite } = session.flags.options;
  const path = objectPath(named(subject));
  const found = await read(session, subject, true).catch((error: unknown) => {
    // Only what is known to be new may get the mark.
    if (mark || !hasStatus(error, 403)) throw error;
  });
  const existing = found?.[0]?.object;
  const isAbsent = found?.length === 0;
  // The server drops a label that is not applied again, and its maker may still have to find the object by it.
  const labelled = marked(body, existing ? markOf(existing) : mark);
  const mustBeAbsent = isAbsent && mark !== undefined;
  const sent = mustBeAbsent ? { ...labelled, metadata: { ...labelled.metadata, resourceVersion: STALE } } : labelled;
  const request = { method: "PATCH", path, body: sent, contentType: "application/apply-patch+yaml" } as const;
  const force = serverSide === "true" ? forceConflicts === "true" : overwrite !== "false";
  try {
    const applied = await write(session, subject, request, { force });
    const isOwn = mark !== undefined && markOf(applied.object) === mark;
    return {
      ...applied,
      isNew: isOwn || (found !== undefined && applied.object.metadata.uid !== existing?.metadata.uid),
    };
  } catch (error) {
    // kubectl needs no right to patch what does not exist yet.
    if (isAbsent && hasStatus(error, 403)) return create(session, subject, labelled);
    const hasAppeared = mustBeAbsent && hasStatus(error, 409) && (await read(session, subject, true)).length > 0;
    if (hasAppeared) return apply(session, subject, body, mark);
    throw error;
  }
}

export async function replace(session: Session, subject: Subject, object: WrittenObject): Promise<Handled> {
  const path = objectPath(named(subject));
  // Some kinds take no update without a version.
  const resourceVersion =
    object.metadata.resourceVersion || (await read(session, subject, false))[0]?.object.metadata.resourceVersion;
  const body = { ...object, metadata: { ...object.metadata, resourceVersion } };
  return write(session, subject, { method: "PUT", path, body });
}

export async function patch(session: Session, subject: Subject, strategy: string, body: unknown): Promise<Handled> {
  const contentType = PATCH_TYPES.get(strategy);
  if (!contentType) throw new Error(`mergeStrategy must be strategic, merge or json, not '${strategy}'`);
  const path = subresourcePath(session, subject);
  const request = { method: "PATCH", path, body, contentType, isOnceOnly: strategy === "json" } as const;
  return write(session, subject, request, { fieldValidation: "Warn" }).catch((cause: unknown) => {
    if (strategy !== "strategic" || !hasStatus(cause, 415)) throw cause;
    throw new Error(`a ${subject.resource.kind} takes no strategic patch: set mergeStrategy to merge or json`, {
      cause,
    });
  });
}
