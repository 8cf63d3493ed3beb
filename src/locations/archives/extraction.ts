// Writes entries into a new folder. The way to each leads only through folders made here, so never through a link.
import { closeSync, fchmodSync, lstatSync, openSync, writeFileSync } from "node:fs";
import { chmod, link, lstat, mkdir, rm, symlink, utimes } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../../util/errors.ts";
import { partsOf, unlessAbsent } from "../files.ts";

export interface Attributes {
  readonly mode?: number | undefined;
  readonly mtime?: Date | undefined;
}

/** Without set-user-ID and its like. */
const PERMISSIONS = 0o777;

export class Extraction {
  readonly #root: string;
  readonly #folders = new Set<string>();

  /** `root` is empty, and nobody else writes to it. */
  constructor(root: string) {
    this.#root = root;
  }

  async addFolder(name: string, { mode = 0o755 }: Attributes = {}): Promise<void> {
    // Its owner has yet to fill it, move it and one day remove it.
    await chmod(await this.#folderAt(partsOf(name), name), (mode & PERMISSIONS) | 0o700);
  }

  async addFile(name: string, content: AsyncIterable<Uint8Array>, { mode, mtime }: Attributes = {}): Promise<void> {
    await this.#create(name, async (path) => {
      await writeNewFile(path, content, mode);
      if (mtime) await utimes(path, mtime, mtime);
    });
  }

  /** It may point anywhere: only the step will follow it, in its own file system. */
  addSymlink(name: string, target: string): Promise<void> {
    return this.#create(name, (path) => symlink(target, path));
  }

  async addHardLink(name: string, target: string): Promise<void> {
    const parts = partsOf(target);
    const original = join(await this.#folderAt(parts.slice(0, -1), target), parts.at(-1) ?? "");
    if (!(await unlessAbsent(lstat(original)))?.isFile()) {
      throw new Error(`${JSON.stringify(name)} is a hard link to something other than a file of the archive`);
    }
    // GNU tar writes this for a file that it was given twice.
    if (join(this.#root, ...partsOf(name)) === original) return;
    await this.#create(name, (path) => link(original, path));
  }

  /** `make` fails if something is there. As with tar, the later of two entries wins. */
  async #create(name: string, make: (path: string) => Promise<void>): Promise<void> {
    const parts = partsOf(name);
    const path = join(await this.#folderAt(parts.slice(0, -1), name), parts.at(-1) ?? "");
    if (parts.length === 0 || this.#folders.has(path)) throw new Error(`${JSON.stringify(name)} is also a folder`);
    if (lstatSync(path, { throwIfNoEntry: false })) await rm(path);
    await make(path);
  }

  async #folderAt(parts: readonly string[], name: string): Promise<string> {
    let path = this.#root;
    for (const part of parts) {
      path = join(path, part);
      if (this.#folders.has(path)) continue;
      await mkdir(path).catch(async (error: unknown) => {
        if (!hasCode(error, "EEXIST")) throw error;
        // Where case does not count, one folder has several names.
        if (!(await lstat(path)).isDirectory())
          throw new Error(`${JSON.stringify(name)} leads through a link or a file`);
      });
      await chmod(path, 0o755);
      this.#folders.add(path);
    }
    return path;
  }
}

/** The calls block, since handing one to another thread costs more than making it. */
export async function writeNewFile(path: string, content: AsyncIterable<Uint8Array>, mode = 0o644): Promise<void> {
  const file = openSync(path, "wx");
  try {
    for await (const chunk of content) writeFileSync(file, chunk);
    fchmodSync(file, mode & PERMISSIONS);
  } finally {
    closeSync(file);
  }
}
