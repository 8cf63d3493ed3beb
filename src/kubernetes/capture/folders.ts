import { MAIN_CONTAINER } from "../../engine/keys.ts";

/** Where the volume is mounted that the wrappers and their helpers share. */
export const CAPTURE_FOLDER = "/.wakeless";

/** The folder of one container's wrapper. What it leaves for the helpers is in `run` beneath it. */
export function homeOf(container: string): string {
  return container === MAIN_CONTAINER ? CAPTURE_FOLDER : `${CAPTURE_FOLDER}/members/${container}`;
}
