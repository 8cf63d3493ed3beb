// Which of this machine's folders a sandbox shows. All others, the home folder above all, are simply not in it.
import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "../../../../locations/files.ts";
import { orUndefined } from "../../../../util/errors.ts";
import { findHome } from "../../home.ts";
import { listFolder, Toolchains } from "./toolchains.ts";

const PROGRAM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix", "/gnu"];
/** Programs count processors in /sys/devices/system. */
const SYSTEM_FOLDERS = [...PROGRAM_FOLDERS, "/etc", "/sys/devices/system"];

/** No program would run without these, so they show even to someone who works in one of them. */
const SYSTEM_PART = /^\/usr(\/local)?(\/(s?bin|lib\w*(\/[^/]+-linux-[^/]+)?|include|share))?$/;
const SETTINGS_FOLDERS = ["/etc", "/usr/local/etc"];
const PROJECT_MARKS = [".git", ".hg", ".env", "package.json", "pyproject.toml", "go.mod", "Cargo.toml", "pom.xml"];

export const SCRATCH_FOLDERS = ["/tmp", "/var/tmp", "/var/log", "/run", "/mnt", "/home", "/dev/shm"];

export interface HostFolders {
  readonly home: string;
  /** The value of `PATH` inside. */
  readonly path: string;
  /** Those that exist. Some are symbolic links. */
  readonly system: readonly string[];
  /** What the programs on `PATH` need. Outer ones come first. */
  readonly toolchains: readonly string[];
  /** Real paths that do not show, even inside a folder that does. Outer ones come first, and some may not exist yet. */
  readonly hidden: readonly string[];
  /** Mount points, in the order of mounting. */
  readonly mounts: readonly { readonly path: string; readonly options: readonly string[] }[];
}

/** `store` is the home of the run, if that is not the usual one. */
export function surveyHost(store = findHome()): HostFolders {
  const home = resolve(homedir());
  // It may have been deleted.
  const cwd = orUndefined(() => process.cwd()) ?? "/";
  const entries = (process.env.PATH ?? "").split(delimiter).filter((entry) => isAbsolute(entry) && existsSync(entry));
  const path = [...new Set([...entries.map((entry) => resolve(entry)), "/usr/bin", "/bin"])];
  const system = SYSTEM_FOLDERS.filter((folder) => existsSync(folder));

  const shared = [home, realPathOf(home), ...SCRATCH_FOLDERS];
  const isShared = (folder: string): boolean => isSystem(folder) || shared.some((inner) => isWithin(inner, folder));
  const toolchains = new Toolchains({ cwd, isShared });
  for (const entry of path) if (!isSystem(realpathSync(entry))) toolchains.add(entry);
  // With systemd, /etc/resolv.conf is a link into /run.
  const shown = [...toolchains.shown, realPathOf("/etc/resolv.conf")].filter((each) => existsSync(each));

  // A store may be a folder that has to show, such as /opt.
  const stores = [store, findHome()].flatMap((each) => [each, join(each, "runs"), join(each, "artifacts")]);
  const hidden = [
    ...[home, projectAround(cwd, isShared), ...stores].map(realPathOf),
    ...[...toolchains.hidden].filter((each) => existsSync(each) && !lstatSync(each).isSymbolicLink()),
    ...(process.geteuid?.() === 0 ? SETTINGS_FOLDERS.flatMap(restrictedIn) : []),
  ].filter((each) => !isSystem(each));
  return {
    home,
    path: path.join(delimiter),
    system,
    toolchains: outerFirst(shown),
    hidden: outerFirst(hidden),
    mounts: readMounts(),
  };
}

function isSystem(folder: string): boolean {
  return folder === "/" || SYSTEM_FOLDERS.includes(folder) || SYSTEM_PART.test(folder);
}

/** The outermost project that the folder is part of, or else the folder itself. */
function projectAround(folder: string, isShared: (folder: string) => boolean): string {
  let project = folder;
  for (let outer = folder; !isShared(outer); outer = dirname(outer)) {
    if (PROJECT_MARKS.some((mark) => existsSync(join(outer, mark)))) project = outer;
  }
  return project;
}

/** What has content that not every user may read. */
function restrictedIn(folder: string): string[] {
  return listFolder(folder).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    const stats = entry.isSymbolicLink() ? undefined : lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) return stats.mode & 0o001 ? restrictedIn(path) : [path];
    return stats?.size && !(stats.mode & 0o004) ? [path] : [];
  });
}

/** Its end need not exist. */
function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

function outerFirst(paths: readonly string[]): string[] {
  return [...new Set(paths)].sort((one, other) => one.length - other.length);
}

function readMounts(): HostFolders["mounts"] {
  const lines = readFileSync("/proc/self/mounts", "utf8").trimEnd().split("\n");
  return lines.map((line) => {
    const [, path = "", , options = ""] = line.split(" ");
    return {
      path: path.replaceAll(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))),
      options: options.split(","),
    };
  });
}
