import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Under `npm run` or `timeout`, one interruption arrives twice: from the process group, and passed on by the parent. */
const ECHO_MS = 50;

interface Interruptions {
  /** Defined once there has been one. */
  exitStatus(): number | undefined;
  /** Says that nothing is left to wind down. From then on a signal ends the process, whatever it is waiting for. */
  end(): void;
}

function statusAfter(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Calls back with 1 for the first interruption, 2 for the second, and so on. */
export function onInterruptions(react: (count: number) => void): Interruptions {
  let exitStatus: number | undefined;
  let count = 0;
  let isSettling = false;
  let hasEnded = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      const status = statusAfter(signal);
      if (hasEnded) process.exit(status);
      exitStatus ??= status;
      if (isSettling) return;
      isSettling = true;
      setTimeout(() => {
        isSettling = false;
        count += 1;
        if (!hasEnded) react(count);
      }, ECHO_MS);
    });
  }
  return { exitStatus: () => exitStatus, end: () => void (hasEnded = true) };
}

/** From `listen` on, the first SIGINT or SIGTERM aborts, with its name as the reason, so that work can wind down. */
export function abortOnSignal(): { listen: () => AbortSignal; exitStatus: () => number } {
  const interruption = new AbortController();
  let exitStatus = 0;
  const listen = (): AbortSignal => {
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      process.on(signal, () => {
        exitStatus ||= statusAfter(signal);
        interruption.abort(signal);
      });
    }
    return interruption.signal;
  };
  return { listen, exitStatus: () => exitStatus };
}

/** The kernel drops a signal for PID 1 unless it has a handler, so a container that is still starting would not stop. */
export function heedSignalsAsPid1(): void {
  if (process.pid !== 1) return;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      if (process.listenerCount(signal) === 1) process.exit(statusAfter(signal));
    });
  }
}
