// The routes for logs.
import * as z from "zod";
import type { RunName } from "../../model/run/summary.ts";
import { exactTime } from "../../model/time.ts";
import { openLogLines } from "../../service/team/log-lines.ts";
import { type Call, hold } from "../request.ts";
import { count, labelSelector } from "./lists.ts";
import { streamResults } from "./replies.ts";
import { queryFlag, type Route, route } from "./route.ts";
import { WORKFLOWS } from "./workflows.ts";

const seconds = z.coerce
  .number()
  .int()
  .nonnegative()
  .max(2 ** 32)
  .optional();

const query = z.object({
  podName: z.string().optional(),
  grep: z.string().optional(),
  selector: labelSelector,
  "logOptions.container": z
    .string()
    .regex(/^[a-z\d][a-z\d-]*$/, "is not the name of a container")
    .optional(),
  "logOptions.follow": queryFlag,
  "logOptions.previous": queryFlag,
  "logOptions.timestamps": queryFlag,
  "logOptions.sinceSeconds": seconds,
  "logOptions.sinceTime.seconds": seconds,
  "logOptions.sinceTime": z.iso.datetime({ offset: true }).optional(),
  "logOptions.tailLines": count,
  "logOptions.limitBytes": count,
});
const reply = { streamOf: z.object({ podName: z.string(), content: z.string() }) };

function sinceOf(options: z.output<typeof query>): string | undefined {
  const { "logOptions.sinceSeconds": age, "logOptions.sinceTime.seconds": at } = options;
  return at ? exactTime(at * 1000) : age ? exactTime(Date.now() - age * 1000) : options["logOptions.sinceTime"];
}

async function sendLogs(call: Call, name: RunName, options: z.output<typeof query>): Promise<Response> {
  const end = hold(call, "streams");
  const sendLines = await openLogLines(call.var.session, name, {
    podName: options.podName,
    grep: options.grep,
    selector: options.selector,
    container: options["logOptions.container"],
    follow: options["logOptions.follow"] ?? false,
    tailLines: options["logOptions.tailLines"],
    limitBytes: options["logOptions.limitBytes"] || undefined,
    podOptions: {
      sinceTime: sinceOf(options),
      timestamps: options["logOptions.timestamps"],
      previous: options["logOptions.previous"],
    },
  });
  return streamResults(call, end, (send, signal) =>
    sendLines((podName, lines) => send(lines.map((content) => ({ content, podName }))), signal),
  );
}

export const logRoutes: Route[] = [
  route(
    {
      id: "WorkflowLogs",
      method: "GET",
      path: `${WORKFLOWS}/{name}/log`,
      summary: "Read the logs of a run's pods",
      query,
      reply,
    },
    (request) => sendLogs(request.call, request.path, request.query),
  ),
  route(
    {
      id: "PodLogs",
      method: "GET",
      path: `${WORKFLOWS}/{name}/{podName}/log`,
      summary: "Read the log of one pod",
      query: query.omit({ podName: true }),
      reply,
    },
    ({ call, path: { podName, ...name }, query: options }) => sendLogs(call, name, { ...options, podName }),
  ),
];
