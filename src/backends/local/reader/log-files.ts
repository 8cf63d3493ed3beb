// Reads a container's log from a local run's folder, through its rotations.
import { type FileHandle, open, stat } from "node:fs/promises";
import { StringDecoder } from "node:string_decoder";
import { sleep } from "../../../util/waiting.ts";
import { unlessMissing } from "../system-error.ts";

const CHUNK_BYTES = 64 * 1024;
const POLL_MS = 150;

async function* readOn(file: FileHandle, decoder: StringDecoder, signal: AbortSignal): AsyncGenerator<string> {
  const buffer = Buffer.alloc(CHUNK_BYTES);
  while (!signal.aborted) {
    const { bytesRead } = await file.read(buffer, 0, CHUNK_BYTES, null);
    if (bytesRead === 0) return;
    const text = decoder.write(buffer.subarray(0, bytesRead));
    if (text !== "") yield text;
  }
}

async function isReplaced(file: FileHandle, path: string): Promise<boolean> {
  const current = await unlessMissing(stat(path));
  return current !== undefined && current.ino !== (await file.stat()).ino;
}

/** The rotated part, unless that is the file just read, and otherwise the growing one. */
async function openAfter(done: FileHandle | undefined, path: string): Promise<FileHandle | undefined> {
  const isOlderUnread = done === undefined || (await isReplaced(done, `${path}.1`));
  return (isOlderUnread ? await unlessMissing(open(`${path}.1`)) : undefined) ?? unlessMissing(open(path));
}

/** An empty text says that all there was has been given. */
export async function* readLogFile(
  path: string,
  mayGrow: () => Promise<boolean>,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let file: FileHandle | undefined;
  try {
    while (!signal.aborted) {
      // Asked first, so that the last words of a step are read after its end is known.
      const isLive = await mayGrow();
      file ??= await openAfter(undefined, path);
      const hasSuccessor = file !== undefined && (await isReplaced(file, path));
      if (file) yield* readOn(file, decoder, signal);
      if (hasSuccessor) {
        const done: FileHandle | undefined = file;
        file = await openAfter(done, path).finally(() => done?.close());
        continue;
      }
      if (!isLive) break;
      yield "";
      await sleep(POLL_MS, signal);
    }
    yield decoder.end();
  } finally {
    await file?.close();
  }
}
