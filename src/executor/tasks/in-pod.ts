// An executor task on a cluster, where this process is the pod's `main` and has only the rights of its service account.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DEFAULT_REQUEST_TIMEOUT_MS, KubeClient } from "../../kube/client.ts";
import { HttpsTransport } from "../../kube/https-transport.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { mountedSecrets } from "../../locations/secrets.ts";
import {
  EXECUTOR_FOLDER,
  EXECUTOR_SECRETS,
  EXECUTOR_TASK_FILE,
  executorTaskOf,
} from "../../model/children/executor-task.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { systemClock } from "../../util/system-clock.ts";
import { readRequestFile } from "../requests.ts";
import type { ClusterConnection } from "./context.ts";
import { execute } from "./execute.ts";

const TERMINATION_LOG = "/dev/termination-log";
/** The kubelet keeps the end of a longer message, and ours say the most at their start. */
const MAX_MESSAGE_LENGTH = 1000;

/** Resolves to the exit status. */
export async function executeInPod(signal: AbortSignal): Promise<number> {
  const log = (line: string): void => void process.stderr.write(`${line}\n`);
  const request = await readRequestFile(EXECUTOR_FOLDER, EXECUTOR_TASK_FILE);
  let close = (): void => {};

  const connect = async (): Promise<ClusterConnection> => {
    const access = await loadClusterAccess({}).catch((cause: unknown) => {
      throw new Error("the pod has no service account token: is automountServiceAccountToken false?", { cause });
    });
    const transport = new HttpsTransport(access);
    close = () => transport.close();
    const options = {
      requestTimeoutMs: DEFAULT_REQUEST_TIMEOUT_MS,
      onWarning: (text: string) => log(`warning: ${text}`),
    };
    return { client: new KubeClient(transport, systemClock, options), namespace: access.namespace };
  };

  const task = executorTaskOf({ metadata: { annotations: { [ANNOTATION.executorTask]: request } } });
  const outcome = await execute(task, {
    signal,
    isInCluster: true,
    secret: mountedSecrets(join(EXECUTOR_FOLDER, EXECUTOR_SECRETS)),
    readInput: (path) => readFile(path, "utf8"),
    log,
    connect,
  });
  close();
  const { exitCode, message, stdout = "", files = {} } = outcome;
  for (const [path, content] of Object.entries(files)) await writeFile(path, content);
  // It is in the log too, for a pod whose `terminationMessagePath` was moved.
  if (message !== undefined) await writeFile(TERMINATION_LOG, message.slice(0, MAX_MESSAGE_LENGTH)).catch(() => {});
  await new Promise((resolve) => process.stdout.write(stdout, resolve));
  return exitCode;
}
