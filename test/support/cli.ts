// Drives the built command as a user does. When a test file ends, its processes are ended and its folders removed.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, inject } from "vitest";
import { type ProcessOptions, type RunningProcess, startProcess } from "../../tools/testcluster/process.ts";

export { waitFor } from "../../tools/testcluster/wait.ts";

const SIGNAL_PATIENCE_MS = 3000;

const folders: string[] = [];
const processes: RunningProcess[] = [];

afterAll(async () => {
  await Promise.all(processes.map(endProcess));
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
}, 60_000);

/** A run stops at the first signal and terminates at the second. Only SIGKILL would leave its steps alive. */
async function endProcess(running: RunningProcess) {
  for (const signal of ["SIGTERM", "SIGTERM", "SIGKILL"] as const) {
    if (!running.isRunning()) return;
    running.signal(signal);
    await Promise.race([running.exit, new Promise((resolve) => setTimeout(resolve, SIGNAL_PATIENCE_MS).unref())]);
  }
}

export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "wakeless-test-")));
  folders.push(folder);
  return folder;
}

/** Writes text and bytes as they are, and anything else as JSON. Returns the file's path. */
export function temporaryFile(content: unknown, name = "workflow.yaml"): string {
  const path = join(temporaryFolder(), name);
  writeFileSync(
    path,
    typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, undefined, 2),
  );
  return path;
}

export interface CliOptions extends ProcessOptions {
  /** `WAKELESS_HOME`. Each command gets a new one unless it is given. */
  readonly home?: string;
}

/** `env` is laid over the inherited environment, and `undefined` removes a variable. */
export function startCli(args: readonly string[], { env, home = temporaryFolder(), ...options }: CliOptions = {}) {
  const running = startProcess(process.execPath, [inject("wakeless"), ...args], {
    ...options,
    env: {
      ...process.env,
      WAKELESS_HOME: home,
      // No test may fall back on the user's own cluster, or on the one that it is running in.
      KUBECONFIG: join(home, "no-kubeconfig"),
      KUBERNETES_SERVICE_HOST: undefined,
      WAKELESS_CONTEXT: undefined,
      CI: undefined,
      FORCE_COLOR: undefined,
      ...env,
    },
  });
  processes.push(running);
  return { ...running, home };
}

export async function runCli(args: readonly string[], options: CliOptions = {}) {
  const { exit, home } = startCli(args, options);
  return { ...(await exit), home };
}

/** Runs a workflow locally. `run` is its final state. */
export async function runWorkflow(workflow: unknown, runtime: string, options: CliOptions & { args?: string[] } = {}) {
  const args = ["run", temporaryFile(workflow), "-o", "json", "--runtime", runtime, ...(options.args ?? [])];
  const result = await runCli(args, options);
  if (result.stdout === "") throw new Error(`wakeless run exited with ${result.exitCode}:\n${result.stderr}`);
  return { ...result, run: JSON.parse(result.stdout) };
}
