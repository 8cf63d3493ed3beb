import { lstat } from "node:fs/promises";
import { basename } from "node:path";
import type { Artifact, ArtifactLocation } from "../manifest/schema/artifacts.ts";
import { gzip, packTar } from "./archives/tar.ts";
import type { TransferContext } from "./context.ts";
import { unlessAbsent } from "./errors.ts";
import { withRetries } from "./retries.ts";
import { withStore } from "./stores/open.ts";
import type { Content } from "./stores/store.ts";
import { byteStream, contentOf, sizeOfTree, type TreeEntry, walk } from "./tree.ts";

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
    await storeAll(artifact, context, filesOf(source));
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
  return { open: () => byteStream(contentOf(file)), size: file.stats.size, isSizeExact: true };
}

/** A store has no place for a link or an empty folder. */
async function* filesOf(source: string): AsyncGenerator<[string, Content]> {
  for await (const entry of walk(source)) if (entry.stats.isFile()) yield [entry.name, plain(entry)];
}

function storeAll(
  location: ArtifactLocation,
  context: TransferContext,
  objects: Iterable<[string, Content]> | AsyncIterable<[string, Content]>,
): Promise<void> {
  return withStore(location, context, async (store) => {
    for await (const [name, content] of objects) {
      if (name === "" && location.s3 && /(^|\/)\.?$/.test(location.s3.key ?? "")) {
        throw new Error(`${store.description} names no file`);
      }
      await withRetries(location, context, () => store.write(name, content));
    }
  });
}
