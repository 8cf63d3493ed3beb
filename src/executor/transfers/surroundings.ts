// What the kubelet has given this container, and what it takes from it.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { TransferContext } from "../../locations/context.ts";
import { mountedSecrets } from "../../locations/mounted-secrets.ts";
import { type TransferRequest, transferRequestOf } from "../../model/children/transfers.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { messageOf } from "../../util/errors.ts";
import { REQUEST_FILE, REQUEST_FOLDER, SECRETS } from "./layout.ts";

/** The kubelet keeps the end of a longer message, and ours say the most at their start. */
const MAX_REASON_LENGTH = 600;

export async function readRequest(): Promise<TransferRequest> {
  const text = await readFile(join(REQUEST_FOLDER, REQUEST_FILE), "utf8");
  const request = transferRequestOf({ metadata: { annotations: { [ANNOTATION.transfers]: text } } });
  if (request !== undefined) return request;
  throw new Error("the pod's artifacts cannot be read: this image may be of another release than the controller");
}

export function contextWith(signal: AbortSignal): TransferContext {
  return { secret: mountedSecrets(join(REQUEST_FOLDER, SECRETS)), signal, patience: { log } };
}

export function reasonOf(error: unknown): string {
  return messageOf(error).slice(0, MAX_REASON_LENGTH);
}

export function log(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** For whoever sizes a quota. */
export function logPeakMemory(): void {
  log(`peak memory: ${process.resourceUsage().maxRSS} KiB`);
}

/** In the container's log as well, since the pod's status may have room for only a part. */
export async function leaveMessage(message: string): Promise<void> {
  await new Promise((resolve) => process.stdout.write(`${message}\n`, resolve));
  await writeFile("/dev/termination-log", message);
}
