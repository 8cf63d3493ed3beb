// The `docker` or `podman` command. Going through it means that the user's logins, contexts and mirrors apply.
import { type ChildProcess, spawn, type StdioOptions } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, messageOf } from "../../../../util/errors.ts";
import { atExit } from "../../at-exit.ts";
import { hasExited, sendSignal, spawned, stderrTailOf } from "../processes.ts";
import type { Tracker } from "../tracker.ts";
import { Watchdog } from "./watchdog.ts";

export interface Timeouts {
  /** For a call that does work. */
  readonly callMs: number;
  /** For a simple question, and for every call to an engine that did not answer the last one. */
  readonly pingMs: number;
}

const TIMEOUTS: Timeouts = { callMs: 120_000, pingMs: 20_000 };
const OUTAGE_POLL_MS = 1000;
const KEPT_ERROR_CHARACTERS = 4096;

/** What chooses the engine that a command talks to. A later process must ask the same one. */
const ADDRESS_VARIABLES = ["DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"];

/** Holds a pod's network, and removes files that only the engine can. */
export const TOOL_IMAGE = "docker.io/library/busybox:stable";

export type EngineCommand = "docker" | "podman";

interface CallOptions {
  readonly env?: Record<string, string>;
  /** Given for a call that must not outlive a crash of ours. */
  readonly tracker?: Tracker;
  readonly abort?: AbortSignal;
  readonly timeoutMs?: number | "none";
  /** Receives standard output in place of the caller. Returning false ends the call early, as a success. */
  readonly onOutput?: (chunk: Buffer) => boolean;
  readonly isPing?: true;
}

export class Engine {
  readonly command: EngineCommand;
  readonly address: Record<string, string>;
  readonly timeouts: Timeouts;
  readonly #watchdog: Watchdog;
  #isStuck = false;

  constructor(command: EngineCommand, address: Record<string, string>, timeouts = TIMEOUTS) {
    this.command = command;
    this.address = address;
    this.timeouts = timeouts;
    this.#watchdog = new Watchdog((abort) => this.#ping(abort), timeouts.pingMs);
  }

  onSilence(listener: (message: string) => void): void {
    this.#watchdog.onSilence = (why) => listener(`${this.#describeOutage(why)}. Steps that it runs wait for it.`);
  }

  /** Resolves to undefined if the engine answers, and otherwise to a message that says why not. */
  outage(): Promise<string | undefined> {
    return this.#ping().then(
      () => undefined,
      (error: unknown) => this.#describeOutage(messageOf(error)),
    );
  }

  /** For a question whose answer can still be had later: asks again after each outage, for as long as it is wanted. */
  async retryOutages<T>(ask: () => Promise<T>, isWanted: () => boolean): Promise<T> {
    for (let hadOutage = true; ;) {
      try {
        return await ask();
      } catch (error) {
        // The engine may have come back just now, so a second failure has to confirm that it is the question's fault.
        const isFinal = !hadOutage;
        hadOutage = await this.#waitOutOutage(isWanted);
        if (!isWanted() || (isFinal && !hadOutage)) throw error;
      }
    }
  }

  spawn(args: readonly string[], stdio: StdioOptions, { env, tracker, isPing }: CallOptions): ChildProcess {
    const inherited = Object.entries(process.env).filter(([name]) => !ADDRESS_VARIABLES.includes(name));
    const child = spawn(this.command, args, {
      env: { ...Object.fromEntries(inherited), ...this.address, ...env },
      stdio,
      // In our session it would pass the terminal's Ctrl-C on to the container.
      detached: true,
    });
    if (child.pid === undefined) return child;
    tracker?.noteLeader(child.pid);
    if (!isPing) child.once("exit", this.#watchdog.beginWait());
    return child;
  }

  /** Resolves to what the command printed, and rejects with the last line of its standard error. */
  async call(args: readonly string[], options: CallOptions = {}): Promise<string> {
    const { abort, onOutput, timeoutMs = this.#isStuck ? this.timeouts.pingMs : this.timeouts.callMs } = options;
    abort?.throwIfAborted();
    const child = this.spawn(args, ["ignore", "pipe", "pipe"], options);
    const pid = await spawned(child).catch((error: unknown) => {
      throw hasCode(error, "ENOENT") ? new Error(`${this.command} is not installed`) : error;
    });

    const output: Buffer[] = [];
    const stderr = stderrTailOf(child, KEPT_ERROR_CHARACTERS);
    let cutShort: "satisfied" | "timeout" | "aborted" | undefined;
    const cut = (why: typeof cutShort): void => {
      cutShort ??= why;
      if (!hasExited(child)) sendSignal(-pid, "SIGKILL");
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    child.stdout?.on("data", (chunk: Buffer) => {
      if (onOutput === undefined) output.push(chunk);
      else if (!onOutput(chunk)) cut("satisfied");
    });
    const onAbort = (): void => cut("aborted");
    abort?.addEventListener("abort", onAbort);
    const timer = timeoutMs === "none" ? undefined : setTimeout(cut, timeoutMs, "timeout");
    // Any other call still does its work once the engine is back.
    const cancelExitHook = options.isPing && atExit(onAbort);
    const code = await new Promise((settle) => child.once("close", settle));
    clearTimeout(timer);
    cancelExitHook?.();
    abort?.removeEventListener("abort", onAbort);

    if (cutShort !== "aborted") this.#isStuck = cutShort === "timeout";
    if (code === 0 || cutShort === "satisfied") return Buffer.concat(output).toString().trim();
    const call = `${this.command} ${args[0] ?? ""}`;
    if (cutShort === "timeout") {
      const advice = "the engine may be stuck or starting, or this machine very busy";
      throw new Error(`${call} timed out after ${Number(timeoutMs) / 1000} s (${advice})`);
    }
    const lines = stderr()
      .split("\n")
      .filter((line) => line.trim() !== "" && !/--help' for|^See '/.test(line));
    throw new Error(lines.at(-1)?.trim() ?? `${call} failed without a word`);
  }

  /** Kills and removes the containers with this label, together with their anonymous volumes. */
  async removeLabelled(label: string): Promise<void> {
    const list = (): Promise<string> =>
      this.call(["ps", "--all", "--quiet", "--filter", `label=${label}`], { timeoutMs: this.timeouts.pingMs });
    for (let ids = await list(); ids !== "";) {
      try {
        await this.call(["rm", "--force", "--volumes", ...ids.split("\n")]);
        return;
      } catch (error) {
        // Someone else may have been quicker, and Podman keeps a container for as long as another uses its network.
        const left = await list();
        if (left === ids) throw error;
        ids = left;
      }
    }
  }

  /** Resolves to whether there was one. */
  async #waitOutOutage(isWanted: () => boolean): Promise<boolean> {
    let isOut = false;
    while (isWanted()) {
      const why = await this.#ping().then(() => undefined, messageOf);
      if (why === undefined) break;
      if (!isOut) this.#watchdog.onSilence(why);
      isOut = true;
      await sleep(OUTAGE_POLL_MS);
    }
    return isOut;
  }

  /** Podman gives its version without looking at its containers, even when those are locked. */
  #ping(abort?: AbortSignal): Promise<string> {
    return this.call(["ps", "--quiet", "--last=1"], { abort, timeoutMs: this.timeouts.pingMs, isPing: true });
  }

  #describeOutage(why: string): string {
    return `${this.command} has stopped answering: ${why}`;
  }
}

export function engineAddress(): Record<string, string> {
  return Object.fromEntries(
    ADDRESS_VARIABLES.flatMap((name) => (process.env[name] ? [[name, process.env[name]] as const] : [])),
  );
}

/** The first engine that answers. `isPodman` is about the server, which `docker` can talk to as well. */
export async function findEngine(timeouts = TIMEOUTS): Promise<{ engine: Engine; isPodman: boolean }> {
  const reasons: string[] = [];
  for (const command of ["docker", "podman"] as const) {
    const engine = new Engine(command, engineAddress(), timeouts);
    try {
      const version = await engine.call(["version"], { timeoutMs: timeouts.pingMs });
      return { engine, isPodman: command === "podman" || /podman/i.test(version) };
    } catch (error) {
      reasons.push(messageOf(error));
    }
  }
  throw new Error(reasons.join("; "));
}
