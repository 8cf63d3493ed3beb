// What can happen to the world at any moment. Whatever an incident breaks, it mends again before long.
import { runUidOf } from "../checks/run-view.ts";
import { isWrite } from "../cluster/api/route.ts";
import { evict, EVICTION_REASONS, loseNode } from "../cluster/disruptions.ts";
import { type ApiObject, hasFinished, type Pod } from "../cluster/objects.ts";
import type { Fate } from "../connection.ts";
import { LEASE } from "../controller-process.ts";
import type { Interceptor } from "../network.ts";
import type { Random } from "../random.ts";
import { SECOND_MS } from "../virtual-time.ts";
import { LOCK_NAMESPACE } from "../workflows/locks.ts";
import type { World } from "../world.ts";
import { type Incident, type Stage, withOne } from "./stage.ts";

const KINDS = [
  "Workflow",
  "Pod",
  "PersistentVolumeClaim",
  "PodDisruptionBudget",
  "RunRecord",
  "RunRecordPage",
] as const;
const PROPAGATIONS = ["Background", "Foreground", "Orphan"] as const;

const controllers = (world: World): World["controllers"] => world.controllers;
const leader = (world: World): World["controllers"] => (world.leader ? [world.leader] : []);
const runs = ({ cluster }: World): ApiObject[] => cluster.store.list("Workflow");
const pods = ({ cluster }: World): Pod[] => cluster.store.pods();
const livePods = (world: World): Pod[] => pods(world).filter((pod) => !hasFinished(pod));
const scheduledPods = (world: World): Pod[] => livePods(world).filter(({ spec }) => spec.nodeName !== undefined);
const objects = ({ cluster }: World): ApiObject[] => KINDS.flatMap((kind) => cluster.store.list(kind));

function outage(interceptorOf: (random: Random) => Interceptor): Incident {
  return ({ world, random, atEnd }) => atEnd(world.network.intercept(interceptorOf(random)));
}

function refusing(verbs: string[]): Incident {
  return outage((random) => {
    const kind = random.pick(KINDS);
    const fate: Fate = { lands: "never", hears: random.pick(["Forbidden", "InternalError", "silence"]) };
    return (call) => (call.kind === kind && verbs.includes(call.verb) ? fate : undefined);
  });
}

function lagging(lagOf: (stage: Stage) => number): Incident {
  return (stage) => {
    const { watchLagsMs } = stage.world.network;
    const kind = stage.random.pick(["Workflow", "Pod", "ConfigMap", ...KINDS]);
    watchLagsMs.set(kind, lagOf(stage));
    stage.atEnd(() => watchLagsMs.delete(kind));
  };
}

/** These may delay a run, and must not change its outcome. */
export const HARMLESS_INCIDENTS: Readonly<Record<string, Incident>> = {
  "controller killed": withOne(controllers, (controller) => controller.crash()),
  "controller stopped": withOne(controllers, (controller) => controller.stop()),
  "deposed leader": withOne(controllers, (deposed, { world, random, durationMs, atEnd }) => {
    if (random.chance(0.6)) deposed.freeze(durationMs * random.next());
    world.startController();
    atEnd(() => deposed.crash());
  }),
  "API server down": outage(() => () => ({ lands: "never", hears: "reset" })),
  "writes hang": outage(() => (call) => (isWrite(call) ? { lands: "never", hears: "silence" } : undefined)),
  "deletes refused": refusing(["delete"]),
  "updates refused": refusing(["update", "patch"]),
  "records refused": outage(
    () => (call) => (call.kind?.startsWith("RunRecord") ? { lands: "never", hears: "Forbidden" } : undefined),
  ),
  "stale watch": lagging(({ durationMs }) => durationMs),
  "dead watch": lagging(() => Infinity),
  "dropped watches": withOne(controllers, ({ connection }) => connection.dropWatches()),
  "expired watches": withOne(controllers, ({ connection }, { world, atEnd }) => {
    connection.dropWatches();
    const restore = world.network.intercept(({ verb }) =>
      verb === "watch" ? { lands: "never", hears: "ServiceUnavailable" } : undefined,
    );
    atEnd(() => {
      world.cluster.store.compact();
      restore();
    });
  }),
  "edit by another client": withOne(objects, (object, { world }) => world.user.annotate(object)),
  "foreign finalizer": withOne(objects, (object, { world, atEnd }) => atEnd(world.user.hold(object))),
  "finalizer stripped from a run": withOne(runs, (run, { world }) => world.user.stripOurFinalizer(run)),
  "pod loses our label": withOne(pods, (pod, { world }) => world.user.stripOurLabel(pod)),
  "removals refused outside": ({ world, atEnd }) => {
    const { outside } = world.cluster.kubelet;
    outside.refusesRemovals = true;
    atEnd(() => (outside.refusesRemovals = false));
  },
  "run suspended for a while": withOne(runs, (run, { world, atEnd }) => {
    world.user.editSpec(run, { suspend: true });
    atEnd(() => world.user.editSpec(run, { suspend: undefined }));
  }),
  "tight quota": withOne(runs, ({ metadata: { namespace = "" } }, { world, random, atEnd }) => {
    const { podQuotas } = world.cluster.registry;
    podQuotas.set(namespace, random.integer([1, 2]));
    atEnd(() => podQuotas.delete(namespace));
  }),
};

/** Befalls most of the leader's requests for the lease, and none of its others. */
function troublingRenewals(fateOf: (random: Random) => Fate): Incident {
  return withOne(leader, ({ name }, { world, random, atEnd }) => {
    const share = random.pick([0.6, 1]);
    atEnd(
      world.network.intercept((call, actor) =>
        actor === name && call.kind === "Lease" && isWrite(call) && random.chance(share) ? fateOf(random) : undefined,
      ),
    );
  });
}

/** These are harmless too. */
export const LEASE_INCIDENTS: Readonly<Record<string, Incident>> = {
  "leader killed": withOne(leader, (process) => process.crash()),
  "leader stopped": withOne(leader, (process) => process.stop()),
  "leader frozen": withOne(leader, (process, { durationMs }) => process.freeze(durationMs)),
  "leader partitioned": withOne(leader, ({ name, connection }, { world, random, atEnd }) => {
    const fate: Fate = { lands: random.pick([0, "never"]), hears: "silence" };
    atEnd(world.network.intercept((_, actor) => (actor === name ? fate : undefined)));
    connection.dropWatches();
  }),
  "lease writes lost": troublingRenewals((random) => ({
    lands: random.pick([0, "never"]),
    hears: random.pick(["reset", "silence"]),
  })),
  "lease writes slow": troublingRenewals((random) => ({
    [random.pick(["lands", "replyDelayMs"])]: random.magnitude([SECOND_MS, 30 * SECOND_MS]),
  })),
};

export const DISRUPTIONS: Readonly<Record<string, Incident>> = {
  eviction: withOne(livePods, (pod, { world, random }) => evict(world.cluster, pod, random.pick(EVICTION_REASONS))),
  drain: withOne(livePods, (_, { world }) => {
    for (const pod of pods(world)) evict(world.cluster, pod, "EvictionByEvictionAPI");
  }),
  "node pressure": withOne(scheduledPods, (pod, { world }) => world.cluster.kubelet.workerOf(pod)?.relievePressure()),
  "pods rejected": ({ world, random }) => void (world.cluster.kubelet.rejections += random.integer([1, 3])),
  "lost node": withOne(scheduledPods, (pod, { world, random, durationMs }) => {
    loseNode(world.cluster, pod, durationMs, random.pick(["returns", "is deleted"]));
  }),
  "pod deleted": withOne(pods, (pod, { world }) => world.user.delete(pod)),
  "pod deleted by force": withOne(pods, (pod, { world }) => world.user.delete(pod, { gracePeriodSeconds: 0 })),
  "pod stripped and deleted": withOne(pods, (pod, { world, random }) => {
    world.user.stripOurFinalizer(pod);
    world.user.delete(pod, { gracePeriodSeconds: random.pick([0, undefined]) });
  }),
  "artifact store refuses deletes": ({ world, atEnd }) => {
    const { bucket } = world.cluster.kubelet;
    bucket.refusesDeletes = true;
    atEnd(() => (bucket.refusesDeletes = false));
  },
  "registry down": ({ world, atEnd }) => {
    const { dependencies } = world.cluster.kubelet;
    dependencies.registryIsDown = true;
    atEnd(() => (dependencies.registryIsDown = false));
  },
};

/** These end a run from outside its graph, at a moment when it has the results of pods to store. */
export const ABRUPT_ENDS: Readonly<Record<string, Incident>> = {
  "run passes a limit": withOne(livePods, (pod, { world, atEnd }) => {
    world.doomed.add(runUidOf(pod));
    atEnd(() => world.doomed.delete(runUidOf(pod)));
  }),
  "run outgrows its record": withOne(livePods, (pod, { world, atEnd }) => {
    const run = world.evidence.runOf(pod);
    const mend = world.network.intercept(({ kind, verb, name }) => {
      const isOver = world.cluster.ledger.recordOf(pod).reportedAt !== undefined;
      if (!isOver || kind !== "RunRecord" || verb !== "update" || name !== run?.uid) return undefined;
      // After a second refusal the controller gives up the nodes, and there would be nothing to check.
      if (run === undefined || run.isBroken) return undefined;
      run.isBroken = true;
      mend();
      return { lands: "never", hears: "RequestEntityTooLarge" };
    });
    atEnd(mend);
  }),
};

export const INTERVENTIONS: Readonly<Record<string, Incident>> = {
  Stop: withOne(runs, (run, { world }) => world.user.editSpec(run, { shutdown: "Stop" })),
  Terminate: withOne(runs, (run, { world }) => world.user.editSpec(run, { shutdown: "Terminate" })),
  ...Object.fromEntries(
    PROPAGATIONS.map((propagationPolicy) => [
      `run deleted (${propagationPolicy})`,
      withOne(runs, (run, { world }) => world.user.delete(run, { propagationPolicy })),
    ]),
  ),
  "run stripped and deleted": withOne(runs, (run, { world }) => {
    world.user.stripOurFinalizer(run);
    world.user.delete(run);
  }),
  "run replaced by one of the same name": withOne(runs, (run, { world }) => {
    world.user.replace(world.evidence.runs.get(run.metadata.uid)?.versions[0]?.object ?? run);
  }),
  "namespace deleted": withOne(
    ({ cluster }) =>
      cluster.store
        .list("Namespace")
        .filter(({ metadata }) => ![LOCK_NAMESPACE, LEASE.namespace].includes(metadata.name)),
    (namespace, { world }) => world.user.delete(namespace),
  ),
};

/** Few seeds have anything for these to strike, so they do not compete with the other interventions for a turn. */
export const RARE_INTERVENTIONS: Readonly<Record<string, Incident>> = {
  "template deleted": withOne(
    ({ cluster }) => cluster.store.list("WorkflowTemplate"),
    (template, { world }) => world.user.delete(template),
  ),
};
