// The routes that create, read and watch Workflows.
import * as z from "zod";
import { parsePairs } from "../../model/manifest/selector.ts";
import { toArgoRun } from "../../model/record/argo-status.ts";
import { hasReason } from "../../model/service-errors.ts";
import { lint } from "../../service/team/catalog.ts";
import { listRuns, watchRuns } from "../../service/team/listing.ts";
import { createRun, findRun, submitFrom } from "../../service/team/runs.ts";
import { messageOf } from "../../util/errors.ts";
import { parsed } from "../../util/parsed.ts";
import { hold } from "../request.ts";
import { Fields } from "./fields.ts";
import { count, namePart, pageSchema, queryOf, selectionSchema, sendPage } from "./lists.ts";
import { LintFailure, notImplemented, streamResults } from "./replies.ts";
import { anObject, type Route, route, unlessBlank } from "./route.ts";

export const WORKFLOWS = "/api/v1/workflows/{namespace}";

const text = unlessBlank(z.string());
const flag = unlessBlank(z.boolean());
const pairs = unlessBlank(parsed(parsePairs, "must be KEY=VALUE, joined by commas"));

export const parametersField = unlessBlank(z.array(z.string().regex(/^[^=]+=/, "must be NAME=VALUE"))).transform(
  (given = []) => new Map(given.map((each) => [each.slice(0, each.indexOf("=")), each.slice(each.indexOf("=") + 1)])),
);
export const createOptionsField = unlessBlank(z.object({ dryRun: unlessBlank(z.array(z.string())) }));

const submitOptionsSchema = z.object({
  name: text,
  generateName: text,
  entryPoint: text,
  parameters: parametersField,
  artifacts: unlessBlank(z.array(z.string())),
  serviceAccount: text,
  labels: pairs,
  annotations: pairs,
  ownerReference: unlessBlank(anObject),
  priority: unlessBlank(z.int()),
  podPriorityClassName: text,
  dryRun: flag,
  serverDryRun: flag,
});

export const workflowRoutes: Route[] = [
  route(
    {
      id: "CreateWorkflow",
      method: "POST",
      path: WORKFLOWS,
      summary: "Check a Workflow, and start it",
      body: z.object({ workflow: anObject, serverDryRun: flag, createOptions: createOptionsField }),
      reply: "Workflow",
    },
    ({ session, path, body }) =>
      createRun(session, body.workflow, {
        ...path,
        isDryRun: body.serverDryRun || Boolean(body.createOptions?.dryRun?.length),
      }),
  ),
  route(
    {
      id: "LintWorkflow",
      method: "POST",
      path: `${WORKFLOWS}/lint`,
      summary: "Check a Workflow, with the templates that it refers to",
      body: z.object({ workflow: anObject }),
      reply: "Workflow",
    },
    ({ session, path, body }) =>
      lint(session, "Workflow", path.namespace, body.workflow).catch((error: unknown) => {
        throw hasReason(error, "Invalid") ? new LintFailure(messageOf(error)) : error;
      }),
  ),
  route(
    {
      id: "SubmitWorkflow",
      method: "POST",
      path: `${WORKFLOWS}/submit`,
      summary: "Start a run of a template or a CronWorkflow",
      body: z.object({
        resourceKind: z.string(),
        resourceName: z.string(),
        submitOptions: unlessBlank(submitOptionsSchema),
      }),
      reply: "Workflow",
    },
    async ({ session, path, body }) => {
      const options = body.submitOptions ?? submitOptionsSchema.parse({});
      const { entryPoint, serviceAccount, artifacts, dryRun, serverDryRun, ...same } = options;
      if (artifacts?.length)
        throw notImplemented("submitOptions.artifacts is not supported. Create a Workflow that has them as arguments.");
      const overrides = { ...same, entrypoint: entryPoint, serviceAccountName: serviceAccount };
      return submitFrom(
        session,
        { kind: body.resourceKind, name: body.resourceName },
        {
          ...path,
          overrides,
          isDryRun: dryRun || serverDryRun,
        },
      );
    },
  ),
  route(
    {
      id: "ListWorkflows",
      method: "GET",
      path: "/api/v1/workflows/{namespace?}",
      summary: "List live and archived runs, newest first",
      query: pageSchema,
      reply: { listOf: "Workflow" },
    },
    ({ session, path, query, call }) =>
      sendPage(call, queryOf(path.namespace, query), query, (wanted, limit) => listRuns(session, wanted, limit)),
  ),
  route(
    {
      id: "GetWorkflow",
      method: "GET",
      path: `${WORKFLOWS}/{name}`,
      summary: "Read a run with all of its nodes, from the archive if need be",
      query: z.object({ fields: z.string().optional(), uid: namePart.optional() }),
      reply: "Workflow",
    },
    async ({ session, path, query }) =>
      Fields.parse(query.fields).apply(toArgoRun((await findRun(session, path, query.uid)).run)),
  ),
  route(
    {
      id: "WatchWorkflows",
      method: "GET",
      path: "/api/v1/workflow-events/{namespace?}",
      summary: "Watch runs, from their present state or from a list's resourceVersion",
      query: selectionSchema.extend({ "listOptions.resourceVersion": count }),
      reply: { streamOf: z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: anObject }) },
    },
    async ({ session, path, query, call }) => {
      const end = hold(call, "streams");
      const since = query["listOptions.resourceVersion"] || undefined;
      const fields = Fields.parse(query.fields);
      const withNodes = fields.at("result", "object", "status", "nodes") !== undefined;
      const shown = fields.at("result", "object");
      const { changes, ended } = await watchRuns(session, queryOf(path.namespace, query), since);
      return streamResults(call, end, async (send, signal) => {
        if (ended) await send([{ type: "ADDED", object: shown?.apply(toArgoRun(ended)) }]);
        for await (const { type, run } of changes(signal)) {
          await send([{ type, object: shown?.apply(session.site.index.unpack(run, { withNodes })) }]);
        }
      });
    },
  ),
];
