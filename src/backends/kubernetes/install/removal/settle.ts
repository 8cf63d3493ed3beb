// Ends an instance's runs with no controller running, by being its controller for those runs alone. So they end as any
// terminated run does: results are stored, retention is honoured, and a finalizer goes only once its work is done.
import { hasStatus, isUnserved, unlessOvertaken } from "../../../../kube/api-error.ts";
import { KubeClient } from "../../../../kube/client.ts";
import { TASK_WORKLOADS } from "../../../../kube/resources.ts";
import type { Transport } from "../../../../kube/transport.ts";
import type { Logger } from "../../../../util/logger.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { sleep } from "../../../../util/waiting.ts";
import type { ControllerConfig } from "../../controller/config.ts";
import { Controller } from "../../controller/controller.ts";
import type { Assignment } from "../identity.ts";
import { findHoldings, type Holding, release } from "./holdings.ts";
import { releaseRecords } from "./records.ts";

const FIRST_POLL_MS = 250;
const LAST_POLL_MS = 5000;
const POLL_GROWTH = 1.2;
const MAX_RELEASE_ROUNDS = 5;

export interface Settlement {
  /** Fenced by the instance's lease. */
  readonly transport: Transport;
  readonly log: Logger;
  readonly assignment: Assignment;
  readonly config: ControllerConfig;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

/** Resolves to what is still busy when the time is up. */
export async function settle(settlement: Settlement, busyAtFirst: readonly Holding[]): Promise<readonly Holding[]> {
  const { transport, log, assignment, config, timeoutMs, signal } = settlement;
  let busy = busyAtFirst;
  if (busy.length === 0) return [];
  const client = new KubeClient(transport, systemClock, config.api);
  const tasks = new Set(busy.filter(({ kind }) => kind === "TaskWorkload").map(({ runUid }) => runUid));
  const controller = new Controller({
    client,
    clock: systemClock,
    log,
    config: { ...config, engine: { ...config.engine, maxPodDeleteDelayMs: 0 } },
    namespace: assignment.served,
    ownNamespace: assignment.home,
    instanceId: assignment.instanceId,
    korifi: busy.some(({ isOfTask }) => isOfTask) && (await canListTasks(client, assignment)),
    only: new Set(busy.map(({ runUid }) => runUid)),
  });
  const deadline = Date.now() + timeoutMs;
  try {
    // First, so that no run takes another step.
    await terminate(client, busy, tasks);
    void controller.start();
    for (let waitMs = FIRST_POLL_MS; busy.length > 0; waitMs = Math.min(waitMs * POLL_GROWTH, LAST_POLL_MS)) {
      await sleep(waitMs, signal);
      if (signal.aborted) break;
      busy = (await findHoldings(client, assignment)).filter(({ isBusy }) => isBusy);
      if (Date.now() >= deadline) break;
      await terminate(client, busy, tasks);
    }
    return busy;
  } finally {
    controller.stop();
  }
}

/** Takes our finalizers off whatever has one, whether or not its work is done. */
export async function releaseAll(client: KubeClient, assignment: Assignment): Promise<void> {
  for (let round = 0; round < MAX_RELEASE_ROUNDS; round++) {
    const holdings = await findHoldings(client, assignment);
    if (holdings.length === 0 && (await releaseRecords(client, assignment))) return;
    await Promise.all(holdings.map((holding) => release(client, holding).catch(unlessOvertaken)));
  }
  throw new Error("finalizers keep coming back, so a controller of this instance must be running without a lease");
}

/** A controller drives nothing until it has listed every kind that it serves. */
async function canListTasks(client: KubeClient, { served }: Assignment): Promise<boolean> {
  try {
    await client.pages({ resource: TASK_WORKLOADS, namespace: served }, {}, 1).next();
    return true;
  } catch (error) {
    if (isUnserved(error) || hasStatus(error, 403)) return false;
    throw error;
  }
}

/** A task has no way to be stopped, and Korifi would run one again if it were deleted. So it loses its pod. */
async function terminate(client: KubeClient, busy: readonly Holding[], tasks: ReadonlySet<string>): Promise<void> {
  const writes = busy.map(({ kind, target, metadata: { uid, deletionTimestamp }, runUid, hasEnded, isTerminating }) => {
    if (hasEnded || isTerminating || deletionTimestamp) return undefined;
    if (kind === "Workflow") return client.mergePatch(target, { metadata: { uid }, spec: { shutdown: "Terminate" } });
    const isTaskPod = kind === "Pod" && tasks.has(runUid);
    return isTaskPod ? client.delete(target, { propagationPolicy: "Background", uid }) : undefined;
  });
  await Promise.all(writes.map(async (write) => write?.catch(unlessOvertaken)));
}
