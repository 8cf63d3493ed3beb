// Real pipes for a step's output. What Node calls a pipe is a socket, on which `echo > /dev/stderr` fails.
import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

/** Each batch is as large as all before it, within these bounds. */
const BATCH_SIZE = { min: 2, max: 32 };
/** How long after a step's end some process that we could not find may keep its output open. */
const DRAIN_MS = 1000;

export interface Pipe {
  readonly writeFd: number;
  closeWriteEnd(): void;
  /** Resolves once all that was written has been delivered. */
  drain(): Promise<void>;
}

/** Only `mkfifo` can make one, so they are made in batches and used again. */
export class Pipes {
  readonly #folder: string;
  readonly #idle: string[] = [];
  #made = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  open(onData: (chunk: Buffer) => void): Pipe {
    const path = this.#take();
    const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
    let writeFd: number;
    try {
      writeFd = openSync(path, constants.O_WRONLY);
    } catch (error) {
      reader.destroy();
      throw error;
    }
    const closed = new Promise((settle) => reader.once("close", settle));
    reader.on("data", onData).on("error", () => reader.destroy());
    return {
      writeFd,
      closeWriteEnd: () => closeSync(writeFd),
      drain: async () => {
        // The immediate lets the event loop read once more, however late the timer fires.
        const timer = setTimeout(() => setImmediate(() => reader.destroy()), DRAIN_MS);
        await closed;
        clearTimeout(timer);
        // One that still has a writer would bring that writer's output to another step.
        if (reader.readableEnded) this.#idle.push(path);
      },
    };
  }

  #take(): string {
    for (;;) {
      const path = this.#idle.pop();
      if (path !== undefined) return path;
      const length = Math.min(Math.max(this.#made, BATCH_SIZE.min), BATCH_SIZE.max);
      const paths = Array.from({ length }, () => join(this.#folder, String((this.#made += 1))));
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      const env = { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` };
      execFileSync("mkfifo", ["-m", "600", ...paths], { env, stdio: "pipe" });
      this.#idle.push(...paths);
    }
  }
}
