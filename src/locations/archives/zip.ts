import { constants } from "node:fs";
import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import yauzl from "yauzl";
import yazl from "yazl";
import { byteStream, contentOf, walk } from "../files.ts";
import type { Extraction } from "./extraction.ts";

const MAX_LINK_BYTES = 4096;

export function packZip(source: string, top: string): Readable {
  const zip = new yazl.ZipFile();
  const output = zip.outputStream.pipe(new PassThrough());
  const fail = (error: Error): void => void output.destroy(error);
  let current: Readable | undefined;
  zip.on("error", fail);
  output.on("close", () => current?.destroy());

  async function addAll(): Promise<void> {
    for await (const entry of walk(source)) {
      const { mode, mtime, size } = entry.stats;
      const name = join(top, entry.name);
      if (entry.stats.isDirectory()) zip.addEmptyDirectory(name, { mode, mtime });
      else if (entry.stats.isSymbolicLink()) zip.addBuffer(await readlink(entry.path, "buffer"), name, { mode, mtime });
      else {
        zip.addReadStreamLazy(name, { mode, mtime, size }, (deliver) => {
          current = byteStream(contentOf(entry)).on("error", fail);
          deliver(null, current);
        });
      }
    }
    zip.end();
  }
  addAll().catch(fail);
  return output;
}

/** A zip archive has its index at its end, so it cannot be unpacked as it arrives. */
export async function unpackZip(file: string, into: Extraction): Promise<void> {
  const zip = await yauzl.openPromise(file, { autoClose: false });
  try {
    for await (const entry of zip.eachEntry()) await unpackEntry(zip, entry, into);
  } finally {
    zip.close();
  }
}

async function unpackEntry(zip: yauzl.ZipFile, entry: yauzl.Entry, into: Extraction): Promise<void> {
  // Archives from other systems have none.
  const mode = entry.externalFileAttributes >>> 16 || undefined;
  if (entry.fileName.endsWith("/")) return into.addFolder(entry.fileName, { mode });
  const content = await zip.openReadStreamPromise(entry);
  const isLink = ((mode ?? 0) & constants.S_IFMT) === constants.S_IFLNK && entry.uncompressedSize <= MAX_LINK_BYTES;
  if (isLink) return into.addSymlink(entry.fileName, await text(content));
  return into.addFile(entry.fileName, content, { mode, mtime: entry.getLastModDate() });
}
