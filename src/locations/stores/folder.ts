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

export class FolderStore implements Store {
  readonly description: string;
  readonly #folder: string;
  readonly #key: string;
  readonly #context: TransferContext;

  constructor(folder: string, key: string, context: TransferContext) {
    this.description = `the key ${JSON.stringify(key)}`;
    this.#folder = folder;
    this.#key = key;
    this.#context = context;
  }

  async read(name: string): Promise<Readable | undefined> {
    const path = this.#pathOf(name);
    const stats = await unlessAbsent(lstat(path));
    return stats?.isFile() ? byteStream(contentOf({ path, name, stats })) : undefined;
  }

  async write(name: string, content: Content): Promise<void> {
    const path = this.#pathOf(name);
    const partial = join(this.#context.scratch ?? dirname(path), `${PARTIAL}${randomUUID()}`);
    try {
      await mkdir(dirname(path), { recursive: true });
      await pipeline(content.open(), createWriteStream(partial), { signal: this.#context.signal });
      await this.#mark(name);
      await rename(partial, path);
    } catch (error) {
      await unlessAbsent(rm(partial));
      if (hasCode(error, "EEXIST", "ENOTDIR", "EISDIR")) {
        throw new Error(`${this.description} would be both a file and a folder of other keys`, { cause: error });
      }
      // Removing another key may have taken the folder, while it was still empty.
      const lostFolder = hasCode(error, "ENOENT") && String(error).includes(this.#folder);
      throw lostFolder ? new TransientError(String(error), { cause: error }) : error;
    }
  }

  async list(): Promise<string[]> {
    const path = this.#pathOf("");
    if (!(await unlessAbsent(lstat(path)))?.isDirectory()) return [];
    const names: string[] = [];
    for await (const { name, stats } of walk(path)) if (stats.isFile() && !name.includes(PARTIAL)) names.push(name);
    return names;
  }

  async remove(name: string): Promise<void> {
    const parts = partsOf(`${this.#key}/${name}`);
    const path = this.#pathOf(name);
    if ((await unlessAbsent(lstat(path)))?.isFile()) await rm(path, { force: true });
    await rm(this.#markPathOf(name), { force: true });
    // Only an empty folder gives way.
    for (; parts.length > 0; parts.pop()) await rmdir(join(this.#folder, ...parts)).catch(() => {});
  }

  async markOf(name: string, owner: string): Promise<Mark> {
    if (this.#isUnder(owner)) return "own";
    return compareMark(await unlessAbsent(readFile(this.#markPathOf(name), "utf8")), owner);
  }

  async #mark(name: string): Promise<void> {
    const { owner } = this.#context;
    if (owner === undefined || this.#isUnder(owner)) return;
    const path = this.#markPathOf(name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, owner);
  }

  /** What is under a run's UID is its own, and needs no mark. */
  #isUnder(owner: string): boolean {
    return partsOf(this.#key)[0] === owner;
  }

  /** A file has no portable metadata, and any name in the folder may be a key. So the marks are kept beside it. */
  #markPathOf(name: string): string {
    const key = partsOf(`${this.#key}/${name}`).join("/");
    return join(`${this.#folder}-owners`, createHash("sha256").update(key).digest("hex"));
  }

  #pathOf(name: string): string {
    return join(this.#folder, ...partsOf(this.#key), ...partsOf(name));
  }
}
