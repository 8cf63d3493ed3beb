// Follows a wrapper in another container, without polling. It holds the pipe "busy" open for as long as it lives.
import { closeSync, constants, existsSync, openSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

/** `run` is the wrapper's folder. Once `impatience` is aborted, a wrapper that has yet to start is not waited for. */
export function outlast(run: string, impatience: AbortSignal): Promise<void> {
  const path = join(run, "busy");
  // While we hold a writing end ourselves, reading waits for a wrapper that has yet to start.
  let held: number | undefined = openSync(path, constants.O_RDWR);
  const pipe = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const letGo = (): void => {
    if (held !== undefined) closeSync(held);
    held = undefined;
  };
  impatience.addEventListener("abort", letGo);
  if (impatience.aborted || existsSync(join(run, "started"))) letGo();
  return new Promise((resolve, reject) => pipe.on("data", letGo).on("end", resolve).on("error", reject));
}
