// What the system tells about processes: which one an ID stands for, and which ones carry a mark.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { orUndefined } from "../../../util/errors.ts";

export const HAS_PROC = process.platform === "linux";
const EXEC_TIMEOUT_MS = 100;
/** In less time than this, process IDs cannot go round once. */
const PID_WRAP_MS = 1000;
/** Beyond this many IDs, it is quicker to list the processes that exist. */
const MAX_PIDS_TRIED = 512;

export interface LiveProcess {
  readonly pid: number;
  readonly group: number;
}

interface Stat {
  readonly ended: boolean;
  readonly isLoading: boolean;
  readonly group: number;
  readonly startTicks: string;
}

function readProc(path: string): string | undefined {
  return orUndefined(() => readFileSync(`/proc/${path}`, "latin1"));
}

/** Several times cheaper than an open that fails. */
function exists(pid: number): boolean {
  return existsSync(`/proc/${pid}`);
}

function statOf(pid: number): Stat | undefined {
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
  for (let waitedMs = 0; waitedMs < EXEC_TIMEOUT_MS && statOf(pid)?.isLoading; waitedMs += 1) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  return readProc(`${pid}/environ`);
}

let bootId: string | undefined;

/** Tells a live process from every other that had or will have its ID. Undefined if it has ended. */
export function birthOf(pid: number): string | undefined {
  if (!HAS_PROC) return birthWithPs(pid);
  const stat = exists(pid) ? statOf(pid) : undefined;
  if (stat === undefined || stat.ended) return undefined;
  bootId ??= readProc("sys/kernel/random/boot_id")?.trim();
  return bootId && `${bootId}/${stat.startTicks}`;
}

/** macOS hides the environment of its own programs, so there a step's mark does not always lead to it. */
export function birthWithPs(pid: number): string | undefined {
  const options = { encoding: "utf8", env: { ...process.env, LC_ALL: "C", TZ: "UTC" } } as const;
  const line = orUndefined(() => execFileSync("ps", ["-o", "state=,lstart=", "-p", String(pid)], options));
  return /^\s*[^Z\s]\S*\s+(.*\S)/.exec(line ?? "")?.[1];
}

/** The IDs handed out since this one, which was at `atMs` by `performance.now()`. Undefined if many, or not known. */
export function pidsSince(pid: number, atMs: number): number[] | undefined {
  if (performance.now() - atMs > PID_WRAP_MS) return undefined;
  const count = Number(readProc("loadavg")?.split(" ")[4]) - pid;
  return count >= 0 && count <= MAX_PIDS_TRIED
    ? Array.from({ length: count }, (_, index) => pid + 1 + index)
    : undefined;
}

/** The live processes whose environment holds this text: among the candidates, or else among all. */
export function findMarked(mark: string, candidates?: readonly number[]): LiveProcess[] {
  if (!HAS_PROC) return findMarkedWithPs(mark);
  return (candidates?.filter(exists) ?? readdirSync("/proc").map(Number))
    .filter((pid) => pid > 0 && environOf(pid)?.includes(mark))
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
