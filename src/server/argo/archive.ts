// The routes for the archive. Where there is none, it is empty.
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import { toArgoRun } from "../../model/record/argo-status.ts";
import { listArchived } from "../../service/team/listing.ts";
import { findArchived } from "../../service/team/runs.ts";
import type { Session } from "../../service/team/session.ts";
import { resubmit, resubmitSchema, retry, retrySchema } from "./changes.ts";
import { labelSelector, namePart, pageSchema, queryOf, sendPage } from "./lists.ts";
import { NOTHING, type Route, route } from "./route.ts";

const ARCHIVE = "/api/v1/archived-workflows";

const namespace = z.string().optional();
const naming = z.object({ namespace, name: namePart.optional() });
const labelsReply = z.object({ items: z.array(z.string()) });

async function labels(
  session: Session,
  wanted: string | undefined,
  key?: string,
): Promise<z.infer<typeof labelsReply>> {
  await session.authorize({ verb: "list", resource: "workflows", namespace: wanted });
  return { items: (await session.site.host.archive?.labels(session.scopeOf(wanted), key)) ?? [] };
}

export const archiveRoutes: Route[] = [
  route(
    {
      id: "ListArchivedWorkflows",
      method: "GET",
      path: ARCHIVE,
      summary: "List archived runs, newest first",
      query: pageSchema.extend({ namespace, namePrefix: namePart.optional() }),
      reply: { listOf: "Workflow" },
    },
    ({ session, query, call }) => {
      const selection = queryOf(query.namespace, query);
      const name =
        selection.name ?? (query.namePrefix ? { filter: "Prefix" as const, text: query.namePrefix } : undefined);
      return sendPage(call, { ...selection, name }, query, (wanted, limit) => listArchived(session, wanted, limit));
    },
  ),
  route(
    {
      id: "GetArchivedWorkflow",
      method: "GET",
      path: `${ARCHIVE}/{uid?}`,
      summary:
        "Read an archived run, by its UID or by its namespace and name. With shape=record it has Wakeless's own fields.",
      query: naming.extend({ shape: z.literal("record").optional() }),
      reply: "Workflow",
    },
    async ({ session, path, query: { shape, ...name } }) => {
      if (path.uid === undefined && (name.name === undefined || name.namespace === undefined)) {
        throw new HTTPException(400, { message: "give a UID, or a namespace and a name" });
      }
      const { run } = await findArchived(session, { ...name, ...path });
      return shape ? run : toArgoRun(run);
    },
  ),
  route(
    {
      id: "DeleteArchivedWorkflow",
      method: "DELETE",
      path: `${ARCHIVE}/{uid}`,
      summary: "Remove a run from the archive",
      query: naming,
      reply: NOTHING,
    },
    async ({ session, path, query }) => {
      const { metadata } = (await findArchived(session, { ...query, ...path })).run;
      await session.authorize({
        verb: "delete",
        resource: "workflows",
        namespace: metadata.namespace,
        name: metadata.name,
      });
      await session.site.host.archive?.remove(metadata.uid);
      return {};
    },
  ),
  route(
    {
      id: "RetryArchivedWorkflow",
      method: "PUT",
      path: `${ARCHIVE}/{uid}/retry`,
      summary: "Retry an archived run that is still live",
      body: retrySchema,
      reply: "Workflow",
    },
    async ({ session, path, body }) => retry(await findArchived(session, path), body),
  ),
  route(
    {
      id: "ResubmitArchivedWorkflow",
      method: "PUT",
      path: `${ARCHIVE}/{uid}/resubmit`,
      summary: "Start a new run like an archived one",
      body: resubmitSchema,
      reply: "Workflow",
    },
    async ({ session, path, body }) => resubmit(session, await findArchived(session, path), body),
  ),
  route(
    {
      id: "ListArchivedWorkflowLabelKeys",
      method: "GET",
      path: `${ARCHIVE}-label-keys`,
      summary: "List the keys of archived runs' labels",
      query: z.object({ namespace }),
      reply: labelsReply,
    },
    ({ session, query }) => labels(session, query.namespace),
  ),
  route(
    {
      id: "ListArchivedWorkflowLabelValues",
      method: "GET",
      path: `${ARCHIVE}-label-values`,
      summary: "List the values of the label whose key is the selector",
      query: z.object({ namespace, "listOptions.labelSelector": labelSelector }),
      reply: labelsReply,
    },
    async ({ session, query }) => {
      const [only, ...others] = query["listOptions.labelSelector"]?.matchExpressions ?? [];
      if (!only || others.length > 0)
        throw new HTTPException(400, { message: "listOptions.labelSelector: must be one key" });
      return labels(session, query.namespace, only.key);
    },
  ),
];
