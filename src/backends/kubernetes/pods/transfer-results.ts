// Reads what a pod's saver reported, along with what its wrapper did.
import * as z from "zod";
import { readFrames } from "../../../executor/capture/frames.ts";
import { RESULTS_FRAME } from "../../../executor/transfers/layout.ts";
import { type Capture, captureRequestOf } from "../../../model/children/capture.ts";
import type { Pod } from "../../../model/children/child.ts";
import { hasFinished } from "../../../model/children/pod-facts.ts";
import {
  SAVE_CONTAINER,
  transferRequestOf,
  type TransferResult,
  transferResultSchema,
} from "../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { collectOutputs, endOf, readIfKept, type ReadLog } from "./collect.ts";

const KILLED = 137;

/** Undefined means that a helper has yet to deliver. */
export async function collectWithTransfers(pod: Pod, readLog: ReadLog): Promise<Capture | undefined> {
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const names = [...outputs, ...logs].map(({ name }) => name);
  if (names.length === 0) return collectOutputs(pod, readLog);

  const request = captureRequestOf(pod);
  const wrapped = new Set(logs.map(({ container }) => container));
  if (request !== undefined || outputs.length > 0) wrapped.add(MAIN_CONTAINER);
  const isSaving = endOf(pod, SAVE_CONTAINER) === undefined && !hasFinished(pod);
  if (isSaving && !(await waitsInVain(pod, wrapped, readLog))) return undefined;

  const capture = wrapped.has(MAIN_CONTAINER)
    ? await collectOutputs(pod, readLog, request ?? { result: false, files: [] })
    : { outputs: { files: [] } };
  if (capture === undefined || isSaving) return capture;
  const results = await resultsOf(pod, readLog);
  const silence = { failed: whySilent(pod) };
  return { ...capture, transfers: Object.fromEntries(names.map((name, index) => [name, results[index] ?? silence])) };
}

/** The saver learns of a container's end from its wrapper, so it would wait for ever for one that never ran. */
async function waitsInVain(pod: Pod, wrapped: Iterable<string>, readLog: ReadLog): Promise<boolean> {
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
  try {
    return z.array(transferResultSchema).parse(JSON.parse(frame?.content.toString() ?? "[]"));
  } catch {
    return [];
  }
}

function whySilent(pod: Pod): string {
  const end = endOf(pod, SAVE_CONTAINER);
  const how = end && end.exitCode !== 0 ? `: ${end.reason ?? "Error"} (exit code ${end.exitCode})` : "";
  return `container ${SAVE_CONTAINER} left no report${how}`;
}
