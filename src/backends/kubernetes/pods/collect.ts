// Reads what a pod's wrapper and saver reported: from a termination message if all of it fits, or else from a log.
import * as z from "zod";
import { type Frame, type Frames, readFrames } from "../../../executor/capture/frames.ts";
import { RESULTS_FRAME } from "../../../executor/transfers/container.ts";
import { type ApiError, hasStatus } from "../../../kube/api-error.ts";
import {
  type Capture,
  type CapturedFile,
  type CapturedOutputs,
  capturedText,
  type CaptureRequest,
  captureRequestOf,
  MAX_RESULT_BYTES,
} from "../../../model/children/capture.ts";
import type { Pod, Terminated } from "../../../model/children/child.ts";
import { hasFinished } from "../../../model/children/pod-facts.ts";
import {
  SAVE_CONTAINER,
  transferRequestOf,
  type TransferResult,
  transferResultSchema,
} from "../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { COLLECTOR_CONTAINER } from "./helpers.ts";
import { wrappedContainersOf } from "./wrap.ts";

/** Resolves to a container's log, or to its last lines. Fails with the API's own `ApiError`. */
type ReadLog = (container: string, tailLines?: number) => Promise<string>;

/** What the kubelet takes of the log for `terminationMessagePolicy: FallbackToLogsOnError`. */
const FALLBACK_LINES = 80;
const FALLBACK_BYTES = 2048;
const QUOTED_CHARACTERS = 200;
const KILLED = 137;

/** Undefined means that the collector has yet to deliver. A transient failure to read a log is thrown. */
export async function collectOutputs(
  pod: Pod,
  readLog: ReadLog,
  request = captureRequestOf(pod),
): Promise<Capture | undefined> {
  if (request === undefined) return { outputs: { lost: "the pod's capture annotation is missing or was changed" } };
  const main = endOf(pod, MAIN_CONTAINER);
  if (main === undefined && !hasFinished(pod)) return undefined;

  let frames = readFrames(main?.message ?? "");
  const end = frames.get("end");
  // The wrapper writes the message before it hands anything to the collector, so there is nothing to wait for.
  if (end === undefined) return { outputs: { lost: "the container ended before its outputs were saved" } };

  let outputs: Capture["outputs"] | undefined = outputsOf(frames, request);
  if (outputs === undefined) {
    if (endOf(pod, COLLECTOR_CONTAINER) === undefined && !hasFinished(pod)) return undefined;
    const log = await readIfKept(() => readLog(COLLECTOR_CONTAINER));
    if (typeof log === "string") frames = new Map([...readFrames(log), ...frames]);
    outputs = outputsOf(frames, request) ?? { lost: whyIncomplete(log) };
  }

  const startError = end.content.toString();
  const message = await terminationMessageOf(frames.get("message"), readLog);
  return {
    outputs,
    wrapped: { terminated: end.state === "yes", ...(startError && { startError }), ...(message && { message }) },
  };
}

function endOf(pod: Pod, container: string): Terminated | undefined {
  return pod.status.containerStatuses?.find(({ name }) => name === container)?.state?.terminated;
}

/** Undefined if a frame is missing. */
function outputsOf(frames: Frames, request: CaptureRequest): CapturedOutputs | undefined {
  if (!frames.has("message")) return undefined;
  const files: CapturedFile[] = [];
  for (const index of request.files.keys()) {
    const frame = frames.get(`file${index}`);
    if (frame === undefined) return undefined;
    const { state, content } = frame;
    files.push(state === "unreadable" || state === "too-large" ? { problem: state } : capturedText(content));
  }
  if (!request.result) return { files };
  const stdout = frames.get("result")?.content;
  if (stdout === undefined) return undefined;
  return { result: stdout.length > MAX_RESULT_BYTES ? { problem: "too-large" } : capturedText(stdout), files };
}

async function terminationMessageOf(frame: Frame | undefined, readLog: ReadLog): Promise<string | undefined> {
  if (frame?.state !== "in-log") return frame?.content.toString();
  const log = await readIfKept(() => readLog(MAIN_CONTAINER, FALLBACK_LINES));
  return typeof log === "string" ? Buffer.from(log).subarray(-FALLBACK_BYTES).toString() : undefined;
}

async function readIfKept(read: () => Promise<string>): Promise<string | ApiError> {
  try {
    return await read();
  } catch (error) {
    if (hasStatus(error, 400, 403, 404)) return error;
    throw error;
  }
}

function whyIncomplete(log: string | ApiError): string {
  const subject = `the log of container ${COLLECTOR_CONTAINER}`;
  if (typeof log !== "string") return `${subject} cannot be read: ${log.message}`;
  // The kubelet answers for a container that it has removed with status 200 and a short notice.
  const isNotice = log.trim() !== "" && log.length <= QUOTED_CHARACTERS && readFrames(log).size === 0;
  return isNotice ? `${subject} is gone: ${log.trim()}` : `${subject} is incomplete or damaged`;
}

/** Undefined means that a helper has yet to deliver. */
export async function collectWithTransfers(pod: Pod, readLog: ReadLog): Promise<Capture | undefined> {
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const names = [...outputs, ...logs].map(({ name }) => name);
  if (names.length === 0) return collectOutputs(pod, readLog);

  const wrapped = wrappedContainersOf(pod);
  const isSaving = endOf(pod, SAVE_CONTAINER) === undefined && !hasFinished(pod);
  if (isSaving && !(await saverWaitsForever(pod, wrapped, readLog))) return undefined;

  const capture = wrapped.has(MAIN_CONTAINER)
    ? await collectOutputs(pod, readLog, captureRequestOf(pod) ?? { result: false, files: [] })
    : { outputs: { files: [] } };
  if (capture === undefined || isSaving) return capture;
  const results = await resultsOf(pod, readLog);
  const noReport = { failed: whyNoReport(pod) };
  return { ...capture, transfers: Object.fromEntries(names.map((name, index) => [name, results[index] ?? noReport])) };
}

/** The saver learns of a container's end from its wrapper, so it would wait for ever for one that never ran. */
async function saverWaitsForever(pod: Pod, wrapped: Iterable<string>, readLog: ReadLog): Promise<boolean> {
  for (const name of wrapped) {
    const end = endOf(pod, name);
    if (end === undefined || end.exitCode === 0 || readFrames(end.message ?? "").has("end")) continue;
    if (end.exitCode === KILLED) {
      // If it printed something, it ran. If not, there is no log to wait for.
      const log = await readIfKept(() => readLog(name, 1));
      if (typeof log !== "string" || log === "") return true;
    } else if (name === MAIN_CONTAINER || end.reason !== "Error") return true;
  }
  return false;
}

async function resultsOf(pod: Pod, readLog: ReadLog): Promise<TransferResult[]> {
  let frame = readFrames(endOf(pod, SAVE_CONTAINER)?.message ?? "").get(RESULTS_FRAME);
  if (frame === undefined) {
    const log = await readIfKept(() => readLog(SAVE_CONTAINER));
    frame = typeof log === "string" ? readFrames(log).get(RESULTS_FRAME) : undefined;
  }
  return parseJsonAs(z.array(transferResultSchema), frame?.content.toString()) ?? [];
}

function whyNoReport(pod: Pod): string {
  const end = endOf(pod, SAVE_CONTAINER);
  const how = end && end.exitCode !== 0 ? `: ${end.reason ?? "Error"} (exit code ${end.exitCode})` : "";
  return `container ${SAVE_CONTAINER} left no report${how}`;
}
