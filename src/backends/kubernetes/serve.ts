// Starts a controller, for the command and the library alike.
import type { Server } from "node:http";
import { KubeClient } from "../../kube/client.ts";
import { JOBS, TASK_WORKLOADS, WORKFLOWS } from "../../kube/resources.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import type { Plugins } from "../../reconciler/ports.ts";
import { messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { systemClock } from "../../util/system-clock.ts";
import { CHILD_KINDS } from "./adapters/selectors.ts";
import { type Cluster, explainTaskError, type ServingChoice } from "./connect.ts";
import type { ControllerConfig } from "./controller/config.ts";
import { type Address, serveEndpoints } from "../../util/endpoints.ts";
import { refuseConflictingControllers } from "./install/conflicting-controllers.ts";
import { checkRecordAccess } from "./install/record-access.ts";
import { Replica } from "./lease/replica.ts";
import { DEFAULT_LEASE_DURATION_MS } from "./lease/timing.ts";

export interface ControllerOptions extends ServingChoice {
  readonly plugins?: Plugins;
  /** False acts without the lease. */
  readonly electsLeader?: boolean;
  readonly listen?: Address;
  readonly log: Logger;
  /** Called once the checks have passed. Its signal stops the controller, whose runs go on under the next one. */
  readonly interruption: () => AbortSignal;
}

export async function serve(cluster: Cluster, config: ControllerConfig, options: ControllerOptions): Promise<void> {
  const { transport, context, server } = cluster;
  const { namespace, instanceId, korifi, image, plugins, log, leaseDuration = DEFAULT_LEASE_DURATION_MS } = options;
  const client = new KubeClient(transport, systemClock, {
    ...config.api,
    onWarning: (warning) => log.warn({ warning }, "the API server gave a warning"),
  });
  const ownNamespace = options.controllerNamespace ?? namespace;
  const assignment = { instanceId, served: namespace, home: ownNamespace ?? cluster.namespace };
  await checkAccess(client, namespace);
  await checkRecordAccess(client, namespace);
  if (korifi) await checkTaskAccess(client, namespace);
  await refuseConflictingControllers(client, assignment, options);

  const replica = new Replica({
    transport,
    log,
    assignment,
    leaseDurationMs: options.electsLeader === false ? undefined : leaseDuration,
    controller: { config, korifi, image, ownNamespace, plugins },
  });
  const signal = options.interruption();
  log.info({ context, server, namespace, instanceId, korifi }, "starting");
  if (korifi && instanceId !== undefined) {
    log.warn({}, "only TaskWorkloads labelled with this instance ID are served, and Korifi does not label its own");
  }
  const endpoints = options.listen && (await listen(options.listen, replica, log));
  await replica.runUntil(signal).finally(() => endpoints?.close().closeAllConnections());
  log.info({ signal: String(signal.reason) }, "stopped");
}

async function listen(address: Address, replica: Replica, log: Logger): Promise<Server> {
  const server = await serveEndpoints(address, replica).catch((cause: unknown) => {
    throw new UnavailableError(`cannot serve health and metrics: ${messageOf(cause)}`, { cause });
  });
  log.info({ listen: server.address() }, "serving health and metrics");
  return server;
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
