// Starts local runs, and looks at what they leave, for the tests of this folder.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readJournal } from "../../src/backends/local/store/journal.ts";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

/** Prints the IDs of the step's shell and of a background child, then waits. Kubernetes reads `$$` as `$`. */
const LONG_SCRIPT = 'sleep 300 & echo "pids $$$$ $!"; wait';

export function onHost(manifest: unknown, args: string[] = [], options = {}) {
  return runCli(["run", temporaryFile(manifest), "--runtime", "host", ...args], options);
}

export function quickRun(home: string, name: string, spec = {}) {
  return onHost(workflow([shell("main", "true")], spec, { name }), [], { home });
}

/** Resolves once the step is running. */
export async function startLongRun({
  home = temporaryFolder(),
  name = "long",
  handler = "echo handled",
  spec = {},
} = {}) {
  const manifest = workflow([shell("main", LONG_SCRIPT), shell("bye", handler)], { onExit: "bye", ...spec }, { name });
  const cli = startCli(["run", temporaryFile(manifest), "--runtime", "host"], { home });
  await cli.waitForOutput(/pids \d+ \d+\n/);
  const [, ...pids] = /pids (\d+) (\d+)/.exec(cli.stdout());
  return { ...cli, pids };
}

function isAlive(pid: string): boolean {
  try {
    if (process.platform !== "linux") return process.kill(Number(pid), 0);
    // A zombie has ended: whether anyone collects it depends on the machine's init.
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export function living(pids: string[]): string[] {
  return pids.filter(isAlive);
}

export function everythingIn(home: string): string[] {
  return existsSync(join(home, "runs")) ? readdirSync(join(home, "runs")).sort() : [];
}

export function runIdsIn(home: string): string[] {
  return everythingIn(home).filter((name) => !name.includes(".ended-"));
}

export function runNamesIn(home: string): string[] {
  return runIdsIn(home).map((id) => id.split("@")[0]);
}

export function journalOf(home: string, name: string): string {
  const id = runIdsIn(home).findLast((candidate) => candidate.startsWith(`${name}@`));
  return join(home, "runs", id, "journal.jsonl");
}

export async function storedRun(home: string, name: string) {
  return readJournal(journalOf(home, name));
}

/** A command that asks for no change to earlier runs. */
export function anyCommand(home: string, env = {}) {
  return runCli(["list", "-o", "name"], { home, env });
}
