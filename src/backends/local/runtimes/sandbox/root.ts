// A sandbox's file system, as seen from outside: a scratch folder for its root, and the binds that go on top.
//
// The mounts exist only in the step's namespace. Following this model instead, we can prepare mount points before the
// step and read its outputs afterwards, and no symbolic link leads either to a file that the step could not reach.
import {
  constants,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { chmod, copyFile, link, lstat, mkdir, readdir, readlink, rmdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isWithin } from "../../../../locations/files.ts";
import { orUndefined } from "../../../../util/errors.ts";
import { resolveInside } from "../step-files.ts";

export interface Bind {
  readonly source: string;
  readonly target: string;
  readonly readOnly: boolean;
  /** All but `run` sources are this machine's own: nothing is ever created in them. */
  readonly owner: "system" | "toolchain" | "foreign" | "run";
}

export class SandboxRoot {
  readonly folder: string;
  /** In the order of mounting. Targets hold no symbolic link. */
  readonly binds: Bind[] = [];

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Where the file that the step knows by this absolute path is on this machine, if it exists. */
  find(path: string): string | undefined {
    const resolved = orUndefined(() => this.resolve(path));
    return resolved && orUndefined(() => this.#stat(resolved) && this.locate(resolved));
  }

  bind(bind: Bind): void {
    const target = this.create(bind.target, lstatSync(bind.source).isDirectory() ? "folder" : "file");
    if (target === "/") throw new Error("a volume cannot be mounted at /");
    this.binds.push({ ...bind, target });
  }

  /** Makes sure that the path exists inside, and returns it with its links resolved. */
  create(path: string, kind: "file" | "folder"): string {
    const resolved = this.resolve(path);
    if (this.#stat(resolved)) return resolved;
    for (let bind = this.#bindAt(resolved); bind && bind.owner !== "run"; bind = this.#bindAt(resolved)) {
      if (bind.owner === "foreign") throw new Error(`${path} does not exist in the hostPath volume at ${bind.target}`);
      this.#unfold(bind);
    }
    makeEmpty(this.locate(resolved), kind);
    return resolved;
  }

  /** Replaces the bind of a folder by one for each of its entries, which makes room for a new entry beside them. */
  #unfold(bind: Bind): void {
    const index = this.binds.indexOf(bind);
    const standIn = this.locate(bind.target, index);
    const entries = readdirSync(bind.source, { withFileTypes: true }).flatMap((entry) => {
      const source = join(bind.source, entry.name);
      if (entry.isSymbolicLink()) {
        symlinkSync(readlinkSync(source), join(standIn, entry.name));
        return [];
      }
      makeEmpty(join(standIn, entry.name), entry.isDirectory() ? "folder" : "file");
      return [{ ...bind, source, target: join(bind.target, entry.name) }];
    });
    this.binds.splice(index, 1, ...entries);
  }

  /** The path with its links resolved. Its end need not exist. */
  resolve(path: string): string {
    return resolveInside(path, (resolved) => this.locate(resolved));
  }

  #stat(resolved: string): Stats | undefined {
    return lstatSync(this.locate(resolved), { throwIfNoEntry: false });
  }

  #bindAt(resolved: string, before = this.binds.length): Bind | undefined {
    return this.binds.findLast(({ target }, index) => index < before && isWithin(resolved, target));
  }

  /** Where a path with no link in it is on this machine. */
  locate(resolved: string, before?: number): string {
    const bind = this.#bindAt(resolved, before);
    return bind ? join(bind.source, resolved.slice(bind.target.length)) : join(this.folder, resolved);
  }
}

function makeEmpty(path: string, kind: "file" | "folder"): void {
  mkdirSync(kind === "folder" ? path : dirname(path), { recursive: true });
  if (kind === "file") writeFileSync(path, "", { flag: "wx" });
}

/** Finds a step's file or folder after its mounts have gone. A folder with mounts in it is put together in `spare`. */
export async function extract(
  root: SandboxRoot,
  path: string,
  spare: string,
  abort: AbortSignal,
): Promise<string | undefined> {
  const found = root.find(path);
  if (found === undefined) return undefined;
  const resolved = root.resolve(path);
  if (!root.binds.some(({ target }) => target !== resolved && isWithin(target, resolved))) return found;
  await copy(root, resolved, spare, abort);
  return spare;
}

async function copy(root: SandboxRoot, path: string, destination: string, abort: AbortSignal): Promise<void> {
  abort.throwIfAborted();
  const source = root.locate(path);
  const stats = await lstat(source);
  if (stats.isSymbolicLink()) await symlink(await readlink(source), destination);
  if (stats.isFile())
    await link(source, destination).catch(() => copyFile(source, destination, constants.COPYFILE_FICLONE));
  if (!stats.isDirectory()) return;
  await mkdir(destination);
  for (const name of await readdir(source)) {
    const [inner, place] = [join(path, name), join(destination, name)];
    // A toolchain under /tmp or the home folder is no part of the step's work, nor are the folders that only lead to
    // it.
    const toolchains = root.binds.filter(({ owner, target }) => owner === "toolchain" && isWithin(target, inner));
    if (toolchains.some(({ target }) => target === inner)) continue;
    await copy(root, inner, place, abort);
    if (toolchains.length > 0 && (await readdir(place)).length === 0) await rmdir(place);
  }
  await chmod(destination, stats.mode);
}
