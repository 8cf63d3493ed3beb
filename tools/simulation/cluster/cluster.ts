import type { Random } from "../random.ts";
import type { VirtualTime } from "../virtual-time.ts";
import { Registry } from "./api/registry.ts";
import { ApiServer } from "./api/server.ts";
import { Store } from "./api/store.ts";
import type { ClusterContext } from "./context.ts";
import { startClaimProtection } from "./control/claim-protection.ts";
import { startGarbageCollector } from "./control/garbage-collector.ts";
import { startNamespaceDeletion } from "./control/namespace-deletion.ts";
import { startScheduler } from "./control/scheduler.ts";
import { Kubelet } from "./kubelet/kubelet.ts";
import { Ledger } from "./kubelet/ledger.ts";

/** As much of Kubernetes as a workflow controller can tell apart. */
export class Cluster implements ClusterContext {
  readonly store = new Store();
  readonly time: VirtualTime;
  readonly random: Random;
  readonly registry: Registry;
  readonly ledger: Ledger;
  readonly kubelet: Kubelet;
  readonly server: ApiServer;

  constructor(time: VirtualTime, random: Random) {
    this.time = time;
    this.random = random;
    this.registry = new Registry(this.store, time);
    this.ledger = new Ledger(this.store, time);
    this.kubelet = new Kubelet(this, this.ledger);
    this.server = new ApiServer(this.store, this.registry, (pod, container) => this.kubelet.logOf(pod, container));
    startScheduler(this);
    startGarbageCollector(this);
    startClaimProtection(this);
    startNamespaceDeletion(this);
  }
}
