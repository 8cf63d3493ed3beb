// Who may use each route. `rights` are the least that a caller needs, as `VERB RESOURCE`.
import { argoObject, INSTANT } from "../support/server.ts";

export interface Rule {
  /** `anyone` needs no credential, and with no rights any credential will do. */
  readonly rights: "anyone" | readonly string[];
  /** What a caller without them is answered. Whoever has only a UID is told that there is no such run. */
  readonly refusal?: number;
  /** The run that `:name` and `:uid` mean: one that has artifacts and logs, or one made for this rule. */
  readonly run?: "stored" | "waiting" | "failed" | "archived";
  readonly body?: object;
  readonly query?: string;
  /** With the rights, if that is not 200. */
  readonly status?: number;
}

const WORKFLOW = { metadata: { generateName: "made-" }, spec: INSTANT };
const READ = ["get workflows"];
const LIST = ["list workflows"];
const STEER = [...READ, "patch workflows"];
const LOGS = [...READ, "get pods", "get pods/log"];
const FILES = [...READ, "get secrets"];
const W = "/api/v1/workflows/:namespace";
const A = "/api/v1/archived-workflows";
const DASHBOARD = "/api/runs/:namespace/:name";
const FILE = "/artifact-files/:namespace/:kind/:id/:nodeId/:side/:artifact";

/** With no namespace, a server for one namespace means that one. */
function inAnyNamespace(path: string, rule: Rule) {
  return Object.fromEntries(["", "/", "/:namespace"].map((end) => [`GET ${path}${end}`, rule]));
}

function catalog(base: string, resource: string, bodyOf: (name: string) => object) {
  const [get, create, update, remove] = ["get", "create", "update", "delete"].map((verb) => `${verb} ${resource}`);
  return {
    [`POST ${base}`]: { rights: [create], body: bodyOf("created") },
    [`POST ${base}/lint`]: { rights: [], body: bodyOf("linted") },
    [`GET ${base}/:name`]: { rights: [get] },
    ...Object.fromEntries(
      ["", "/", "/:name"].map((end) => [`PUT ${base}${end}`, { rights: [get, update], body: bodyOf("kept") }]),
    ),
    [`DELETE ${base}/:name`]: { rights: [get, remove] },
  };
}

export const CRON_SPEC = { schedules: ["0 0 29 2 *"], workflowSpec: INSTANT };
const template = (kind: string) => (name: string) => ({ template: argoObject(kind, name, INSTANT) });
const EVENT: Rule = { rights: ["list workfloweventbindings"], body: {} };

export const RULES: Readonly<Record<string, Rule>> = {
  [`POST ${W}`]: { rights: ["create workflows"], body: { workflow: WORKFLOW } },
  [`POST ${W}/lint`]: { rights: [], body: { workflow: WORKFLOW } },
  [`POST ${W}/submit`]: {
    rights: ["get workflowtemplates", "create workflows"],
    body: { resourceKind: "WorkflowTemplate", resourceName: "kept" },
  },
  ...inAnyNamespace("/api/v1/workflows", { rights: LIST }),
  ...inAnyNamespace("/api/v1/workflow-events", { rights: ["watch workflows"] }),
  [`GET ${W}/:name`]: { rights: READ, run: "archived" },
  [`PUT ${W}/:name/suspend`]: { rights: STEER, run: "waiting" },
  [`PUT ${W}/:name/terminate`]: { rights: STEER, run: "waiting" },
  [`PUT ${W}/:name/resume`]: { rights: STEER, run: "waiting" },
  [`PUT ${W}/:name/stop`]: { rights: STEER, run: "waiting" },
  [`PUT ${W}/:name/set`]: {
    rights: STEER,
    run: "waiting",
    body: { nodeFieldSelector: "templateName=main", phase: "Succeeded" },
  },
  [`PUT ${W}/:name/retry`]: { rights: STEER, run: "failed" },
  [`PUT ${W}/:name/resubmit`]: { rights: [...READ, "create workflows"], run: "archived" },
  [`DELETE ${W}/:name`]: { rights: [...READ, "delete workflows"], run: "waiting" },
  [`GET ${W}/:name/log`]: { rights: LOGS, run: "stored" },
  [`GET ${W}/:name/:podName/log`]: { rights: LOGS, run: "stored" },

  ...inAnyNamespace("/api/v1/workflow-templates", { rights: ["list workflowtemplates"] }),
  ...catalog("/api/v1/workflow-templates/:namespace", "workflowtemplates", template("WorkflowTemplate")),
  "GET /api/v1/cluster-workflow-templates": { rights: ["list clusterworkflowtemplates"] },
  ...catalog("/api/v1/cluster-workflow-templates", "clusterworkflowtemplates", template("ClusterWorkflowTemplate")),
  ...inAnyNamespace("/api/v1/cron-workflows", { rights: ["list cronworkflows"] }),
  ...catalog("/api/v1/cron-workflows/:namespace", "cronworkflows", (name) => ({
    cronWorkflow: argoObject("CronWorkflow", name, CRON_SPEC),
  })),
  "PUT /api/v1/cron-workflows/:namespace/:name/suspend": { rights: ["get cronworkflows", "update cronworkflows"] },
  "PUT /api/v1/cron-workflows/:namespace/:name/resume": { rights: ["get cronworkflows", "update cronworkflows"] },
  ...inAnyNamespace("/api/v1/workflow-event-bindings", { rights: ["list workfloweventbindings"] }),
  "POST /api/v1/events/:namespace": EVENT,
  "POST /api/v1/events/:namespace/": EVENT,
  "POST /api/v1/events/:namespace/:discriminator": EVENT,

  [`GET ${A}`]: { rights: LIST },
  [`GET ${A}/`]: { rights: READ, run: "archived", query: "namespace=:namespace&name=:name" },
  [`GET ${A}/:uid`]: { rights: READ, run: "archived", refusal: 404 },
  [`DELETE ${A}/:uid`]: { rights: [...READ, "delete workflows"], run: "failed", refusal: 404 },
  [`PUT ${A}/:uid/retry`]: { rights: STEER, run: "failed", refusal: 404 },
  [`PUT ${A}/:uid/resubmit`]: { rights: [...READ, "create workflows"], run: "archived", refusal: 404 },
  [`GET ${A}-label-keys`]: { rights: LIST },
  [`GET ${A}-label-values`]: { rights: LIST, query: "listOptions.labelSelector=team" },

  "GET /artifacts/:namespace/:name/:nodeId/:artifact": { rights: FILES, run: "stored" },
  "GET /artifacts-by-uid/:uid/:nodeId/:artifact": { rights: FILES, run: "stored", refusal: 404 },
  "GET /input-artifacts/:namespace/:name/:nodeId/:artifact": { rights: FILES, run: "stored" },
  "GET /input-artifacts-by-uid/:uid/:nodeId/:artifact": { rights: FILES, run: "stored", refusal: 404 },
  [`GET ${FILE}`]: { rights: FILES, run: "stored" },
  [`GET ${FILE}/`]: { rights: FILES, run: "stored" },
  [`GET ${FILE}/:file{.+}`]: { rights: FILES, run: "stored" },

  "GET /api/v1/version": { rights: [] },
  "GET /api/v1/info": { rights: [] },
  "GET /api/v1/userinfo": { rights: [] },
  "ALL /api/v1/*": { rights: [], status: 404 },
  "ALL /upload-artifacts/*": { rights: [], status: 501 },

  "GET /api/place": { rights: [] },
  "GET /api/check": { rights: LIST, refusal: 403 },
  // It notes each kind that the caller may not read, and shows the rest.
  "GET /api/audit": { rights: [] },
  "GET /api/runs": { rights: ["watch workflows"] },
  // What it sends first comes of a list.
  [`GET ${DASHBOARD}`]: { rights: LIST, run: "stored" },
  [`GET ${DASHBOARD}/uid`]: { rights: READ, run: "stored" },
  [`GET ${DASHBOARD}/resources`]: {
    rights: [...READ, "list pods", "list persistentvolumeclaims", "list poddisruptionbudgets"],
    run: "stored",
  },
  [`GET ${DASHBOARD}/why`]: { rights: READ, run: "stored" },
  [`GET ${DASHBOARD}/step`]: { rights: READ, run: "stored", query: "step=:nodeId" },
  [`GET ${DASHBOARD}/logs`]: { rights: LOGS, run: "stored", query: "step=:nodeId" },
  [`POST ${DASHBOARD}/actions`]: { rights: STEER, run: "waiting", body: { action: "terminate", uid: ":uid" } },
  "ALL /api/*": { rights: [], status: 404 },

  "GET /oauth2/redirect": { rights: "anyone" },
  "GET /oauth2/callback": { rights: "anyone" },
  "GET /api/sign-in": { rights: "anyone" },
  "GET /openapi.json": { rights: "anyone" },
  "GET /main.js": { rights: "anyone" },
  "GET /main.css": { rights: "anyone" },
  "GET /icon.svg": { rights: "anyone" },
  "GET /*": { rights: "anyone" },
};
