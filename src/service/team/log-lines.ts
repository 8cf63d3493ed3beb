// A run's logs as Argo's API gives them: line by line, each with the name of its pod.
import { setMaxListeners } from "node:events";
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { Budget } from "../../expression/limits.ts";
import { matches } from "../../expression/regex.ts";
import { MAIN_CONTAINER } from "../../model/keys.ts";
import type { LabelSelector } from "../../model/manifest/schema/kubernetes.ts";
import { matchesSelector } from "../../model/manifest/selector.ts";
import { type LogRequest, logPlaceOf } from "../../model/run/logs.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { UsageError } from "../../model/service-errors.ts";
import { timeOf } from "../../model/time.ts";
import { pinnedName } from "../../util/reference.ts";
import { loggersOf } from "../../views/steps/loggers.ts";
import { Outline } from "../../views/steps/outline.ts";
import { followLogs } from "../logs.ts";
import { findRun } from "./runs.ts";
import type { Session } from "./session.ts";

/** A longer line is sent in pieces. */
const MAX_LINE_LENGTH = 1024 * 1024;

export interface LinesRequest extends Omit<LogRequest, "nodeId"> {
  readonly podName?: string | undefined;
  readonly selector?: LabelSelector | undefined;
  readonly grep?: string | undefined;
  /** For each pod. */
  readonly limitBytes?: number | undefined;
}

export type SendLines = (podName: string, lines: readonly string[]) => Promise<void>;

/** It rejects at once if the caller may not read them. Call the result to have them sent. */
export async function openLogLines(
  session: Session,
  name: RunName,
  { podName, selector, grep, limitBytes = Infinity, ...request }: LinesRequest,
): Promise<(send: SendLines, signal: AbortSignal) => Promise<void>> {
  await session.authorize({ verb: "get", resource: "pods/log", namespace: name.namespace });
  const isWanted = (line: string): boolean => grep === undefined || matches(grep, line, new Budget());
  const fault = attempt(() => isWanted(""));
  if (fault instanceof ExpressionError) throw new UsageError(`grep: ${fault.message}`);
  const { run: found, runs } = await findRun(session, name);
  const since = timeOf(request.podOptions?.sinceTime) ?? 0;
  // In a container set, no container need be named "main", which is what Argo's command asks for by default.
  const choice = { container: request.container === MAIN_CONTAINER ? undefined : request.container };

  const isSelected = async (run: StoredRun, pod: string): Promise<boolean> =>
    !selector ||
    (await runs.children(run)).some(
      ({ metadata }) => metadata.name === pod && matchesSelector(selector, metadata.labels),
    );

  async function sendLog(run: StoredRun, node: NodeStatus, send: SendLines, signal: AbortSignal): Promise<void> {
    const wanted = { ...request, ...choice, nodeId: node.id };
    const place = logPlaceOf(run, wanted);
    if ("missing" in place || (podName ?? place.podName) !== place.podName) return;
    if ((timeOf(node.finishedAt) ?? Infinity) < since || !(await isSelected(run, place.podName))) return;
    let [unfinished, room] = ["", limitBytes];
    for await (const piece of runs.logs(run, wanted, signal)) {
      if (!("text" in piece)) continue;
      const bytes = Buffer.byteLength(piece.text);
      const lines = (
        unfinished + (bytes > room ? Buffer.from(piece.text).toString("utf8", 0, room) : piece.text)
      ).split("\n");
      unfinished = (lines.at(-1) ?? "").length > MAX_LINE_LENGTH ? "" : (lines.pop() ?? "");
      await send(place.podName, lines.filter(isWanted));
      if ((room -= bytes) <= 0) break;
    }
    if (unfinished !== "") await send(place.podName, [unfinished].filter(isWanted));
  }

  return async (send, departure) => {
    const failure = new AbortController();
    const signal = AbortSignal.any([departure, failure.signal]);
    setMaxListeners(0, signal);
    const print = async (run: StoredRun, node: NodeStatus): Promise<void> => {
      if (!signal.aborted) await sendLog(run, node, send, signal).catch((error: unknown) => failure.abort(error));
    };
    const whole = withTries(found);
    const loggers = loggersOf(new Outline(whole), undefined, choice);
    const step =
      podName &&
      loggers.find(({ id }) => {
        const place = logPlaceOf(whole, { ...request, nodeId: id });
        return "podName" in place && place.podName === podName && place.node.id === id;
      });
    if (request.follow && !step)
      await followLogs(runs, pinnedName(found.metadata), { ...choice, step: undefined }, { signal, print });
    else for (const node of step ? [step] : loggers) await print(whole, node);
    if (!departure.aborted) failure.signal.throwIfAborted();
  };
}
