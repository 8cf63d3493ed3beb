// Finding and ending processes, without ever signalling a process ID that has passed to a stranger.
import { type ChildProcess, execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const HAS_PROC = process.platform === "linux";
const RECHECK_MS = 5;
const EXEC_PATIENCE_MS = 100;
/** A process that outlasts SIGKILL for this long is stuck in the kernel, or is not ours to kill. */
const KILL_PATIENCE_MS = 10_000;

export interface LiveProcess {
  readonly pid: number;
  readonly group: number;
}

/** A negative `pid` names a process group. One that has gone is no error. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  // To kill(2), 0 is our own group and -1 is everybody.
  if (Math.abs(pid) <= 1) return;
  try {
    process.kill(pid, signal);
  } catch {
    // Callers that must know look again.
  }
}

/** Resolves to the child's ID once its program runs, and rejects if it could not be run. */
export function spawned(child: ChildProcess): Promise<number> {
  const { pid } = child;
  return pid === undefined ? new Promise((_, reject) => child.once("error", reject)) : Promise.resolve(pid);
}

/** As a shell reports it. */
export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return signal === null ? (code ?? 0) : 128 + constants.signals[signal];
}

function readProc(path: string): string | undefined {
  try {
    return readFileSync(`/proc/${path}`, "latin1");
  } catch {
    return undefined;
  }
}

function statOf(pid: number): { ended: boolean; isLoading: boolean; group: number; startTicks: string } | undefined {
  const stat = readProc(`${pid}/stat`);
  if (stat === undefined) return undefined;
  // Numbered as in proc(5). The second field is the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const field = (number: number): string => fields[number - 3] ?? "";
  const [hasMemory, hasCode] = [field(23) !== "0", field(26) !== "0"];
  return { ended: field(3) === "Z", isLoading: hasMemory && !hasCode, group: Number(field(5)), startTicks: field(22) };
}

/** In the middle of an exec it reads as empty, and that is just where a step's exit tends to find its daemon. */
function environOf(pid: number): string | undefined {
  const environ = readProc(`${pid}/environ`);
  if (environ !== "") return environ;
  for (let waitedMs = 0; waitedMs < EXEC_PATIENCE_MS && statOf(pid)?.isLoading; waitedMs += 1) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  return readProc(`${pid}/environ`);
}

let bootId: string | undefined;

/** Tells a live process from every other that had or will have its ID. Undefined if it has ended, and off Linux. */
export function birthOf(pid: number): string | undefined {
  const stat = HAS_PROC ? statOf(pid) : undefined;
  if (stat === undefined || stat.ended) return undefined;
  bootId ??= readProc("sys/kernel/random/boot_id")?.trim();
  return bootId && `${bootId}/${stat.startTicks}`;
}

/** The ID that the kernel handed out last, where it tells. */
export function newestPid(): number | undefined {
  const load = HAS_PROC ? readProc("loadavg") : undefined;
  return load === undefined ? undefined : Number(load.split(" ")[4]);
}

/** The live processes, among the candidates, whose environment holds this text. */
export function findMarked(mark: string, isCandidate: (pid: number) => boolean = () => true): LiveProcess[] {
  if (!HAS_PROC) return findMarkedWithPs(mark);
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && isCandidate(pid) && environOf(pid)?.includes(mark))
    .flatMap((pid) => {
      const stat = statOf(pid);
      return stat ? [{ pid, group: stat.group }] : [];
    });
}

function findMarkedWithPs(mark: string): LiveProcess[] {
  return execFileSync("ps", ["-AEww", "-o", "pid=,pgid=,command="], { encoding: "utf8", maxBuffer: Infinity })
    .split("\n")
    .filter((line) => line.includes(mark))
    .map((line) => {
      const [pid, group] = line.trim().split(/\s+/, 2);
      return { pid: Number(pid), group: Number(group) };
    });
}

/**
 * Kills what `find` finds, with its process groups, until it finds nothing. Steps start in sessions of their own, so
 * such a group never holds a stranger.
 */
export async function killUntilGone(find: () => LiveProcess[]): Promise<void> {
  const giveUpAt = Date.now() + KILL_PATIENCE_MS;
  for (let found = find(); found.length > 0; found = find()) {
    if (Date.now() > giveUpAt) throw new Error(`process ${found.map(({ pid }) => pid).join(", ")} survived SIGKILL`);
    for (const { group } of found) sendSignal(-group, "SIGKILL");
    await sleep(RECHECK_MS);
  }
}
