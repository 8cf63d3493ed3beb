import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { runAttached } from "./attached.ts";

export const CONTROL_SCRIPT = join(import.meta.dirname, "testcluster");
const UNAVAILABLE_STATUS = 3;

// Starts the cluster, says so, and removes it when its input closes: the kernel sees to that even if we are killed.
const KEEPER = `"$0" up "$@" >&2 && (echo up); exec >&2; read -r _; exec "$0" down`;

/** Pods reach whatever listens on it. */
export const API_ADDRESS = "10.96.0.1";
const ROUTES = "/proc/self/net/route";
const DEFAULT_ROUTE = /^\S+\t0{8}\t/m;

/** The variable alone could have been inherited or copied, so the network is asked too. */
export function isInsideTestCluster(): boolean {
  if (!process.env.WAKELESS_TESTCLUSTER || !existsSync(ROUTES)) return false;
  const hasClusterAddress = networkInterfaces().lo?.some(({ address }) => address === API_ADDRESS) ?? false;
  return hasClusterAddress && !DEFAULT_ROUTE.test(readFileSync(ROUTES, "utf8"));
}

/**
 * Runs a command inside the test cluster's network and resolves to its exit status. A cluster that is already up is
 * used and left up. Otherwise the command gets one of its own, which goes however the command or this process ends.
 */
export async function runInTestCluster(command: readonly string[]): Promise<number> {
  if (spawnSync(CONTROL_SCRIPT, ["is-up"]).status === 0) return runAttached(CONTROL_SCRIPT, ["exec", ...command]);
  const status = await withOwnCluster({ hollow: false }, (env) =>
    runAttached(CONTROL_SCRIPT, ["exec", ...command], env),
  );
  return status ?? UNAVAILABLE_STATUS;
}

/** `work` gets the environment in which the control script means that cluster. Undefined if it did not come up. */
export async function withOwnCluster<T>(
  { hollow }: { hollow: boolean },
  work: (env: NodeJS.ProcessEnv) => Promise<T>,
): Promise<T | undefined> {
  const env = { ...process.env, WAKELESS_TESTCLUSTER_NAME: `once-${randomBytes(3).toString("hex")}` };
  const manager = spawn("sh", ["-c", KEEPER, CONTROL_SCRIPT, ...(hollow ? ["--hollow"] : [])], {
    env,
    detached: true,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const down = once(manager, "exit");
  try {
    const isUp = (await text(manager.stdout)).trim() === "up";
    return isUp ? await work(env) : undefined;
  } finally {
    manager.stdin.end();
    await down;
  }
}
