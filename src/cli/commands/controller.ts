import { once } from "node:events";
import { pino } from "pino";
import type { KubeClient } from "../../kubernetes/api/client.ts";
import { JOBS, TASK_WORKLOADS, WORKFLOWS } from "../../kubernetes/api/resources.ts";
import {
  type ControllerConfig,
  InvalidConfigError,
  parseControllerConfig,
} from "../../kubernetes/controller/config.ts";
import { Controller } from "../../kubernetes/controller/controller.ts";
import { CHILD_KINDS } from "../../kubernetes/ports/child-kinds.ts";
import { readDocuments } from "../../manifest/documents.ts";
import type { Problem } from "../../manifest/problem.ts";
import { systemClock } from "../../runner/system-clock.ts";
import { acceptDiagnostics } from "../inputs.ts";
import { explainTaskError, withCluster } from "../kube/connect.ts";
import type { ControllerOptions } from "../options.ts";
import { readSource } from "../sources.ts";

const SIGNAL_STATUS = { SIGINT: 130, SIGTERM: 143 } as const;

export async function controller(options: ControllerOptions): Promise<number> {
  const { namespace, instanceId, korifi } = options;
  const config = await loadConfig(options.config);
  const log = pino(
    { base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    process.stdout,
  );
  return withCluster(
    options,
    async ({ client, context, server }) => {
      await checkAccess(client, namespace);
      if (korifi) await checkTaskAccess(client, namespace);
      const running = new Controller({ client, clock: systemClock, log, config, namespace, instanceId, korifi });
      const signalled = Promise.race(
        Object.entries(SIGNAL_STATUS).map(([signal, status]) => once(process, signal).then(() => ({ signal, status }))),
      );
      log.info({ context, server, namespace, instanceId, korifi }, "starting");
      if (korifi && instanceId !== undefined) {
        log.warn("only TaskWorkloads labelled with this instance ID are served, and Korifi does not label its own");
      }
      await Promise.race([running.start().then(() => log.info("ready")), signalled]);
      const { signal, status } = await signalled;
      running.stop();
      log.info({ signal }, "stopped");
      return status;
    },
    { ...config.api, onWarning: (warning) => log.warn({ warning }, "the API server gave a warning") },
  );
}

async function loadConfig(path: string | undefined): Promise<ControllerConfig> {
  if (path === undefined) return parseControllerConfig({});
  const { name, bytes } = await readSource(path);
  const { documents, diagnostics } = readDocuments(bytes, name);
  const [document, ...extras] = documents;
  const surplus: Problem = { severity: "error", path: [], message: "the configuration must be one document" };
  acceptDiagnostics([...diagnostics, ...extras.map((extra) => extra.locate(surplus))]);
  try {
    return parseControllerConfig(document?.value ?? {});
  } catch (error) {
    if (document && error instanceof InvalidConfigError) {
      acceptDiagnostics(error.problems.map((problem) => document.locate(problem)));
    }
    throw error;
  }
}

/** A running controller waits out any refusal, which would hide a wrong address, a missing definition or a missing role. */
async function checkAccess(client: KubeClient, namespace: string | undefined): Promise<void> {
  for (const resource of [WORKFLOWS, ...Object.values(CHILD_KINDS).map((kind) => kind.resource)]) {
    await client.pages({ resource, namespace }, {}, 1).next();
  }
}

async function checkTaskAccess(client: KubeClient, namespace: string | undefined): Promise<void> {
  await client.pages({ resource: TASK_WORKLOADS, namespace }, {}, 1).next().catch(explainTaskError);
  await client.get({ resource: JOBS, namespace: namespace ?? "default", name: "wakeless-probe" });
}
