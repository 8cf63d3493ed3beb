// What the programs on PATH need in order to run. The folder around a `bin` may be a toolchain or somebody's project,
// so it shows only as far as it is known to be the first.
import { type Dirent, existsSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isWithin } from "../../../../locations/files.ts";

const BIN_NAMES = new Set(["bin", "sbin", ".bin", "shims"]);
/** A folder with more programs than this is a `bin`, whatever its name. */
const MAX_LOOSE_PROGRAMS = 64;

/** Folders that hold a `bin` among private things. Of these, only the listed neighbours are shown. */
const NEIGHBOURS = new Map([
  [".local", ["lib", "pipx", "share/pipx", "share/uv"]],
  [".cargo", ["../.rustup"]],
  [".docker", []],
]);

/** A folder that has one of these is a toolchain with a layout of its own, and shows whole. */
const TOOLCHAIN_MARKS = [
  ["shims", "tools/image", "conda-meta", "Cellar", "specifications", "install/global", "global/5"],
  ["pkg/tool", "lib/modules", "jre/lib", "host/fxr", "lib/std/std.zig"],
  ["bin/spark-submit", "bin/m2.conf", "bin/flutter", "bin/gcloud"],
].flat();
const INSTALLED_PARTS = ["lib", "lib64", "libexec", "include", "share", "versions"];
const VENV_PARTS = ["lib", "lib64", "include", "share", "pyvenv.cfg"];
/** Settings and caches that people keep in a toolchain. */
const PRIVATE_PARTS = [".env", ".cache", ".condarc", ".npmrc", "etc/npmrc", "pip.conf", "conf/settings.xml"];

export interface HostLayout {
  readonly cwd: string;
  /** Whether the folder is one that all sorts of things share, as the home folder and /tmp are. */
  isShared(folder: string): boolean;
}

export class Toolchains {
  /** Files and folders. Some may not exist. */
  readonly shown = new Set<string>();
  /** What must not show, even inside something that does. */
  readonly hidden = new Set<string>();
  readonly #layout: HostLayout;
  readonly #entries = new Set<string>();

  constructor(layout: HostLayout) {
    this.#layout = layout;
  }

  /** Takes in an existing folder of PATH. */
  add(entry: string): void {
    if (this.#entries.has(entry)) return;
    this.#entries.add(entry);
    const real = realpathSync(entry);
    const prefix = dirname(real);
    const files = listFolder(real);
    const programs = files.filter(({ name }) => !name.startsWith(".") && isProgram(join(real, name)));
    const isBin = BIN_NAMES.has(basename(real));
    const isToolchain = programs.length > MAX_LOOSE_PROGRAMS || isMarked(real);
    const isLoose = !isBin && (!isToolchain || this.#isProject(real));

    if (isLoose || this.#layout.isShared(real)) {
      for (const { name } of programs) this.shown.add(join(entry, name)).add(join(real, name));
      if (this.#isProject(real)) this.hidden.add(real);
      return;
    }
    this.shown.add(entry).add(real);
    for (const { name } of files) if (name.startsWith(".")) this.hidden.add(join(real, name));
    if (!isBin) return;
    const mixed = [dirname(entry), prefix].find((folder) => NEIGHBOURS.has(basename(folder)));
    if (mixed !== undefined) {
      for (const neighbour of NEIGHBOURS.get(basename(mixed)) ?? []) this.shown.add(join(mixed, neighbour));
      return;
    }
    if (this.#layout.isShared(prefix)) return;

    const parts = this.#partsOf(prefix);
    // A program finds its parts by the path that it was called by, or by its real one.
    const isPrefixLinked = realpathSync(dirname(entry)) === prefix;
    for (const root of isPrefixLinked ? [prefix, dirname(entry)] : [prefix]) {
      for (const part of parts) this.shown.add(join(root, part));
    }
    for (const part of PRIVATE_PARTS) this.hidden.add(join(prefix, part));
    if (parts.includes(".")) return;
    for (const link of programs) if (link.isSymbolicLink()) this.#follow(join(real, link.name), prefix);
  }

  /** What shows of the folder around a `bin`. */
  #partsOf(prefix: string): readonly string[] {
    const has = (part: string): boolean => existsSync(join(prefix, part));
    if (basename(prefix) === "node_modules") return ["."];
    if (this.#isProject(prefix)) this.hidden.add(prefix);
    if (has("pyvenv.cfg")) return VENV_PARTS;
    if (this.hidden.has(prefix)) return has("conda-meta") ? INSTALLED_PARTS : [];
    return isMarked(prefix) ? ["."] : INSTALLED_PARTS;
  }

  /** Tools are installed by cloning too, so a repository alone does not make a project. */
  #isProject(folder: string): boolean {
    const has = (part: string): boolean => existsSync(join(folder, part));
    if (isWithin(this.#layout.cwd, folder) || has(".env")) return true;
    return has(".git") && !has("libexec") && !isMarked(folder);
  }

  /** A link leads no further than its own prefix, except to a virtual environment's interpreter. */
  #follow(link: string, prefix: string): void {
    const program = resolve(dirname(link), readlinkSync(link));
    const isInterpreter = basename(link).startsWith("python") && existsSync(join(prefix, "pyvenv.cfg"));
    if (!existsSync(program) || !(isInterpreter || isWithin(program, prefix))) return;
    if (BIN_NAMES.has(basename(dirname(program)))) this.add(dirname(program));
    else this.shown.add(program);
  }
}

function isMarked(folder: string): boolean {
  return TOOLCHAIN_MARKS.some((mark) => existsSync(join(folder, mark)));
}

/** Empty if it cannot be read. */
export function listFolder(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

function isProgram(file: string): boolean {
  try {
    const stats = statSync(file);
    return stats.isFile() && (stats.mode & 0o111) !== 0;
  } catch {
    return false;
  }
}
