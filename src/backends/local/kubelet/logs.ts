// A container's log: a file, and when that has been full, the part before it in a second one. Older output is dropped.
import { appendFileSync, closeSync, mkdirSync, openSync, renameSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readEnd } from "../runtimes/step-files.ts";
import { unlessMissing } from "../system-error.ts";
import { RunFolders } from "./folders.ts";

export const MAX_LOG_FILE_BYTES = 16 * 1024 * 1024;
const MAX_TAIL_BYTES = 256 * 1024;

interface LogLimit {
  readonly maxBytes: number;
  /** Which part of a longer output stays. */
  readonly keeps: "start" | "end";
}

const KEPT_LOG: LogLimit = { maxBytes: MAX_LOG_FILE_BYTES, keeps: "end" };
/** An archive is one file, and should be whole, but a step that prints in a loop must not fill the disk. */
export const ARCHIVED_LOG: LogLimit = { maxBytes: 1024 * 1024 * 1024, keeps: "start" };

export class LogWriter {
  readonly #path: string;
  readonly #onFailure: (error: unknown) => void;
  readonly #limit: LogLimit;
  #fd: number | undefined;
  #bytes = 0;
  #hasStopped = false;

  constructor(path: string, onFailure: (error: unknown) => void, limit = KEPT_LOG) {
    this.#limit = limit;
    this.#path = path;
    this.#onFailure = onFailure;
  }

  /** Writes before it returns, so a step that prints faster than the disk takes it waits, and nothing piles up. */
  write(chunk: Buffer): void {
    if (this.#hasStopped) return;
    const { maxBytes, keeps } = this.#limit;
    const isFull = this.#bytes + chunk.length > maxBytes;
    try {
      if (isFull && keeps === "end") this.#rotate();
      if (this.#fd === undefined) mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      this.#fd ??= openSync(this.#path, "w", 0o600);
      this.#hasStopped = isFull && keeps === "start";
      appendFileSync(
        this.#fd,
        this.#hasStopped ? `\n[wakeless: the log is cut here, at ${this.#bytes} bytes]\n` : chunk,
      );
      this.#bytes += chunk.length;
    } catch (error) {
      this.#hasStopped = true;
      this.#onFailure(error);
    }
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  #rotate(): void {
    this.close();
    renameSync(this.#path, `${this.#path}.1`);
    this.#bytes = 0;
  }
}

export async function readLastLines(path: string, count: number): Promise<string> {
  const nothing = Buffer.alloc(0);
  const newer = (await readEnd(path, MAX_TAIL_BYTES))?.end ?? nothing;
  const older = (await readEnd(`${path}.1`, MAX_TAIL_BYTES - newer.length))?.end ?? nothing;
  const text = Buffer.concat([older, newer]).toString();
  const lines = text.split(/(?<=\n)/);
  return lines.slice(Math.max(0, lines.length - count)).join("");
}

export interface ContainerLog {
  readonly container: string;
  /** Oldest first. The last is the one that grows while the container runs. */
  readonly files: string[];
}

/** `runFolder` is the platform's. A container that has printed nothing has no log. */
export async function findLogs(runFolder: string, podName: string): Promise<ContainerLog[]> {
  const folder = new RunFolders(runFolder).logsOf(podName);
  const names = (await unlessMissing(readdir(folder))) ?? [];
  const containers = new Set(names.flatMap((name) => /^(.+)\.log(?:\.1)?$/.exec(name)?.[1] ?? []));
  return [...containers].sort().map((container) => ({
    container,
    files: [`${container}.log.1`, `${container}.log`]
      .filter((name) => names.includes(name))
      .map((name) => join(folder, name)),
  }));
}
