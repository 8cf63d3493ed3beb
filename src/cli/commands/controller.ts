import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import { CHILD_KINDS } from "../../backends/kubernetes/adapters/selectors.ts";
import { type Address, serveEndpoints } from "../../backends/kubernetes/health/endpoints.ts";
import { Replica } from "../../backends/kubernetes/lease/replica.ts";
import { DEFAULT_LEASE_DURATION_MS } from "../../backends/kubernetes/lease/timing.ts";
import type { KubeClient } from "../../kube/client.ts";
import { JOBS, TASK_WORKLOADS, WORKFLOWS } from "../../kube/resources.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { explainTaskError, withCluster } from "../kube/connect.ts";
import { loadConfig } from "../operating/config-file.ts";
import { refuseConflictingControllers } from "../operating/conflicting-controllers.ts";
import type { ControllerOptions } from "../operating/options.ts";
import { abortOnSignal } from "../signals.ts";

export async function controller(options: ControllerOptions): Promise<number> {
  const { namespace, instanceId, korifi, image, leaseDuration = DEFAULT_LEASE_DURATION_MS } = options;
  // Left alone, V8 lets garbage grow to three times what is in use before it collects any.
  setFlagsFromString("--heap-growing-percent=30");
  const { config } = await loadConfig(options.config);
  const log = pino(
    {
      level: options.logLevel,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    process.stdout,
  );
  return withCluster(
    options,
    async ({ client, transport, context, server, namespace: contextNamespace }) => {
      const ownNamespace = options.controllerNamespace ?? namespace;
      const assignment = { instanceId, served: namespace, home: ownNamespace ?? contextNamespace };
      await checkAccess(client, namespace);
      if (korifi) await checkTaskAccess(client, namespace);
      await refuseConflictingControllers(client, assignment, options.takeOver);

      const replica = new Replica({
        transport,
        log,
        assignment,
        leaseDurationMs: options.leaderElect === "true" ? leaseDuration : undefined,
        controller: { config, korifi, image, ownNamespace },
      });
      const interruption = abortOnSignal();
      log.info({ context, server, namespace, instanceId, korifi }, "starting");
      if (korifi && instanceId !== undefined) {
        log.warn("only TaskWorkloads labelled with this instance ID are served, and Korifi does not label its own");
      }
      if (options.listen) await listen(options.listen, replica, log);
      await replica.runUntil(interruption.signal);
      log.info({ signal: String(interruption.signal.reason) }, "stopped");
      return interruption.exitStatus();
    },
    { ...config.api, onWarning: (warning) => log.warn({ warning }, "the API server gave a warning") },
  );
}

async function listen(address: Address, replica: Replica, log: Logger): Promise<void> {
  const server = await serveEndpoints(address, replica).catch((cause: unknown) => {
    throw new UnavailableError(`cannot serve health and metrics: ${messageOf(cause)}`, { cause });
  });
  log.info({ listen: server.address() }, "serving health and metrics");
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
