// The format in which a wrapped step reports. wrapper.sh writes it, and this file reads it.
//
// A report is a series of frames, one a line:
//
//   wakeless1 NAME STATE BASE64 CHECKSUM
//
// CHECKSUM is the first 16 hex digits of the SHA-256 of all that precedes its space. BASE64 may be empty. In order:
//
//   NAME      STATE                          Content
//   end       yes | no (did SIGTERM arrive)  Why the command could not be started, if so
//   message   ok | in-log                    The step's own termination message; in-log: the end of its log stands for it
//   result    ok                             If wanted: the last MAX_RESULT_BYTES + 1 bytes of standard output
//   file0...  ok | unreadable | too-large    One for each path of the request
//
// The first 4,096 bytes of the report are the termination message of `main`. If the kubelet might cut that short, the
// collector container prints the whole report.
//
// The container that saves artifacts reports in one such frame, named `transfers`.
import { createHash } from "node:crypto";
import { MAIN_CONTAINER } from "../../model/keys.ts";

export interface Frame {
  readonly state: string;
  readonly content: Buffer;
}

export type Frames = ReadonlyMap<string, Frame>;

const MARK = "wakeless1";
const CHECKSUM_DIGITS = 16;

/** The intact frames of a text, by name. Any other line is passed over. */
export function readFrames(text: string): Frames {
  const frames = new Map<string, Frame>();
  for (const line of text.split("\n")) {
    const [mark, name = "", state = "", base64 = "", checksum] = line.split(" ", 5);
    if (mark !== MARK) continue;
    if (checksum === checksumOf(`${mark} ${name} ${state} ${base64}`)) {
      frames.set(name, { state, content: Buffer.from(base64, "base64") });
    }
  }
  return frames;
}

export function writeFrame(name: string, content: string): string {
  const frame = `${MARK} ${name} ok ${Buffer.from(content).toString("base64")}`;
  return `${frame} ${checksumOf(frame)}\n`;
}

function checksumOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, CHECKSUM_DIGITS);
}

/** Where the volume is mounted that the wrappers and their helpers share. */
export const CAPTURE_FOLDER = "/.wakeless";

/** The folder of one container's wrapper. What it leaves for the helpers is in `run` beneath it. */
export function homeOf(container: string): string {
  return container === MAIN_CONTAINER ? CAPTURE_FOLDER : `${CAPTURE_FOLDER}/members/${container}`;
}
