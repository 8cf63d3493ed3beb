// The store of local runs: each key is a file in one folder.
import { createHash, randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { lstat, mkdir, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { hasCode } from "../../util/errors.ts";
import type { TransferContext } from "../context.ts";
import { TransientError } from "../errors.ts";
import { byteStream, contentOf, partsOf, unlessAbsent, walk } from "../files.ts";
import { compareMark, type Content, type Mark, type Store } from "./store.ts";

/** A file has its real name only once it is whole. */
const PARTIAL = ".wakeless-partial-";

export function openFolder(folder: string, key: string, context: TransferContext): Store {
  const description = `the key ${JSON.stringify(key)}`;
  const pathOf = (name: string): string => join(folder, ...partsOf(key), ...partsOf(name));
  const partsAt = (name: string): string[] => partsOf(`${key}/${name}`);
  /** What is under a run's UID is its own, and needs no mark. */
  const isUnder = (owner: string): boolean => partsOf(key)[0] === owner;
  /** A file has no portable metadata, and any name in the folder may be a key. So the marks are kept beside it. */
  const markPathOf = (name: string): string =>
    join(`${folder}-owners`, createHash("sha256").update(partsAt(name).join("/")).digest("hex"));

  async function mark(name: string): Promise<void> {
    const { owner } = context;
    if (owner === undefined || isUnder(owner)) return;
    const path = markPathOf(name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, owner);
  }

  return {
    description,
    async read(name: string): Promise<Readable | undefined> {
      const path = pathOf(name);
      const stats = await unlessAbsent(lstat(path));
      return stats?.isFile() ? byteStream(contentOf({ path, name, stats })) : undefined;
    },

    async write(name: string, content: Content): Promise<void> {
      const path = pathOf(name);
      const partial = join(context.scratch ?? dirname(path), `${PARTIAL}${randomUUID()}`);
      try {
        await mkdir(dirname(path), { recursive: true });
        await pipeline(content.open(), createWriteStream(partial), { signal: context.signal });
        await mark(name);
        await rename(partial, path);
      } catch (error) {
        await unlessAbsent(rm(partial));
        if (hasCode(error, "EEXIST", "ENOTDIR", "EISDIR")) {
          throw new Error(`${description} would be both a file and a folder of other keys`, { cause: error });
        }
        // Removing another key may have taken the folder, while it was still empty.
        const lostFolder = hasCode(error, "ENOENT") && String(error).includes(folder);
        throw lostFolder ? new TransientError(String(error), { cause: error }) : error;
      }
    },

    async list(): Promise<string[]> {
      const path = pathOf("");
      if (!(await unlessAbsent(lstat(path)))?.isDirectory()) return [];
      const names: string[] = [];
      for await (const { name, stats } of walk(path)) if (stats.isFile() && !name.includes(PARTIAL)) names.push(name);
      return names;
    },

    async remove(name: string): Promise<void> {
      const parts = partsAt(name);
      const path = pathOf(name);
      if ((await unlessAbsent(lstat(path)))?.isFile()) await rm(path, { force: true });
      await rm(markPathOf(name), { force: true });
      // Only an empty folder gives way.
      for (; parts.length > 0; parts.pop()) await rmdir(join(folder, ...parts)).catch(() => {});
    },

    async markOf(name: string, owner: string): Promise<Mark> {
      if (isUnder(owner)) return "own";
      return compareMark(await unlessAbsent(readFile(markPathOf(name), "utf8")), owner);
    },
  };
}
