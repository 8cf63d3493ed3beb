// The shell script that is a sandbox's first process. It mounts, runs the command as its child, and reaps orphans.
// When it ends, the kernel kills everything else in the namespace, unless the pod shares that.
//
// It arrives on standard input, so the environment in it is in no file and on no command line. Its standard error is
// for us: set-up errors, and a line with the command's process ID. The step's own standard error is descriptor 3.
import { quote } from "../processes.ts";

/** Without these, root in the sandbox cannot undo the mounts or reconfigure the machine by accident. */
const DROPPED_CAPABILITIES = ["sys_admin", "sys_ptrace", "sys_module", "sys_time", "sys_boot", "sys_rawio"]
  .concat("net_admin", "mknod", "dac_read_search")
  .map((capability) => `-${capability}`)
  .join(",");

const DROP_RIGHTS = `setpriv --bounding-set=${DROPPED_CAPABILITIES} --inh-caps=${DROPPED_CAPABILITIES}`;

export const COMMAND_PID_LINE = /^pid (\d+)\n/m;

/** Uses every tool and right that a step needs, and touches no file. */
export const PROBE_SCRIPT = `mount -n -t proc proc /proc && mount -n --rbind /usr /usr &&
setsid ${DROP_RIGHTS} unshare --root=/ --wd=/ env -S '-i true'`;

export interface InitPlan {
  readonly root: string;
  readonly mountTable: string;
  readonly innerMounts: readonly string[];
  readonly sharesProcesses: boolean;
  readonly workingDir: string;
  readonly env: ReadonlyMap<string, string>;
  readonly commandLine: readonly [string, ...string[]];
}

/** As text in the argument of `env -S`, whose quoting is not the shell's. */
function quoteForEnv(text: string): string {
  return `'${text.replaceAll(/['\\]/g, String.raw`\$&`)}'`;
}

export function initScriptOf(plan: InitPlan): string {
  // In a session of its own, a command that signals its process group does not hit the sandbox around it.
  // The braces keep a script that arrives cut short from running at all. /proc is still the outer namespace's here.
  return `{
set -e
mount --no-mtab --no-canonicalize --all --fstab ${quote(plan.mountTable)} >&2
${plan.innerMounts.map((path) => `mount --no-mtab -o remount,bind,ro ${quote(path)} >&2`).join("\n")}
(
${exportsOf(plan)}
read -r pid rest </proc/self/stat
echo "pid $pid" >&2
exec setsid ${entryOf(plan)} </dev/null 2>&3 3>&-
) || status=$?
${plan.sharesProcesses ? leftoverKillerOf(plan) : ""}
exit "\${status:-0}"
}
`;
}

/** Among a pod's processes, a container's own are those in its mount namespace. */
function leftoverKillerOf({ root }: InitPlan): string {
  return `cd ${quote(`${root}/proc`)}
found=yes
while [ "$found" ]; do
  found=
  for pid in [0-9]*; do
    [ "$pid" != $$ ] && [ "$pid/ns/mnt" -ef self/ns/mnt ] && kill -s KILL "$pid" && found=yes
  done
done`;
}

/** For a shell that has joined the namespaces of a sandbox that runs. */
export function guestScriptOf(plan: InitPlan): string {
  return `{\n${exportsOf(plan)}\nexec ${entryOf(plan)} </dev/null\n}\n`;
}

/**
 * A shell drops variables with names like `a.b` and gives meaning to others, and PATH or LD_PRELOAD must not reach the
 * set-up tools. So values travel under plain names, and `env` gives them their own at the last moment.
 */
function exportsOf({ env }: InitPlan): string {
  return [...env.values()].map((value, index) => `export V${index}=${quote(value)}`).join("\n");
}

function entryOf(plan: InitPlan): string {
  const renames = [...plan.env.keys()].map((name, index) => `${quoteForEnv(name)}=\${V${index}}`);
  // `env` would take a program with = in its name for one more variable.
  const commandLine = plan.commandLine[0].includes("=")
    ? ["/bin/sh", "-c", 'exec "$0" "$@"', ...plan.commandLine]
    : plan.commandLine;
  return `${DROP_RIGHTS} unshare --root=${quote(plan.root)} --wd=${quote(plan.workingDir)} \\
  /usr/bin/env -S ${quote(["-i", "--", ...renames].join(" "))} ${commandLine.map(quote).join(" ")}`;
}
