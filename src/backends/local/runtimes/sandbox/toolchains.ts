// What the programs on PATH need in order to run. Of a project only those programs show. Of any other folder, so does
// what is named like a part of a program, and all of it shows only if it is marked as a toolchain.
import { type Dirent, existsSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isWithin } from "../../../../locations/files.ts";
import { orUndefined } from "../../../../util/errors.ts";

const BIN_NAMES = new Set(["bin", "sbin", ".bin", "shims"]);
/** A folder with more programs than this is a `bin`, whatever its name. */
const MAX_LOOSE_PROGRAMS = 64;

/** Folders that hold a `bin` among private things. Of these, only the listed neighbours are shown. */
const NEIGHBOURS = new Map([
  [".local", ["lib", "pipx", "share/pipx", "share/uv"]],
  [".cargo", ["../.rustup"]],
  [".docker", []],
]);

const PROJECT_MARK = /^\.(git|hg|svn|jj|env(rc|\..+)?)$/;
/** Tools that are installed by cloning, by their launchers. Any other repository is a project. */
const CLONED_TOOLS = [
  "pyenv",
  "rbenv",
  "nodenv",
  "goenv",
  "jenv",
  "plenv",
  "phpenv",
  "tfenv",
  "asdf",
  "brew",
  "flutter",
]
  .map((name) => `bin/${name}`)
  .concat("nvm-exec", "emsdk.py");
/** Only a toolchain has one of these, so it is one even inside a project. */
const TOOLCHAIN_MARKS = [
  ["conda-meta", "pkg/tool", "lib/modules", "jre/lib", "host/fxr", "include/node", "lib/std/std.zig"],
  ["bin/spark-submit", "bin/m2.conf", "bin/gcloud", "install/global", "global/5"],
].flat();
/** Outside a project, these beside a `bin` mark a release that was unpacked, or a version manager. */
const RELEASE_MARK = /^((LICEN[CS]E|NOTICE)(\.\w+)?|shims|Cellar)$/;
const PART_FOLDER =
  /^(lib(s|64|exec)?|include|share|conf|jars|jre|runtime|plugins|modules|versions|tools|gems|specifications|extensions|node_modules|\.store)$/;
const PART_FILE = /^pyvenv\.cfg$|\.(jar|dll|so[.\d]*|(deps|runtimeconfig)\.json)$/;
const ENVIRONMENT_PARTS = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];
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
    const files = listFolder(real);
    const programs = files.filter(({ name }) => !name.startsWith(".") && isProgram(join(real, name)));
    const isBin = BIN_NAMES.has(basename(real));
    const isFull = programs.length > MAX_LOOSE_PROGRAMS && !this.#isProject(real);
    if ((isBin || isFull) && !this.#layout.isShared(real)) {
      this.shown.add(entry).add(real);
      for (const { name } of files) if (name.startsWith(".")) this.hidden.add(join(real, name));
    } else {
      for (const { name } of programs) this.shown.add(join(entry, name)).add(join(real, name));
    }

    // A program finds its parts by the path that it was called by, or by its real one.
    const [called, prefix] = isBin ? [dirname(entry), dirname(real)] : [entry, real];
    const mixed = [called, prefix].find((folder) => NEIGHBOURS.has(basename(folder)));
    if (mixed !== undefined) {
      for (const neighbour of NEIGHBOURS.get(basename(mixed)) ?? []) this.shown.add(join(mixed, neighbour));
      return;
    }
    if (this.#layout.isShared(prefix)) return;

    const parts = this.#partsOf(prefix, isBin);
    for (const root of realpathSync(called) === prefix ? [prefix, called] : [prefix]) {
      for (const part of parts) this.shown.add(join(root, part));
    }
    for (const part of PRIVATE_PARTS) this.hidden.add(join(prefix, part));
    if (!isBin || parts.includes(".")) return;
    for (const link of programs) if (link.isSymbolicLink()) this.#follow(join(real, link.name), prefix);
  }

  /** What shows of the folder around a `bin`, or of one that holds its programs itself. */
  #partsOf(prefix: string, hasBin: boolean): readonly string[] {
    if (basename(prefix) === "node_modules") return ["."];
    const names = listFolder(prefix).map(({ name }) => name);
    const isEnvironment = names.includes("pyvenv.cfg") || names.includes("conda-meta");
    if (this.#isProject(prefix)) {
      this.hidden.add(prefix);
      return isEnvironment ? ENVIRONMENT_PARTS : [];
    }
    if (hasAny(prefix, TOOLCHAIN_MARKS)) return ["."];
    if (isEnvironment) return ENVIRONMENT_PARTS;
    if (this.#isInProject(prefix)) return [];
    if (hasBin && (hasAny(prefix, CLONED_TOOLS) || names.some((name) => RELEASE_MARK.test(name)))) return ["."];
    return names.filter((name) => PART_FOLDER.test(name) || PART_FILE.test(name));
  }

  #isProject(folder: string): boolean {
    return isWithin(this.#layout.cwd, folder) || (hasProjectMark(folder) && !this.#isInClonedTool(folder));
  }

  #isInProject(folder: string): boolean {
    return this.#upwardsFrom(folder).some(hasProjectMark) && !this.#isInClonedTool(folder);
  }

  /** Its plugins are repositories too. */
  #isInClonedTool(folder: string): boolean {
    return this.#upwardsFrom(folder).some((outer) => hasAny(outer, CLONED_TOOLS));
  }

  #upwardsFrom(folder: string): string[] {
    return this.#layout.isShared(folder) ? [] : [folder, ...this.#upwardsFrom(dirname(folder))];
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

function hasAny(folder: string, paths: readonly string[]): boolean {
  return paths.some((path) => existsSync(join(folder, path)));
}

function hasProjectMark(folder: string): boolean {
  return listFolder(folder).some(({ name }) => PROJECT_MARK.test(name));
}

/** Empty if it cannot be read. */
export function listFolder(folder: string): Dirent[] {
  return orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

function isProgram(file: string): boolean {
  const stats = orUndefined(() => statSync(file));
  return stats !== undefined && stats.isFile() && (stats.mode & 0o111) !== 0;
}
