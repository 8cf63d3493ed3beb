// The routes that change a run. Each answers with the run as it then is.
import { HTTPException } from "hono/http-exception";
import * as z from "zod";
import { toArgoRun } from "../../model/record/argo-status.ts";
import type { ChangeRequest } from "../../model/run/actions.ts";
import { settingSchema } from "../../model/run/suspension.ts";
import type { RunName } from "../../model/run/summary.ts";
import { answerSteps, changeRun, findLiveRun, findRun, type Found, objectOf } from "../../service/team/runs.ts";
import type { Session } from "../../service/team/session.ts";
import { parseJsonAs } from "../../util/json.ts";
import { parsed } from "../../util/parsed.ts";
import { pinnedName } from "../../util/reference.ts";
import { deleteAsAsked, deletionSchema } from "./deletion.ts";
import { notImplemented } from "./replies.ts";
import { NOTHING, queryFlag, type Route, route, unlessBlank } from "./route.ts";
import { parametersField, WORKFLOWS } from "./workflows.ts";

const text = unlessBlank(z.string());
const flag = unlessBlank(z.boolean());
const outputs = parsed((json) => parseJsonAs(z.record(z.string(), z.string()), json), "must be a JSON map of strings");

export const retrySchema = z.object({ restartSuccessful: flag, nodeFieldSelector: text, parameters: parametersField });
export const resubmitSchema = z.object({ memoized: flag, parameters: parametersField });

export async function retry({ run, runs }: Found, request: z.output<typeof retrySchema>): Promise<unknown> {
  const { restartSuccessful, nodeFieldSelector, parameters } = request;
  if (restartSuccessful && nodeFieldSelector === undefined) {
    throw new HTTPException(400, { message: "restartSuccessful needs a nodeFieldSelector" });
  }
  const restart = restartSuccessful ? nodeFieldSelector : undefined;
  return objectOf(await runs.retry(pinnedName(run.metadata), { restart, parameters }));
}

export async function resubmit(
  session: Session,
  { run, runs }: Found,
  request: z.output<typeof resubmitSchema>,
): Promise<unknown> {
  if (request.memoized)
    throw notImplemented("a memoized resubmit is not supported. Retry the run, which keeps what has succeeded.");
  return objectOf(
    await runs.resubmit(pinnedName(run.metadata), { parameters: request.parameters, labels: session.labels }),
  );
}

function action<Body>(
  verb: string,
  summary: string,
  body: z.ZodType<Body>,
  act: (session: Session, name: RunName, body: Body) => Promise<unknown>,
): Route {
  const id = `${verb.charAt(0).toUpperCase()}${verb.slice(1)}Workflow`;
  const path = `${WORKFLOWS}/{name}/${verb as "verb"}` as const;
  return route({ id, method: "PUT", path, summary, body, reply: "Workflow" }, (request) =>
    act(request.session, request.path, request.body),
  );
}

function steering<Body>(
  verb: string,
  summary: string,
  body: z.ZodType<Body>,
  requestOf: (body: Body) => ChangeRequest,
): Route {
  return action(verb, summary, body, async (session, name, given) =>
    toArgoRun(await changeRun(await findLiveRun(session, name), [requestOf(given)])),
  );
}

export const changeRoutes: Route[] = [
  steering("suspend", "Start no more steps", NOTHING, () => ({ change: "suspend" })),
  steering("terminate", "End a run without its exit handler", NOTHING, () => ({ change: "terminate" })),
  steering("resume", "Resume a run, or chosen steps of it", z.object({ nodeFieldSelector: text }), (body) => ({
    change: "resume",
    selector: body.nodeFieldSelector,
    outputs: [],
  })),
  steering(
    "stop",
    "End a run after its exit handler, or fail chosen suspended steps",
    z.object({ nodeFieldSelector: text, message: text }),
    ({ nodeFieldSelector: selector, message }) =>
      selector === undefined ? { change: "stop" } : { change: "fail", selector, message },
  ),
  action(
    "set",
    "Give suspended steps their outputs, or end them",
    z
      .object({
        nodeFieldSelector: z.string().min(1),
        phase: unlessBlank(settingSchema.shape.phase),
        message: text,
        outputParameters: unlessBlank(outputs),
      })
      .refine(
        ({ phase, message, outputParameters }) => phase ?? (outputParameters && !message),
        "needs a phase, or outputParameters and no message",
      ),
    async (session, name, { nodeFieldSelector, outputParameters = {}, ...ending }) =>
      toArgoRun(
        await answerSteps(await findLiveRun(session, name), nodeFieldSelector, {
          ...ending,
          outputs: Object.entries(outputParameters),
        }),
      ),
  ),
  action("retry", "Run the failed steps again", retrySchema, async (session, name, body) =>
    retry(await findRun(session, name), body),
  ),
  action("resubmit", "Start a new run like this one", resubmitSchema, async (session, name, body) =>
    resubmit(session, await findRun(session, name), body),
  ),
  route(
    {
      id: "DeleteWorkflow",
      method: "DELETE",
      path: `${WORKFLOWS}/{name}`,
      summary: "Delete a run, and all that it has made",
      query: deletionSchema.extend({ force: queryFlag }),
      reply: NOTHING,
    },
    async ({ session, path, query }) => {
      const { run, runs } = await findLiveRun(session, path);
      return deleteAsAsked(session, "workflows", run.metadata, query, () =>
        runs.changeOne(pinnedName(run.metadata), { change: "delete" }, { force: query.force }),
      );
    },
  ),
];
