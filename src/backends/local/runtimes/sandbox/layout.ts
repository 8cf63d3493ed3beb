// What goes where in a sandbox's root, and the mount table that puts it there.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { isWithin } from "../../../../locations/files.ts";
import { DEFAULT_TERMINATION_LOG, type Launch } from "../runtime.ts";
import { type HostFolders, SCRATCH_FOLDERS } from "./host-folders.ts";
import { type Bind, SandboxRoot } from "./root.ts";

const DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS = {
  "/dev/fd": "/proc/self/fd",
  "/dev/stdin": "/proc/self/fd/0",
  "/dev/stdout": "/proc/self/fd/1",
  "/dev/stderr": "/proc/self/fd/2",
  "/dev/ptmx": "pts/ptmx",
  "/var/run": "/run",
};

/** `networkFiles` take the place of this machine's files at their paths. */
export function layOutRoot(launch: Launch, host: HostFolders, networkFiles: ReadonlyMap<string, string>): SandboxRoot {
  const scratch = realpathSync(launch.scratch);
  const root = new SandboxRoot(join(scratch, "root"));
  for (const folder of [...SCRATCH_FOLDERS, "/proc", "/dev/pts"]) {
    mkdirSync(join(root.folder, folder), { recursive: true });
  }
  for (const folder of ["/tmp", "/var/tmp", "/dev/shm"]) chmodSync(join(root.folder, folder), 0o1777);
  for (const [link, destination] of Object.entries(LINKS)) symlinkSync(destination, join(root.folder, link));

  let covers = 0;
  const cover = (target: string, isFolder: boolean): void => {
    // On a mount that allows no devices, opening this one is refused.
    if (!isFolder) return root.bind({ source: "/dev/null", target, readOnly: true, owner: "system" });
    const source = join(scratch, `cover-${(covers += 1)}`);
    mkdirSync(source);
    root.bind({ source, target, readOnly: false, owner: "run" });
  };
  const show = (path: string, owner: "system" | "toolchain"): void => {
    const source = realpathSync(path);
    if (root.find(path) === source) return;
    root.bind({ source, target: path, readOnly: true, owner });
    for (const hidden of host.hidden.filter((each) => each !== source && isWithin(each, source))) {
      const target = join(path, hidden.slice(source.length));
      if (root.find(target) === hidden) cover(target, lstatSync(hidden).isDirectory());
    }
  };

  for (const folder of host.system) {
    if (lstatSync(folder).isSymbolicLink()) symlinkSync(readlinkSync(folder), join(root.folder, folder));
    else show(folder, "system");
  }
  for (const device of DEVICES.filter((each) => existsSync(each))) {
    root.bind({ source: realpathSync(device), target: device, readOnly: false, owner: "system" });
  }
  root.create(host.home, "folder");
  for (const path of host.toolchains) if (existsSync(path)) show(path, "toolchain");

  for (const [target, content] of networkFiles) {
    const source = join(scratch, basename(target));
    writeFileSync(source, content);
    root.bind({ source, target, readOnly: true, owner: "run" });
  }
  for (const { source, target, readOnly, foreign } of launch.mounts) {
    root.bind({ source: realpathSync(source), target, readOnly, owner: foreign ? "foreign" : "run" });
  }
  root.create(launch.container.terminationMessagePath ?? DEFAULT_TERMINATION_LOG, "file");
  return root;
}

/** In the format of fstab(5), so that one run of `mount` makes them all. */
export function mountTableOf(root: SandboxRoot, host: HostFolders): string {
  const inside = (path: string): string => join(root.folder, path);
  const rows = [
    [root.folder, root.folder, "none", "bind"],
    ["proc", inside("/proc"), "proc", "nosuid,nodev,noexec"],
    [inside("/proc/sys"), inside("/proc/sys"), "none", "bind,ro,nosuid,nodev,noexec"],
    ["devpts", inside("/dev/pts"), "devpts", "newinstance,ptmxmode=0666"],
    ...root.binds.map((bind) => [bind.source, inside(bind.target), "none", optionsOf(bind, host)]),
  ];
  return rows.map((row) => `${row.map(escapeField).join(" ")}\n`).join("");
}

/** Read-only does not reach the mounts inside a bind, such as a container's /etc/hosts. These need it said again. */
export function innerMountsOf(root: SandboxRoot, host: HostFolders): string[] {
  const inner = root.binds.flatMap(({ source, target, readOnly }, index) =>
    host.mounts
      .filter(({ options }) => readOnly && !options.includes("ro"))
      .filter(({ path }) => path !== source && isWithin(path, source) && existsSync(path))
      .map(({ path }) => join(target, path.slice(source.length)))
      .filter((path) => !root.binds.slice(index + 1).some((later) => isWithin(path, later.target))),
  );
  return [...new Set(inner)].map((path) => join(root.folder, path));
}

function optionsOf({ source, readOnly }: Bind, host: HostFolders): string {
  if (!readOnly) return "rbind";
  // An ordinary user's remount is refused if it would lift a restriction.
  const noExec = host.mounts.findLast(({ path }) => isWithin(source, path))?.options.includes("noexec");
  return `rbind,ro,nosuid,nodev${noExec ? ",noexec" : ""}`;
}

function escapeField(field: string): string {
  return field.replaceAll(/[ \t\n\r\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`);
}
