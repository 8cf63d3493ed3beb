// The requests that the page makes. What is live is answered with a stream of JSON lines.
import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { stream } from "hono/streaming";
import * as z from "zod";
import type { ChangeRequest } from "../model/run/actions.ts";
import type { NodeStatus, StoredRun } from "../model/run/stored-run.ts";
import type { RunName } from "../model/run/summary.ts";
import { resumptionSchema } from "../model/run/suspension.ts";
import { nodesAround } from "../model/run/teardown-nodes.ts";
import { timeOf } from "../model/time.ts";
import type { RunService } from "../service/run-service.ts";
import { messageOf } from "../util/errors.ts";
import { pinnedName, splitReference } from "../util/reference.ts";
import type { AuditView } from "../views/audit.ts";
import { detailOf } from "../views/details.ts";
import type { ActionRequest, Frame, Place } from "./protocol.ts";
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

/** Both act for the one person who has the dashboard's token. */
export interface Services {
  readonly runs: RunService;
  /** Only a cluster has one. */
  readonly audit: (() => Promise<AuditView>) | undefined;
}

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const message = error.issues.map(({ path, message }) => `${path.join(".") || "request"}: ${message}`).join("; ");
  throw new HTTPException(400, { message });
}

function nodeOf(run: StoredRun, id = ""): NodeStatus {
  const nodes = nodesAround(run, id);
  const node = Object.hasOwn(nodes, id) ? nodes[id] : undefined;
  if (!node) throw new HTTPException(404, { message: `${run.metadata.name} has no step with the ID "${id}"` });
  return node;
}

function streamed<T>(context: Context, open: (signal: AbortSignal) => AsyncIterable<T>): Response {
  context.header("Content-Type", "application/x-ndjson");
  return stream(context, async (output) => {
    const departure = new AbortController();
    output.onAbort(() => departure.abort());
    const send = (frame: Frame<T>): Promise<unknown> => output.writeln(JSON.stringify(frame));
    try {
      for await (const value of open(departure.signal)) await send({ value });
      await send({ end: true });
    } catch (error) {
      await send({ error: messageOf(error) });
    }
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
    // A local run must not end with the dashboard.
    await runs.retry(pinnedName(metadata), { isDetached: true });
    return `${metadata.name} is running again`;
  }
  const change: ChangeRequest =
    request.action === "resume"
      ? { change: "resume", unpauses: request.unpauses, gates: request.gates }
      : { change: request.action };
  return runs.changeOne(pinnedName(metadata), change);
}

export function createApi({ runs, audit }: Services): Hono {
  const nameIn = (context: Context): RunName => checked(nameSchema, context.req.param());
  const runIn = async (context: Context): Promise<StoredRun> =>
    present(nameIn(context), await runs.getCached(nameIn(context)));

  return new Hono()
    .get("/place", async (context) => {
      const place = await runs.place();
      return context.json({ description: place.description, context: place.context } satisfies Place);
    })
    .get("/check", async (context) => {
      await runs.check();
      return context.json(true);
    })
    .get("/audit", async (context) => {
      if (!audit) throw new HTTPException(404, { message: "the audit needs a cluster" });
      return context.json(await audit());
    })
    .get("/runs", (context) => streamed(context, (signal) => listsOf(paced(runs.watchList(signal)))))
    .get(RUN, (context) => {
      const name = nameIn(context);
      return streamed(context, (signal) => updatesOf(paced(runs.watch(name, signal))));
    })
    .get(`${RUN}/uid`, async (context) => context.json((await runs.get(nameIn(context)))?.metadata.uid ?? null))
    .get(`${RUN}/resources`, async (context) => context.json(await runs.resources(await runIn(context))))
    .get(`${RUN}/why`, async (context) => {
      const run = await runIn(context);
      const id = context.req.query("step");
      return context.json(await runs.why(run, id === undefined ? {} : { nodeId: nodeOf(run, id).id }));
    })
    .get(`${RUN}/step`, async (context) => {
      const run = await runIn(context);
      return context.json(detailOf(run, nodeOf(run, context.req.query("step"))));
    })
    .get(`${RUN}/logs`, async (context) => {
      const { container } = checked(logsSchema, context.req.query());
      const run = await runIn(context);
      const { id: nodeId } = nodeOf(run, context.req.query("step"));
      // All of it, since the page numbers and filters its lines.
      return streamed(context, (signal) => runs.logs(run, { nodeId, container, follow: true }, signal));
    })
    .post(`${RUN}/actions`, async (context) => {
      const request = checked(actionSchema, await context.req.json<unknown>().catch(() => undefined));
      const name = nameIn(context);
      return context.json({ message: await act(runs, present(name, await runs.get(name)), request) });
    })
    .all("*", (context) => context.json({ error: "there is no such request" }, 404));
}
