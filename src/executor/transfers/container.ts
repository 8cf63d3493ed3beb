// What the containers that fetch and save artifacts are given, and how they report. The pod mutator uses the same
// paths.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { TransferContext } from "../../locations/context.ts";
import { mountedSecrets } from "../../locations/secrets.ts";
import { type TransferRequest, transferRequestOf } from "../../model/children/transfers.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { messageOf } from "../../util/errors.ts";
import { readRequestFile } from "../requests.ts";

/** Holds the pod's annotation as `REQUEST_FILE`, and under `SECRETS` the keys that its locations name. */
export const REQUEST_FOLDER = "/wakeless/request";
export const REQUEST_FILE = "transfers.json";
export const SECRETS = "secrets";
/** Holds the inputs that lie in none of the step's volumes. */
export const INPUT_FOLDER = "/wakeless/inputs";
/** The step's volumes are beneath this, at their own paths. */
export const MIRROR_FOLDER = "/wakeless/step";
/** The saver's report: a JSON list with a `TransferResult` for each output, and then for each log. */
export const RESULTS_FRAME = "transfers";

/** The kubelet keeps the end of a longer message, and ours say the most at their start. */
const MAX_REASON_LENGTH = 600;

export async function readRequest(): Promise<TransferRequest> {
  const text = await readRequestFile(REQUEST_FOLDER, REQUEST_FILE);
  const request = transferRequestOf({ metadata: { annotations: { [ANNOTATION.transfers]: text } } });
  if (request !== undefined) return request;
  throw new Error("the pod's artifacts cannot be read: this image may be of another release than the controller");
}

export function contextWith(signal: AbortSignal): TransferContext {
  return { secret: mountedSecrets(join(REQUEST_FOLDER, SECRETS)), isInCluster: true, signal, retryBudget: { log } };
}

export function reasonOf(error: unknown): string {
  return messageOf(error).slice(0, MAX_REASON_LENGTH);
}

export function log(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** Helps an operator to size a quota. */
export function logPeakMemory(): void {
  log(`peak memory: ${process.resourceUsage().maxRSS} KiB`);
}

/** It goes to the container's log as well, since the pod's status may have room for only a part. */
export async function leaveMessage(message: string): Promise<void> {
  await new Promise((resolve) => process.stdout.write(`${message}\n`, resolve));
  await writeFile("/dev/termination-log", message);
}
