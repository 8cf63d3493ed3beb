// The requests that the page makes. What is live is answered with a stream of JSON lines.
import { Hono, type MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import type { ChangeRequest } from "../../model/run/actions.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { RunName, RunSummary } from "../../model/run/summary.ts";
import { resumptionSchema } from "../../model/run/suspension.ts";
import { nodesAround } from "../../model/run/teardown-nodes.ts";
import { timeOf } from "../../model/time.ts";
import type { RunService } from "../../service/run-service.ts";
import { watchSummaries } from "../../service/team/listing.ts";
import type { Session } from "../../service/team/session.ts";
import { messageOf } from "../../util/errors.ts";
import { pinnedName, splitReference } from "../../util/reference.ts";
import { viewOfAudit } from "../../views/audit.ts";
import { detailOf } from "../../views/details.ts";
import type { ActionRequest, Frame, Place, SignInWays } from "../protocol.ts";
import { type Call, checked, type Env, hold, readJson } from "../request.ts";
import { streamed } from "../streaming.ts";
import { listsOf, paced, updatesOf } from "./updates.ts";

const RUN = "/runs/:namespace/:name";

const nameSchema = z.object({
  namespace: z.string().regex(/^[a-z\d][a-z\d-]*$/, "is not a namespace"),
  name: z.string().regex(/^[a-z\d][a-z\d.@-]*$/i, "is not the name of a run"),
});
const logsSchema = z.object({
  container: z
    .string()
    .regex(/^[a-z\d][a-z\d-]*$/, "is not the name of a container")
    .optional(),
});
const actionSchema: z.ZodType<ActionRequest> = z.discriminatedUnion("action", [
  z.strictObject({
    action: z.enum(["stop", "terminate", "retry", "delete"]),
    uid: z.string(),
    startedAt: z.number().optional(),
  }),
  resumptionSchema
    .omit({ change: true })
    .extend({ action: z.literal("resume"), uid: z.string() })
    .strict(),
]);

const MAX_REQUEST_BYTES = 64 * 1024;

export interface DashboardOptions {
  readonly signedIn: MiddlewareHandler<Env>;
  readonly ways: SignInWays;
  /** Those that lead `wakeless audit` to what is served. */
  readonly scopeFlags: readonly string[];
}

/** One for each set of rights, so that a question about a run that is being watched does not read it again. */
const services = new WeakMap<Session["principal"], RunService>();

function runsOf({ var: { session } }: Call): RunService {
  const runs = services.get(session.principal) ?? session.runsIn(undefined);
  services.set(session.principal, runs);
  return runs;
}

/** Callers who sign in share one watch. One with the process's own rights also hears if the cluster is out of reach. */
function watchList(call: Call, signal: AbortSignal): AsyncIterable<RunSummary[]> {
  const { session } = call.var;
  return session.principal === session.site.host.own ? runsOf(call).watchList(signal) : watchSummaries(session, signal);
}

function nodeOf(run: StoredRun, id = ""): NodeStatus {
  const nodes = nodesAround(run, id);
  const node = Object.hasOwn(nodes, id) ? nodes[id] : undefined;
  if (!node) throw new HTTPException(404, { message: `${run.metadata.name} has no step with the ID "${id}"` });
  return node;
}

function frames<T>(call: Call, open: (signal: AbortSignal) => AsyncIterable<T>): Response {
  const line = (frame: Frame<T>): string => `${JSON.stringify(frame)}\n`;
  const framing = {
    contentType: "application/x-ndjson",
    failure: (error: unknown): string => line({ error: messageOf(error) }),
  };
  return streamed(call, hold(call, "streams"), framing, async (write, signal) => {
    for await (const value of open(signal)) await write(line({ value }));
    await write(line({ end: true }));
  });
}

function present(name: RunName, run: StoredRun | undefined): StoredRun {
  if (run) return run;
  throw new HTTPException(404, { message: `there is no run named "${splitReference(name.name).name}"` });
}

/** Resolves to what can be said of the run afterwards. */
async function act(runs: RunService, { metadata, status }: StoredRun, request: ActionRequest): Promise<string> {
  if (metadata.uid !== request.uid) {
    throw new HTTPException(409, { message: "another run has taken this name, so nothing was changed" });
  }
  if (
    request.action !== "resume" &&
    request.startedAt !== undefined &&
    request.startedAt !== timeOf(status?.startedAt)
  ) {
    throw new HTTPException(409, { message: "a retry has started the run anew, so nothing was changed" });
  }
  await runs.keepHouse();
  if (request.action === "retry") {
    await runs.retry(pinnedName(metadata));
    return `${metadata.name} is running again`;
  }
  const change: ChangeRequest =
    request.action === "resume"
      ? { change: "resume", unpauses: request.unpauses, gates: request.gates }
      : { change: request.action };
  return runs.changeOne(pinnedName(metadata), change);
}

export function createDashboardApi({ signedIn, ways, scopeFlags }: DashboardOptions): Hono<Env> {
  const nameIn = (call: Call): RunName => checked(nameSchema, call.req.param());
  const runIn = async (call: Call): Promise<StoredRun> =>
    present(nameIn(call), await runsOf(call).getCached(nameIn(call)));

  return new Hono<Env>()
    .get("/sign-in", (call) => call.json(ways))
    .use(signedIn)
    .get("/place", async (call) => {
      const place = await runsOf(call).place();
      return call.json({ description: place.description, context: place.context } satisfies Place);
    })
    .get("/check", async (call) => {
      await runsOf(call).check();
      return call.json(true);
    })
    .get("/audit", async (call) => {
      const { audit } = call.var.session.principal;
      if (!audit) throw new HTTPException(404, { message: "the audit needs a cluster" });
      return call.json(viewOfAudit(await audit(), scopeFlags));
    })
    .get("/runs", (call) => frames(call, (signal) => listsOf(paced(watchList(call, signal)))))
    .get(RUN, (call) => {
      const name = nameIn(call);
      return frames(call, (signal) => updatesOf(paced(runsOf(call).watch(name, signal))));
    })
    .get(`${RUN}/uid`, async (call) => call.json((await runsOf(call).get(nameIn(call)))?.metadata.uid ?? null))
    .get(`${RUN}/resources`, async (call) => call.json(await runsOf(call).resources(await runIn(call))))
    .get(`${RUN}/why`, async (call) => {
      const run = await runIn(call);
      const id = call.req.query("step");
      return call.json(await runsOf(call).why(run, id === undefined ? {} : { nodeId: nodeOf(run, id).id }));
    })
    .get(`${RUN}/step`, async (call) => {
      const run = await runIn(call);
      return call.json(detailOf(run, nodeOf(run, call.req.query("step"))));
    })
    .get(`${RUN}/logs`, async (call) => {
      const { container } = checked(logsSchema, call.req.query());
      const run = await runIn(call);
      const { id: nodeId } = nodeOf(run, call.req.query("step"));
      // All of it, since the page numbers and filters its lines.
      return frames(call, (signal) => runsOf(call).logs(run, { nodeId, container, follow: true }, signal));
    })
    .post(`${RUN}/actions`, async (call) => {
      const request = checked(actionSchema, await readJson(call, MAX_REQUEST_BYTES));
      const name = nameIn(call);
      return call.json({ message: await act(runsOf(call), present(name, await runsOf(call).get(name)), request) });
    })
    .all("*", (call) => call.json({ error: "there is no such request" }, 404));
}
