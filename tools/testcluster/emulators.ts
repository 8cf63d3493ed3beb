// Emulators of Azure's and Google's stores, which both pods and programs inside the test cluster can reach.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { API_ADDRESS, CONTROL_SCRIPT } from "./cluster.ts";
import { freePorts, type TlsFiles } from "./object-store.ts";
import { outputOf, startProcess } from "./process.ts";
import { waitFor } from "./wait.ts";

export const AZURE_ACCOUNT = "tests";
export const GCS_BUCKET = "my-bucket";

export interface Emulator {
  readonly port: number;
  readonly origin: string;
  stop(): Promise<void>;
}

/** With `tls` it also takes tokens, of which it checks all but the signature. */
export async function startAzurite(tls?: TlsFiles): Promise<Emulator & { accountKey: string }> {
  const accountKey = randomBytes(64).toString("base64");
  const emulator = await start(tls ? "https" : "http", (installed, port) => ({
    env: { AZURITE_ACCOUNTS: `${AZURE_ACCOUNT}:${accountKey}` },
    command: [
      process.execPath,
      join(installed, "node_modules/.bin/azurite-blob"),
      `--blobHost=${API_ADDRESS}`,
      `--blobPort=${port}`,
      "--silent",
      "--disableTelemetry",
      "--skipApiVersionCheck",
      ...(tls ? [`--cert=${tls.cert}`, `--key=${tls.key}`, "--oauth=basic"] : []),
    ],
  }));
  return { ...emulator, accountKey };
}

/** It asks for no credentials. */
export function startGcsEmulator(): Promise<Emulator> {
  return start("http", (installed, port) => ({
    env: { PYTHONPATH: join(installed, "python") },
    command: [
      "/usr/bin/python3",
      "-m",
      "gcp_storage_emulator",
      "start",
      "--quiet",
      "--in-memory",
      `--host=${API_ADDRESS}`,
      `--port=${port}`,
      `--default-bucket=${GCS_BUCKET}`,
    ],
  }));
}

/** The server ends with this process at the latest. */
async function start(
  scheme: string,
  launchOf: (installed: string, port: number) => { command: string[]; env: NodeJS.ProcessEnv },
): Promise<Emulator> {
  const [port = 0] = await freePorts(1);
  const { command, env } = launchOf((await outputOf(CONTROL_SCRIPT, ["emulators"])).trim(), port);
  const cwd = await mkdtemp(join(tmpdir(), "wakeless-emulator-"));
  const server = startProcess("setpriv", ["--pdeathsig=KILL", ...command], { cwd, env: { ...process.env, ...env } });
  const stop = async (): Promise<void> => {
    server.signal("SIGKILL");
    await server.exit;
    await rm(cwd, { recursive: true, force: true });
  };
  const isReady = (): Promise<boolean> => {
    if (!server.isRunning()) throw new Error(`The emulator ended:\n${server.output()}`);
    const socket = connect(port, API_ADDRESS);
    return once(socket, "connect")
      .then(Boolean, () => false)
      .finally(() => socket.destroy());
  };
  await waitFor("the emulator to listen", isReady, { timeoutMs: 120_000 }).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { port, origin: `${scheme}://${API_ADDRESS}:${port}`, stop };
}
