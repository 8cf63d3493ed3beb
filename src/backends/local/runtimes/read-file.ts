import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { type CapturedFile, capturedText, MAX_FILE_BYTES } from "../../../model/children/capture.ts";

const MAX_TERMINATION_MESSAGE_BYTES = 4096;

/** The last `maxBytes` of a regular file, and its whole size. Undefined for anything else. */
export async function readEnd(path: string, maxBytes: number): Promise<{ end: Buffer; size: number } | undefined> {
  try {
    // Opening a named pipe would otherwise wait for a writer.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = await file.stat();
      if (!stats.isFile()) return undefined;
      const length = Math.min(stats.size, maxBytes);
      const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, stats.size - length);
      return { end: buffer.subarray(0, bytesRead), size: stats.size };
    } finally {
      await file.close();
    }
  } catch {
    return undefined;
  }
}

export async function readOutputFile(path: string | undefined): Promise<CapturedFile> {
  const file = path === undefined ? undefined : await readEnd(path, MAX_FILE_BYTES);
  if (file === undefined) return { problem: "unreadable" };
  return file.size > MAX_FILE_BYTES ? { problem: "too-large" } : capturedText(file.end);
}

export async function readTerminationMessage(path: string | undefined): Promise<string | undefined> {
  const file = path === undefined ? undefined : await readEnd(path, MAX_TERMINATION_MESSAGE_BYTES);
  return file?.size ? file.end.toString() : undefined;
}
