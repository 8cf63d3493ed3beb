// The container that stores a pod's output artifacts and logs, once the wrappers that leave them have ended.
// Everything that it finds was written by the step, which must not get it to upload its own Secrets.
import { closeSync, constants, existsSync, openSync } from "node:fs";
import { readFile, realpath } from "node:fs/promises";
import { Socket } from "node:net";
import { join } from "node:path";
import { faultOf } from "../../locations/errors.ts";
import { isWithin, unlessAbsent } from "../../locations/files.ts";
import { saveArtifact, saveFile } from "../../locations/save.ts";
import type { TransferResult } from "../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../model/keys.ts";
import { CAPTURE_FOLDER, homeOf, writeFrame } from "../capture/frames.ts";
import {
  contextWith,
  leaveMessage,
  log,
  logPeakMemory,
  MIRROR_FOLDER,
  readRequest,
  reasonOf,
  RESULTS_FRAME,
} from "./container.ts";

/** In a pod that is being stopped: time for a log and small files, and then to discard an unfinished upload. */
const LAST_CHANCE_MS = 10_000;

/** Resolves to the exit status, which is 0 whatever was stored, so that the pod's phase is that of the step. */
export async function saveOutputs(terminated: AbortSignal): Promise<number> {
  const { outputs, logs, owner } = await readRequest();
  const containers = new Set([...outputs.map(() => MAIN_CONTAINER), ...logs.map(({ container }) => container)]);
  log("waiting for the step to end");
  await Promise.all([...containers].map((container) => waitForWrapper(runOf(container), terminated)));

  const context = { ...contextWith(abortedAfter(terminated, LAST_CHANCE_MS)), owner };
  const attempt = async (name: string, save: () => Promise<TransferResult>): Promise<TransferResult> => {
    const result = await save().catch((error: unknown) =>
      context.signal?.aborted ? { failed: "the step was stopped" } : { failed: reasonOf(error), fault: faultOf(error) },
    );
    log(`${name}: ${typeof result === "string" ? result : result.failed}`);
    return result;
  };

  // The logs go first: when time runs out, they are what tells why.
  const logResults: TransferResult[] = [];
  for (const location of logs) {
    const save = async (): Promise<TransferResult> => {
      const file = await confined(join(runOf(location.container), "log"));
      return file === undefined ? "missing" : saveFile(location, file, context).then(() => "saved");
    };
    logResults.push(await attempt(location.name, save));
  }
  const outputResults: TransferResult[] = [];
  for (const [index, artifact] of outputs.entries()) {
    const save = async (): Promise<TransferResult> => {
      const source = await stagedOutput(index);
      return source === undefined ? "missing" : saveArtifact(artifact, source, context);
    };
    outputResults.push(await attempt(artifact.name, save));
  }
  logPeakMemory();
  await leaveMessage(writeFrame(RESULTS_FRAME, JSON.stringify([...outputResults, ...logResults])));
  return 0;
}

function runOf(container: string): string {
  return join(homeOf(container), "run");
}

function abortedAfter(signal: AbortSignal, delayMs: number): AbortSignal {
  const later = new AbortController();
  const start = (): void => void setTimeout(() => later.abort(), delayMs);
  if (signal.aborted) start();
  else signal.addEventListener("abort", start);
  return later.signal;
}

/** Follows what `stage_artifact` in the wrapper printed. Undefined if nothing is at the output's path. */
async function stagedOutput(index: number): Promise<string | undefined> {
  const copy = join(runOf(MAIN_CONTAINER), `artifact${index}`);
  const record = await confined(`${copy}.state`);
  const [, state, detail = ""] = /^(\S+) ?(.*)$/s.exec(record ? await readFile(record, "utf8") : "") ?? [];
  if (state === "missing") return undefined;
  if (state === "copied") return confined(copy);
  if (state === "in-place") return confined(MIRROR_FOLDER + detail);
  throw new Error(state === "failed" ? detail : "the container ended before it was saved");
}

async function confined(path: string): Promise<string | undefined> {
  const real = await unlessAbsent(realpath(path));
  if (real === undefined || isWithin(real, CAPTURE_FOLDER) || isWithin(real, MIRROR_FOLDER)) return real;
  throw new Error("a link leads out of the step's files");
}

/**
 * Waits, without polling, for the wrapper whose folder is `run`: it holds the pipe "busy" open for as long as it lives.
 * Once `terminated` is aborted, a wrapper that has yet to start is not waited for.
 */
export function waitForWrapper(run: string, terminated: AbortSignal): Promise<void> {
  const path = join(run, "busy");
  // While we hold a writing end ourselves, reading waits for a wrapper that has yet to start.
  let held: number | undefined = openSync(path, constants.O_RDWR);
  const pipe = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const letGo = (): void => {
    if (held !== undefined) closeSync(held);
    held = undefined;
  };
  terminated.addEventListener("abort", letGo);
  if (terminated.aborted || existsSync(join(run, "started"))) letGo();
  return new Promise((resolve, reject) => pipe.on("data", letGo).on("end", resolve).on("error", reject));
}
