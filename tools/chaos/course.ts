// Takes one run from its creation, through its disturbances, to its rest.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../testcluster/direct-api.ts";
import { outputOf } from "../testcluster/process.ts";
import type { Action, Disturbance, PlannedRun } from "./plan.ts";
import { isShownBlocked } from "./scan.ts";
import { cleanedUpOf, find, findRun, listPodsOf, persist, persistWrite, type Stage } from "./stage.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const POLL_INTERVAL_MS = { log: 100, api: 1000 };

export function wakeless(...args: string[]): Promise<string> {
  return outputOf(process.execPath, [WAKELESS, ...args]);
}

export class Course {
  readonly #stage: Stage;
  readonly #planned: PlannedRun;
  readonly #onHit: (action: Action) => void;
  readonly #path: string;
  readonly #cancellation = new AbortController();
  #uid = "";
  #hasRested = false;

  constructor(stage: Stage, planned: PlannedRun, onHit: (action: Action) => void) {
    this.#stage = stage;
    this.#planned = planned;
    this.#onHit = onHit;
    this.#path = pathOf(stage.namespace, "workflows", planned.name);
  }

  async follow(): Promise<void> {
    const { name, workload, disturbances } = this.#planned;
    await this.#create();
    await Promise.all([this.#untilAtRest(), ...disturbances.map((each) => this.#disturb(each))]);
    await this.#untilAtRest();
    if (workload.sequel === "delete") await this.#act("Background");
    if (
      workload.sequel === "abandon" &&
      isShownBlocked({ planned: this.#planned, run: await findRun(this.#stage, name) })
    ) {
      // An answer may be lost, after which there is nothing left to abandon.
      const abandon = (): Promise<unknown> => wakeless("abandon", name, "-n", this.#stage.namespace);
      await persist(async () => cleanedUpOf(await findRun(this.#stage, name))?.status === "True" || (await abandon()));
      return this.#untilAtRest(false);
    }
    if (workload.sequel) await this.#untilAtRest();
  }

  cancel(): void {
    this.#cancellation.abort();
  }

  async #create(): Promise<void> {
    const { api, namespace, world } = this.#stage;
    const { name, workload, podStrategy } = this.#planned;
    const podGC = podStrategy && { strategy: podStrategy };
    const spec = { entrypoint: "main", volumes: [world.volume], podGC, ...workload.spec };
    const manifest = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name }, spec };
    world.makeRoomFor(name);
    await persistWrite(() => api.create(pathOf(namespace, "workflows"), manifest));
    this.#uid = (await findRun(this.#stage, name))?.metadata.uid ?? "";
  }

  async #untilAtRest(mayBeBlocked = true): Promise<void> {
    while (!(await this.#isAtRest(mayBeBlocked))) await this.#sleep(POLL_INTERVAL_MS.api);
    this.#hasRested = true;
  }

  async #isAtRest(mayBeBlocked: boolean): Promise<boolean> {
    const planned = this.#planned;
    const run = await findRun(this.#stage, planned.name);
    // Its record outlives a run that has lost its finalizers, for as long as something is owed.
    if (!run) return !(await find(this.#stage, "runrecords", this.#uid));
    const willExpire = planned.workload.outcome === "deleted" && run.status.phase === "Succeeded";
    if (run.metadata.deletionTimestamp || willExpire) return false;
    return cleanedUpOf(run)?.status === "True" || (mayBeBlocked && isShownBlocked({ planned, run }));
  }

  async #disturb({ action, afterEntries, delayMs }: Disturbance): Promise<void> {
    const { name } = this.#planned;
    while (!this.#hasRested && this.#stage.world.logOf(name).length < afterEntries) {
      await this.#sleep(POLL_INTERVAL_MS.log);
    }
    if (action === "Evict") return this.#evict();
    await this.#sleep(delayMs);
    const run = await findRun(this.#stage, name);
    if (run && cleanedUpOf(run)?.status !== "True") this.#onHit(action);
    await this.#act(action);
  }

  async #act(action: Exclude<Action, "Evict">): Promise<void> {
    const { api } = this.#stage;
    switch (action) {
      case "Stop":
      case "Terminate":
        return persistWrite(() => api.patch(this.#path, { spec: { shutdown: action } }));
      case "StripFinalizers":
        return this.#strip("finalizers");
      case "StripLabels":
        return this.#strip("labels");
      default:
        return persistWrite(() => api.delete(this.#path, { propagationPolicy: action }));
    }
  }

  /** From the Workflow and from its pods. */
  async #strip(field: "finalizers" | "labels"): Promise<void> {
    const { api, namespace } = this.#stage;
    const pods = await listPodsOf(this.#stage, this.#planned.name);
    for (const path of [this.#path, ...pods.map(({ metadata }) => pathOf(namespace, "pods", metadata.name))]) {
      await persistWrite(() => api.patch(path, { metadata: { [field]: null } }));
    }
  }

  /** Waits for a pod that is in the middle of its chore, which the log tells sooner than the pod's status does. */
  async #evict(): Promise<void> {
    const { api, namespace, world } = this.#stage;
    const run = this.#planned.name;
    for (let seen = 0; !this.#hasRested; await this.#sleep(POLL_INTERVAL_MS.log)) {
      const log = world.logOf(run);
      if (log.length === seen) continue;
      seen = log.length;
      if (log.at(-1)?.mark !== "made" && log.at(-1)?.mark !== "removing") continue;
      const pods = await listPodsOf(this.#stage, run);
      const live = pods.find(({ status }) => status.phase === "Pending" || status.phase === "Running");
      if (!live) continue;
      const { name } = live.metadata;
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
      await persistWrite(() => api.text("POST", `${pathOf(namespace, "pods", name)}/eviction`, eviction));
      return this.#onHit("Evict");
    }
  }

  #sleep(durationMs: number): Promise<void> {
    return sleep(durationMs, undefined, { signal: this.#cancellation.signal });
  }
}
