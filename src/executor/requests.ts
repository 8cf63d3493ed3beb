// How our own containers read what their pod asks of them.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessAbsent } from "../locations/files.ts";

/** Holds the requests that are too large for an annotation, which then has only their outline. */
export const WHOLE_REQUEST_FOLDER = "/wakeless/whole";

/** `folder` is where the kubelet has put the annotation. */
export async function readRequestFile(folder: string, name: string): Promise<string> {
  const whole = await unlessAbsent(readFile(join(WHOLE_REQUEST_FOLDER, name), "utf8"));
  return whole ?? readFile(join(folder, name), "utf8");
}
