// The requests that the page makes. What is live is answered with a stream of JSON lines.
import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { stream } from "hono/streaming";
import * as z from "zod";
import type { Action } from "../model/run/actions.ts";
import type { NodeStatus, StoredRun } from "../model/run/stored-run.ts";
import type { RunName } from "../model/run/summary.ts";
import { type Resumption, resumptionSchema } from "../model/run/suspension.ts";
import { timeOf } from "../model/time.ts";
import { messageOf } from "../util/errors.ts";
import { splitReference } from "../util/reference.ts";
import type { AuditView } from "../views/audit.ts";
import { detailOf } from "../views/details.ts";
import type { RunReader } from "../views/run-reader.ts";
import type { ActionRequest, Frame, Place } from "./protocol.ts";
import { paced, updatesOf } from "./updates.ts";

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

export interface Backend {
  readonly source: RunReader;
  /** These two resolve to what can be said of the run afterwards. */
  act(run: StoredRun, request: { readonly action: Exclude<Action, "resume"> }): Promise<string>;
  resume(run: StoredRun, edit: Resumption): Promise<string>;
  readonly cluster?: {
    readonly context: string;
    audit(): Promise<AuditView>;
    /** Rejects while the cluster cannot be read. A stream only falls silent then. */
    check(): Promise<void>;
  };
}

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const message = error.issues.map(({ path, message }) => `${path.join(".") || "request"}: ${message}`).join("; ");
  throw new HTTPException(400, { message });
}

function nodeOf(run: StoredRun, id = ""): NodeStatus {
  const nodes = run.status?.nodes ?? {};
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

export function createApi(backend: Backend): Hono {
  const { source, cluster } = backend;
  /** The runs that pages are following, so that a click in a large one does not read it again. */
  const followed = new Map<string, StoredRun>();
  const keyOf = ({ namespace, name }: RunName): string => `${namespace}/${name}`;
  const nameIn = (context: Context): RunName => checked(nameSchema, context.req.param());

  async function* follow(name: RunName, signal: AbortSignal): AsyncGenerator<StoredRun | undefined> {
    try {
      for await (const run of paced(source.follow(name, signal))) {
        if (run) followed.set(keyOf(name), run);
        yield run;
      }
    } finally {
      followed.delete(keyOf(name));
    }
  }

  async function read(name: RunName): Promise<StoredRun> {
    const run = await source.get(name);
    if (!run) throw new HTTPException(404, { message: `there is no run named "${splitReference(name.name).name}"` });
    return run;
  }

  async function runIn(context: Context): Promise<StoredRun> {
    const name = nameIn(context);
    return followed.get(keyOf(name)) ?? read(name);
  }

  return new Hono()
    .get("/place", (context) => {
      return context.json({ description: source.description, context: cluster?.context } satisfies Place);
    })
    .get("/check", async (context) => {
      await cluster?.check();
      return context.json(true);
    })
    .get("/audit", async (context) => {
      if (!cluster) throw new HTTPException(404, { message: "the audit needs a cluster" });
      return context.json(await cluster.audit());
    })
    .get("/runs", (context) => streamed(context, (signal) => paced(source.followList(signal))))
    .get(RUN, (context) => {
      const name = nameIn(context);
      return streamed(context, (signal) => updatesOf(follow(name, signal)));
    })
    .get(`${RUN}/uid`, async (context) => context.json((await source.get(nameIn(context)))?.metadata.uid ?? null))
    .get(`${RUN}/creations`, async (context) => context.json(await source.creations(await runIn(context))))
    .get(`${RUN}/why`, async (context) => {
      const run = await runIn(context);
      const id = context.req.query("step");
      return context.json(await source.explain(run, id === undefined ? undefined : nodeOf(run, id).id));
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
      return streamed(context, (signal) => source.logs(run, { nodeId, container, follow: true }, signal));
    })
    .post(`${RUN}/actions`, async (context) => {
      const request = checked(actionSchema, await context.req.json<unknown>().catch(() => undefined));
      const run = await read(nameIn(context));
      if (run.metadata.uid !== request.uid) {
        throw new HTTPException(409, { message: "another run has taken this name, so nothing was changed" });
      }
      if (request.action === "resume") {
        const { unpauses, gates } = request;
        return context.json({ message: await backend.resume(run, { change: "resume", unpauses, gates }) });
      }
      if (request.startedAt !== undefined && request.startedAt !== timeOf(run.status?.startedAt)) {
        throw new HTTPException(409, { message: "a retry has started the run anew, so nothing was changed" });
      }
      return context.json({ message: await backend.act(run, request) });
    })
    .all("*", (context) => context.json({ error: "there is no such request" }, 404));
}
