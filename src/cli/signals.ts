import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Under `npm run` or `timeout`, one interruption arrives twice: from the process group, and passed on by the parent. */
const ECHO_MS = 50;

/** Calls back with 1 for the first interruption, 2 for the second, and so on. */
export function onInterruptions(react: (count: number) => void): { exitStatus(): number | undefined } {
  let exitStatus: number | undefined;
  let count = 0;
  let isSettling = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      exitStatus ??= 128 + constants.signals[signal];
      if (isSettling) return;
      isSettling = true;
      setTimeout(() => {
        isSettling = false;
        count += 1;
        react(count);
      }, ECHO_MS);
    });
  }
  return { exitStatus: () => exitStatus };
}
