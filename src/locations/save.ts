import { lstat, readlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { addressOf, keyOf } from "../model/children/address.ts";
import type { Artifact, ArtifactLocation } from "../model/manifest/schema/artifacts.ts";
import { forEachAtOnce } from "../util/at-once.ts";
import { FairQueue } from "../util/fair-queue.ts";
import { gzip, packTar } from "./archives/tar.ts";
import type { TransferContext } from "./context.ts";
import { byteStream, contentOf, sizeOfTree, type TreeEntry, unlessAbsent, walk } from "./files.ts";
import { withRetries } from "./retries.ts";
import { withStore } from "./stores/open.ts";
import { type Content, FOLDER_MARKER, LINK_SUFFIX, OBJECTS_AT_ONCE, standsInFor } from "./stores/store.ts";

/** An upload holds some of its file in memory, so larger ones go one at a time. */
const SMALL_BYTES = 1024 * 1024;

/** The caller resolves the links in `source`, as the step would. No link beneath it is followed. */
export async function saveArtifact(
  artifact: Artifact,
  source: string,
  context: TransferContext,
): Promise<"saved" | "missing"> {
  const stats = await unlessAbsent(lstat(source));
  if (stats === undefined) return "missing";
  if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is neither a file nor a folder");

  const { archive } = artifact;
  if (archive?.none) {
    await storeAll(artifact, context, objectsOf(source));
    return "saved";
  }
  const top = [basename(artifact.path ?? ""), basename(source)].find((name) => !/^\.{0,2}$/.test(name)) ?? "root";
  const zip = archive?.zip && (await import("./archives/zip.ts"));
  const open: Content["open"] = () =>
    zip ? zip.packZip(source, top) : gzip(packTar(source, top), archive?.tar?.compressionLevel);
  await storeAll(artifact, context, [["", { open, size: await sizeOfTree(source), isSizeExact: false }]]);
  return "saved";
}

/** Stores a file as it is. */
export async function saveFile(location: ArtifactLocation, path: string, context: TransferContext): Promise<void> {
  await storeAll(location, context, [["", plain(await fileAt(path))]]);
}

async function fileAt(path: string): Promise<TreeEntry> {
  const stats = await lstat(path);
  if (!stats.isFile()) throw new Error("it is not a file");
  return { path, name: "", stats };
}

function plain(file: TreeEntry): Content {
  return {
    open: () => byteStream(contentOf(file)),
    scan: () => contentOf(file, { reusesBuffer: true }),
    size: file.stats.size,
    isSizeExact: true,
  };
}

function holding(bytes: Buffer): Content {
  return { open: () => byteStream([bytes]), size: bytes.length, isSizeExact: true };
}

async function* objectsOf(source: string): AsyncGenerator<[string, Content]> {
  const emptyFolders = new Set<string>();
  for await (const entry of walk(source)) {
    const { path, name, stats } = entry;
    if (standsInFor(name)) throw new Error(`the name ${name} is reserved, unless its folder is archived`);
    emptyFolders.delete(dirname(name));
    if (stats.isDirectory()) emptyFolders.add(name || ".");
    else if (stats.isFile()) yield [name, plain(entry)];
    else yield [name + LINK_SUFFIX, holding(await readlink(path, "buffer"))];
  }
  for (const name of emptyFolders) yield [join(name, FOLDER_MARKER), holding(Buffer.alloc(0))];
}

function storeAll(
  location: ArtifactLocation,
  context: TransferContext,
  objects: Iterable<[string, Content]> | AsyncIterable<[string, Content]>,
): Promise<void> {
  return withStore(location, context, async (store) => {
    const large = new FairQueue(1);
    await forEachAtOnce(objects, OBJECTS_AT_ONCE, async ([name, content]) => {
      if (name === "" && addressOf(location) && /(^|\/)\.?$/.test(keyOf(location) ?? "")) {
        throw new Error(`${store.description} names no file`);
      }
      const write = (): Promise<void> => withRetries(location, context, () => store.write(name, content));
      await (content.size > SMALL_BYTES ? large.run("", write) : write());
    });
  });
}
