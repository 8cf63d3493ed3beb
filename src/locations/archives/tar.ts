// Gzipped tar, both ways. The library encodes the headers; which files are read and written is decided here.
import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { constants, createGunzip, createGzip, gunzipSync } from "node:zlib";
import { Header } from "tar/header";
import { Pax } from "tar/pax";
import { orUndefined } from "../../util/errors.ts";
import { contentOf, walk } from "../files.ts";
import { ByteReader } from "./byte-reader.ts";
import type { Extraction } from "./extraction.ts";

const BLOCK = 512;
/** Enough of a gzip stream to hold its first block. */
const SNIFFED_BYTES = 4096;
const MAX_EXTENSION_BYTES = 1024 * 1024;
const ZLIB_CHUNK_BYTES = 64 * 1024;
/** Go's name for "Huffman only", which manifests use. */
const HUFFMAN_LEVEL = -2;

type Overrides = Pick<Pax, "path" | "linkpath" | "size" | "mtime">;

function paddingOf(size: number): number {
  return (BLOCK - (size % BLOCK)) % BLOCK;
}

export async function* packTar(source: string, top: string): AsyncGenerator<Buffer> {
  for await (const entry of walk(source)) {
    const { stats } = entry;
    const type = stats.isFile() ? "File" : stats.isDirectory() ? "Directory" : "SymbolicLink";
    const fields = {
      path: join(top, entry.name, type === "Directory" ? "/" : ""),
      linkpath: type === "SymbolicLink" ? await readlink(entry.path) : undefined,
      size: type === "File" ? stats.size : 0,
      mtime: stats.mtime,
    };
    const block = Buffer.alloc(BLOCK);
    const needsPax = new Header({ ...fields, type, mode: stats.mode & 0o7777, uid: 0, gid: 0 }).encode(block);
    if (needsPax) yield new Pax(fields).encode();
    yield block;
    if (type !== "File") continue;
    yield* contentOf(entry);
    yield Buffer.alloc(paddingOf(stats.size));
  }
  yield Buffer.alloc(2 * BLOCK);
}

export function gzip(tar: AsyncIterable<Buffer>, level: number = constants.Z_DEFAULT_COMPRESSION): Readable {
  if (level < HUFFMAN_LEVEL || level > constants.Z_BEST_COMPRESSION) {
    throw new Error(`compressionLevel is ${level}, and must be between -2 and 9`);
  }
  const options = level === HUFFMAN_LEVEL ? { strategy: constants.Z_HUFFMAN_ONLY } : { level };
  // A failure reaches whoever reads the result.
  return pipeline(tar, createGzip({ ...options, chunkSize: ZLIB_CHUNK_BYTES }), () => {});
}

function isGzip(head: Buffer): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

export async function isGzippedTar(content: ByteReader): Promise<boolean> {
  const head = await content.peek(SNIFFED_BYTES);
  const firstHeader = (): Header => new Header(gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }));
  return isGzip(head) && orUndefined(firstHeader)?.cksumValid === true;
}

export async function unpackTar(content: ByteReader, into: Extraction): Promise<void> {
  const tar = isGzip(await content.peek(2))
    ? new ByteReader(pipeline(content.stream(), createGunzip({ chunkSize: ZLIB_CHUNK_BYTES }), () => {}))
    : content;
  let overrides: Overrides = {};
  for (;;) {
    const block = await tar.read(BLOCK);
    if (block.every((byte) => byte === 0)) break;
    const header = new Header(block);
    if (!header.cksumValid) throw new Error("it is not a tar archive, or is damaged");
    const extension = EXTENSIONS.get(header.type);
    const size = (extension ? undefined : overrides.size) ?? header.size ?? 0;
    if (!Number.isSafeInteger(size) || size < 0 || (extension && size > MAX_EXTENSION_BYTES)) {
      throw new Error("the archive is damaged");
    }
    if (extension) {
      overrides = extension((await tar.read(size)).toString(), overrides);
    } else {
      await unpackEntry(header, { ...overrides, size }, tar, into);
      overrides = {};
    }
    await tar.skip(paddingOf(size));
  }
  // The checksum of a gzip stream is at its very end.
  await tar.skip();
}

/** Entries that only say something about the next one. */
const EXTENSIONS = new Map<string, (text: string, earlier: Overrides) => Overrides>([
  ["ExtendedHeader", (text, earlier) => Pax.parse(text, earlier)],
  ["GlobalExtendedHeader", (_, earlier) => earlier],
  ["NextFileHasLongPath", (text, earlier) => ({ ...earlier, path: text.split("\0")[0] })],
  ["NextFileHasLongLinkpath", (text, earlier) => ({ ...earlier, linkpath: text.split("\0")[0] })],
]);

async function unpackEntry(
  header: Header,
  { size, ...overrides }: Overrides & { size: number },
  tar: ByteReader,
  into: Extraction,
): Promise<void> {
  // The library reads a name that is all digits as a number.
  const name = String(overrides.path ?? header.path ?? "");
  const target = String(overrides.linkpath ?? header.linkpath ?? "");
  const attributes = { mode: header.mode, mtime: overrides.mtime ?? header.mtime };
  const { type } = header;
  if (type === "File" || type === "OldFile" || type === "ContiguousFile") {
    return into.addFile(name, tar.stream(size), attributes);
  }
  if (type === "Directory") await into.addFolder(name, attributes);
  else if (type === "SymbolicLink") await into.addSymlink(name, target);
  else if (type === "Link") await into.addHardLink(name, target);
  else if (type !== "FIFO" && type !== "CharacterDevice" && type !== "BlockDevice") {
    throw new Error(`${JSON.stringify(name)} is a kind of tar entry that is not supported (${type})`);
  }
  await tar.skip(size);
}
