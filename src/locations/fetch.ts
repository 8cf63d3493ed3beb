// An artifact is put together in a private folder, and moves to its path only once it is whole.
import { chmod, lstat, mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { addAbortSignal, type Readable } from "node:stream";
import { withKey } from "../model/children/address.ts";
import type { PlacedArtifact } from "../model/children/transfers.ts";
import type { Artifact } from "../model/manifest/schema/artifacts.ts";
import { forEachAtOnce } from "../util/at-once.ts";
import { hasCode } from "../util/errors.ts";
import { ByteReader } from "./archives/byte-reader.ts";
import { Extraction, writeNewFile } from "./archives/extraction.ts";
import { isGzippedTar, unpackTar } from "./archives/tar.ts";
import type { TransferContext } from "./context.ts";
import { TransientError } from "./errors.ts";
import { unlessAbsent, walk, withScratch } from "./files.ts";
import { withRetries } from "./retries.ts";
import { withSecrets } from "./secrets.ts";
import { withStore } from "./stores/open.ts";
import { LINK_SUFFIX, OBJECTS_AT_ONCE, standsInFor, type Store } from "./stores/store.ts";

const MAX_LINK_BYTES = 4096;

export interface FetchOptions {
  /** For a step whose UID is not known: whatever the owner may do, all may. `mode` still wins. */
  readonly shared?: boolean;
}

/** The caller vouches for the folders above `destination`. Only an optional artifact can be `missing`. */
export async function fetchArtifact(
  artifact: Artifact & Pick<PlacedArtifact, "partOf">,
  destination: string,
  context: TransferContext,
  { shared = false }: FetchOptions = {},
): Promise<"fetched" | "missing"> {
  const { mode, recurseMode } = artifact;
  if (mode !== undefined && (mode < 0 || mode > 0o777)) throw new Error(`mode is ${mode}, and must be 0 to 511 (0777)`);
  await mkdir(dirname(destination), { recursive: true });
  // A folder that is there already may be the top of a volume, and nothing can be renamed into another volume.
  return withScratch((await isFolder(destination)) ? destination : dirname(destination), async (scratch) => {
    const fetched = await download(artifact, scratch, context);
    if (fetched === undefined) {
      if (artifact.partOf !== undefined) await requireFolder(withKey(artifact, artifact.partOf), context);
      return "missing";
    }
    const stats = await lstat(fetched);
    if (stats.isSymbolicLink()) throw new Error("the archive holds only a link, and nothing that it could point to");

    if (mode !== undefined && recurseMode) await changeModesBeneath(fetched, () => mode);
    else if (shared) await changeModesBeneath(fetched, share);
    if (shared) await chmod(fetched, share(stats.mode & 0o777));
    await moveOver(fetched, destination);
    if (mode !== undefined) await chmod(destination, mode);
    return "fetched";
  });
}

function requireFolder(folder: Artifact, context: TransferContext): Promise<void> {
  return withStore(folder, context, async (store) => {
    const names = await withRetries(folder, context, () => store.list());
    if (names.length === 0) throw new Error(`nothing is stored at ${store.description}`);
  });
}

function share(mode: number): number {
  return (mode >> 6) * 0o111;
}

/** Resolves to where in `scratch` the artifact is. */
async function download(artifact: Artifact, scratch: string, context: TransferContext): Promise<string | undefined> {
  const target = join(scratch, "artifact");
  const afresh = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(artifact, context, () => rm(target, { recursive: true, force: true }).then(work));

  const { git } = artifact;
  if (git) {
    const { cloneRepository } = await import("./stores/git.ts");
    await withSecrets(artifact, context, () => afresh(() => cloneRepository(git, target, context)));
    return target;
  }
  return withStore(artifact, context, async (store) => {
    const found =
      (await afresh(async () =>
        consume(store, await store.read(""), context, (content) => unpack(artifact, content, target)),
      )) ?? (await downloadFolder(artifact, store, target, context));
    if (found === undefined && !artifact.optional) throw new Error(`nothing is stored at ${store.description}`);
    return found;
  });
}

async function consume<T>(
  { description }: Store,
  stream: Readable | undefined,
  { signal }: TransferContext,
  use: (content: ByteReader) => Promise<T>,
): Promise<T | undefined> {
  if (stream === undefined) return undefined;
  // Reading reports the failure, even one that came before it began.
  stream.on("error", () => {});
  try {
    return await use(new ByteReader(signal ? addAbortSignal(signal, stream) : stream));
  } catch (error) {
    // Node's own word for it is "aborted".
    if (!hasCode(error, "ECONNRESET")) throw error;
    throw new TransientError(`the connection to ${description} broke before all had arrived`, { cause: error });
  } finally {
    stream.destroy();
  }
}

async function unpack({ archive }: Artifact, content: ByteReader, target: string): Promise<string> {
  if (archive?.none || !(archive?.zip || archive?.tar || (await isGzippedTar(content)))) {
    await writeNewFile(target, content.stream());
    return target;
  }
  const extraction = await extractionAt(target);
  if (archive?.zip) {
    const { unpackZip } = await import("./archives/zip.ts");
    await withScratch(dirname(target), async (folder) => {
      await writeNewFile(join(folder, "zip"), content.stream());
      await unpackZip(join(folder, "zip"), extraction);
    });
  } else {
    await unpackTar(content, extraction);
  }
  const [only, ...others] = await readdir(target);
  return only !== undefined && others.length === 0 ? join(target, only) : target;
}

async function downloadFolder(
  artifact: Artifact,
  store: Store,
  target: string,
  context: TransferContext,
): Promise<string | undefined> {
  const names = await withRetries(artifact, context, () => store.list());
  if (names.length === 0) return undefined;
  const extraction = await extractionAt(target);
  const add = async (name: string): Promise<void> => {
    // Some clients mark a folder with an empty object.
    if (name.endsWith("/")) await extraction.addFolder(name);
    else if (standsInFor(name) === "folder") await extraction.addFolder(dirname(name));
    else {
      await withRetries(artifact, context, async () => {
        const stream = await store.read(name);
        if (stream === undefined) throw new Error(`${name} went from ${store.description} while it was being fetched`);
        await consume(store, stream, context, async (content) =>
          standsInFor(name) === "link"
            ? extraction.addSymlink(name.slice(0, -LINK_SUFFIX.length), String(await content.peek(MAX_LINK_BYTES)))
            : extraction.addFile(name, content.stream()),
        );
      });
    }
  };
  // While there is no link, no file can be written through one.
  const isLink = (name: string): boolean => standsInFor(name) === "link";
  await forEachAtOnce(
    names.filter((name) => !isLink(name)),
    OBJECTS_AT_ONCE,
    add,
  );
  await forEachAtOnce(names.filter(isLink), 1, add);
  return target;
}

async function extractionAt(folder: string): Promise<Extraction> {
  await mkdir(folder);
  await chmod(folder, 0o755);
  return new Extraction(folder);
}

async function isFolder(path: string): Promise<boolean> {
  return (await unlessAbsent(lstat(path)))?.isDirectory() ?? false;
}

/** Two folders are merged, and anything else is replaced. A step may have left a link there, so none is followed. */
async function moveOver(source: string, destination: string): Promise<void> {
  if (!(await isFolder(destination))) {
    await rm(destination, { force: true });
    return rename(source, destination);
  }
  if (!(await isFolder(source))) throw new Error("a folder is in the way of one of its files");
  for (const name of await readdir(source)) await moveOver(join(source, name), join(destination, name));
}

/** Links are skipped, since they have no mode. */
async function changeModesBeneath(folder: string, modeFor: (mode: number) => number): Promise<void> {
  const changes: [string, number][] = [];
  for await (const { path, name, stats } of walk(folder)) {
    if (name !== "" && !stats.isSymbolicLink()) changes.push([path, modeFor(stats.mode & 0o777)]);
  }
  // The new mode of a folder may shut its owner out.
  for (const [path, mode] of changes.reverse()) await chmod(path, mode);
}
