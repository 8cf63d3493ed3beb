// Runs a credential plugin, by the protocol of client.authentication.k8s.io.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { messageOf } from "../../util/errors.ts";
import { parseJsonAs } from "../../util/json.ts";
import { type ClusterEntry, type ExecEntry, readPem } from "./kubeconfig-file.ts";

/** Long enough for a login in a browser. Without a limit, one hung plugin would hold up every later request. */
const TIMEOUT_MS = 5 * 60_000;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const statusSchema = z
  .object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));

type Credential = z.infer<typeof statusSchema>;

export async function runExecPlugin(exec: ExecEntry, cluster: ClusterEntry): Promise<Credential> {
  const { apiVersion, command, args, installHint } = exec;
  const interactive = exec.interactiveMode !== "Never" && Boolean(process.stdin.isTTY);
  if (exec.interactiveMode === "Always" && !interactive) throw new Error(`${command} needs a terminal`);
  const spec = { interactive, cluster: exec.provideClusterInfo ? describeCluster(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  const plugin = spawn(command, args ?? [], {
    env,
    stdio: interactive ? ["inherit", "pipe", "inherit"] : ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  // It may print the address and the code for a login, and then wait.
  plugin.stderr?.on("data", (chunk: Buffer) => process.stderr.write(chunk));
  const [output, complaint] = await Promise.all([
    plugin.stdout ? text(plugin.stdout) : "",
    plugin.stderr ? text(plugin.stderr) : "",
    once(plugin, "close"),
  ]).catch((cause: unknown) => {
    throw new Error(`cannot run ${command}: ${messageOf(cause)}${installHint ? `. ${installHint}` : ""}`, { cause });
  });
  if (plugin.exitCode !== 0) {
    throw new Error(`${command} ended with ${plugin.exitCode ?? plugin.signalCode}${complaint && `: ${complaint}`}`);
  }
  const credential = parseJsonAs(z.object({ status: statusSchema }), output);
  if (credential) return credential.status;
  throw new Error(`${command} did not print an ExecCredential with a token, or with a certificate and its key`);
}

function describeCluster({ extensions, "certificate-authority": file, ...cluster }: ClusterEntry): object {
  const authority = readPem(cluster["certificate-authority-data"], file);
  return {
    ...cluster,
    "certificate-authority-data": authority && Buffer.from(authority).toString("base64"),
    config: extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension,
  };
}
