// The routes for templates, CronWorkflows and bindings, which are alike for each kind.
import * as z from "zod";
import { type CatalogKind, type CatalogName, pluralOf } from "../../model/catalog.ts";
import { matchesSelector } from "../../model/manifest/selector.ts";
import {
  createInCatalog,
  findInCatalog,
  lint,
  listCatalog,
  replaceInCatalog,
  suspendSchedule,
} from "../../service/team/catalog.ts";
import { checked } from "../request.ts";
import { deleteAsAsked, deletionSchema } from "./deletion.ts";
import { count, labelSelector } from "./lists.ts";
import { anObject, NOTHING, type Route, route } from "./route.ts";
import { createOptionsField } from "./workflows.ts";

const listSchema = z.object({
  "listOptions.labelSelector": labelSelector,
  "listOptions.limit": count,
  "listOptions.continue": count,
  namePattern: z.string().optional(),
});

const namedSchema = z.object({ metadata: z.object({ name: z.string().min(1) }) });

function nameIn(kind: CatalogKind, { namespace, name = "" }: { namespace?: string; name?: string }): CatalogName {
  return { kind, namespace, name };
}

function listRoute(kind: CatalogKind, path: `${string}/{namespace?}` | "/api/v1/cluster-workflow-templates"): Route {
  return route(
    { id: `List${kind}s`, method: "GET", path, summary: `List ${kind}s`, query: listSchema, reply: { listOf: kind } },
    async ({ session, call, query }) => {
      const { "listOptions.labelSelector": selector, "listOptions.continue": offset = 0, namePattern = "" } = query;
      const all = (await listCatalog(session, kind, call.req.param("namespace"))).filter(
        ({ metadata }) => metadata.name.includes(namePattern) && matchesSelector(selector, metadata.labels),
      );
      const end = offset + (query["listOptions.limit"] || Infinity);
      return { metadata: { continue: end < all.length ? String(end) : undefined }, items: all.slice(offset, end) };
    },
  );
}

/** `field` is the one of a request's body that holds the object. */
function routesOf(kind: CatalogKind, base: string, field: "template" | "cronWorkflow"): Route[] {
  const one = `${base}/{name}`;
  const body = z.object({ [field]: anObject, createOptions: createOptionsField }).transform((given) => ({
    object: anObject.parse(given[field]),
    isDryRun: Boolean(createOptionsField.parse(given["createOptions"])?.dryRun?.length),
  }));
  return [
    route(
      { id: `Create${kind}`, method: "POST", path: base, summary: `Check a ${kind}, and store it`, body, reply: kind },
      async (request) => {
        const {
          session,
          call,
          body: { object, isDryRun },
        } = request;
        const name = nameIn(kind, call.req.param());
        await session.authorize({ verb: "create", resource: pluralOf(kind), namespace: name.namespace });
        return createInCatalog(session, name, object, isDryRun);
      },
    ),
    route(
      { id: `Lint${kind}`, method: "POST", path: `${base}/lint`, summary: `Check a ${kind}`, body, reply: kind },
      (request) => lint(request.session, kind, request.call.req.param("namespace"), request.body.object),
    ),
    route({ id: `Get${kind}`, method: "GET", path: one, summary: `Read a ${kind}`, reply: kind }, ({ session, call }) =>
      findInCatalog(session, nameIn(kind, call.req.param())),
    ),
    route(
      { id: `Update${kind}`, method: "PUT", path: `${base}/{name?}`, summary: `Replace a ${kind}`, body, reply: kind },
      ({ session, call, body: { object } }) => {
        // The `argo` command names it in the body alone.
        const { namespace, name = checked(namedSchema, object).metadata.name } = call.req.param();
        return replaceInCatalog(session, { kind, namespace, name }, object);
      },
    ),
    route(
      {
        id: `Delete${kind}`,
        method: "DELETE",
        path: one,
        summary: `Delete a ${kind}`,
        query: deletionSchema,
        reply: NOTHING,
      },
      async ({ session, call, query }) => {
        const name = nameIn(kind, call.req.param());
        const { metadata } = await findInCatalog(session, name);
        return deleteAsAsked(session, pluralOf(kind), metadata, query, () =>
          session.catalog.delete(name, metadata.uid),
        );
      },
    ),
  ];
}

function suspensionRoute(verb: "Suspend" | "Resume"): Route {
  const path = `/api/v1/cron-workflows/{namespace}/{name}/${verb === "Suspend" ? "suspend" : "resume"}` as const;
  return route(
    {
      id: `${verb}CronWorkflow`,
      method: "PUT",
      path,
      summary: `${verb} a schedule`,
      body: NOTHING,
      reply: "CronWorkflow",
    },
    (request) => suspendSchedule(request.session, { kind: "CronWorkflow", ...request.path }, verb === "Suspend"),
  );
}

export const catalogRoutes: Route[] = [
  listRoute("WorkflowTemplate", "/api/v1/workflow-templates/{namespace?}"),
  ...routesOf("WorkflowTemplate", "/api/v1/workflow-templates/{namespace}", "template"),
  listRoute("ClusterWorkflowTemplate", "/api/v1/cluster-workflow-templates"),
  ...routesOf("ClusterWorkflowTemplate", "/api/v1/cluster-workflow-templates", "template"),
  listRoute("CronWorkflow", "/api/v1/cron-workflows/{namespace?}"),
  ...routesOf("CronWorkflow", "/api/v1/cron-workflows/{namespace}", "cronWorkflow"),
  suspensionRoute("Suspend"),
  suspensionRoute("Resume"),
  listRoute("WorkflowEventBinding", "/api/v1/workflow-event-bindings/{namespace?}"),
];
