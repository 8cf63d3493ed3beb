// How a pod asks for its outputs to be captured, and what comes back. Each platform captures in its own way.
import * as z from "zod";
import { ANNOTATION } from "../keys.ts";
import { type Annotated, readAnnotation } from "./child.ts";
import type { TransferResults } from "./transfers.ts";

/** A longer standard output is withheld. */
export const MAX_RESULT_BYTES = 256 * 1024;
/** A larger output parameter could not be stored in a run. */
export const MAX_FILE_BYTES = 1024 * 1024;

const captureRequestSchema = z.object({
  /** Whether the standard output of `main` is wanted. */
  result: z.boolean(),
  /** Paths to read after `main` exits. A relative one starts at its working directory. */
  files: z.array(z.string()),
});

export type CaptureRequest = z.infer<typeof captureRequestSchema>;

export type CapturedFile = { content: string } | { problem: "unreadable" | "too-large" | "not-utf8" };

/** Never replaces a byte, and keeps a byte order mark. */
export function capturedText(bytes: Uint8Array): CapturedFile {
  try {
    return { content: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
  } catch {
    return { problem: "not-utf8" };
  }
}

/** Text is decoded as UTF-8 and otherwise untouched: the engine trims the trailing newline. */
export interface CapturedOutputs {
  /** Present if it was asked for. */
  result?: CapturedFile;
  /** One entry for each path of the request, in its order. */
  files: CapturedFile[];
}

export interface Capture {
  /** Either the outputs, or why they cannot be had. */
  outputs: CapturedOutputs | { lost: string };
  /** Set once the pod's output artifacts and logs have been stored, or could not be. */
  transfers?: TransferResults;
  /** Set when a wrapper stood in for the command and hides these facts from the pod's status. */
  wrapped?: {
    /** Why the command could not be started. */
    startError?: string;
    /** Whether SIGTERM arrived before the command ended. */
    terminated: boolean;
    /** What the step itself wrote as its termination message. */
    message?: string;
  };
}

export function captureRequestOf(pod: Annotated): CaptureRequest | undefined {
  return readAnnotation(pod, ANNOTATION.capture, captureRequestSchema);
}
