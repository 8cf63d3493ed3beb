// Which of this machine's folders a sandbox shows. All others, the home folder above all, are simply not in it.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "../paths.ts";

const PROGRAM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix", "/gnu"];
/** Programs count processors in /sys/devices/system. */
const SYSTEM_FOLDERS = [...PROGRAM_FOLDERS, "/etc", "/sys/devices/system"];

/** Folders that hold a `bin` among private things. Of these, only the listed neighbours are shown. */
const NEIGHBOURS = new Map([
  [".local", ["lib", "pipx", "share/pipx", "share/uv"]],
  [".cargo", ["../.rustup"]],
  [".docker", []],
]);

export const SCRATCH_FOLDERS = ["/tmp", "/var/tmp", "/var/log", "/run", "/mnt", "/home", "/dev/shm"];

export interface HostFolders {
  readonly home: string;
  /** The value of `PATH` inside. */
  readonly path: string;
  /** Those that exist. Some are symbolic links. */
  readonly system: readonly string[];
  /** What the programs on `PATH` need beyond the system's folders. None is inside another. */
  readonly toolchains: readonly string[];
  /** Mount points, in the order of mounting. */
  readonly mounts: readonly { readonly path: string; readonly options: readonly string[] }[];
}

export function surveyHost(): HostFolders {
  const home = resolve(homedir());
  const entries = (process.env.PATH ?? "").split(delimiter).filter((entry) => isAbsolute(entry) && existsSync(entry));
  const path = [...new Set([...entries.map((entry) => resolve(entry)), "/usr/bin", "/bin"])];
  const system = SYSTEM_FOLDERS.filter((folder) => existsSync(folder));
  const isShown = (folder: string): boolean =>
    system.some((outer) => isWithin(folder, outer)) && (home === "/" || !isWithin(folder, home));

  // With systemd, /etc/resolv.conf is a link into /run.
  const wanted = [...path.flatMap((entry) => toolchainOf(entry, home)), "/etc/resolv.conf"]
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => [folder, realpathSync(folder)])
    .filter((folder) => !isShown(folder) && !isShared(folder, home));
  const toolchains = [...new Set(wanted)].filter(
    (folder) => !wanted.some((outer) => outer !== folder && isWithin(folder, outer)),
  );
  return { home, path: path.join(delimiter), system, toolchains, mounts: readMounts() };
}

/** A `bin` or `shims` folder is of little use without the libraries and versions beside it. */
function toolchainOf(entry: string, home: string): string[] {
  const prefix = dirname(entry);
  const neighbours = NEIGHBOURS.get(basename(prefix));
  if (neighbours) return [entry, ...neighbours.map((neighbour) => join(prefix, neighbour))];
  const hasPrefix = ["bin", "sbin", ".bin", "shims"].includes(basename(entry)) && !isShared(prefix, home);
  return [hasPrefix ? prefix : entry];
}

function isShared(folder: string, home: string): boolean {
  return [home, ...SCRATCH_FOLDERS].some((shared) => isWithin(shared, folder));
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
