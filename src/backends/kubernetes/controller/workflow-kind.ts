// How the controller serves Workflows: a reconciler with the adapters for a cluster.
import { settledStateOf } from "../../../engine/cleanup/settled.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE } from "../../../model/keys.ts";
import { holdingsOf, waitingRequestsOf } from "../../../model/run/locks.ts";
import { Reconciler } from "../../../reconciler/reconciler.ts";
import { ClusterPlatform } from "../adapters/cluster-platform.ts";
import { ClusterStore } from "../adapters/cluster-store.ts";
import { decodeRunWithoutNodes } from "../adapters/run-codec.ts";
import type { RunRef } from "../adapters/selectors.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { loginsOf } from "../images/pull-secrets.ts";
import { AGENT_ENTRYPOINT, mutatePod, withAgentImage } from "../pods/mutate-pod.ts";
import { type Dependencies, logWith, reportsOf, type RunDriver, type RunKind } from "./run-kind.ts";

export function workflowKind(dependencies: Dependencies): RunKind {
  return {
    name: "Workflow",
    resource: WORKFLOWS,
    settledStateOfObject: (object) => settledStateOf(decodeRunWithoutNodes(object)),
    settledStateOfRun: settledStateOf,
    restore: (object) => restoreLocks(object, dependencies),
    createReconciler: (run, { onForeign }) => createReconciler(run, onForeign, dependencies),
  };
}

function restoreLocks(object: unknown, { locks, settings }: Dependencies): void {
  const run = decodeRunWithoutNodes(object);
  if (settledStateOf(run)) locks.dismiss(run.metadata);
  else locks.restore(run.metadata, holdingsOf(run), waitingRequestsOf(run, settings.limitsParallelism ?? false));
}

async function completePod(pod: PodManifest, { client, config, images, image }: Dependencies): Promise<PodManifest> {
  const entrypointOf = async (name: string): Promise<ImageEntrypoint> =>
    name === AGENT_IMAGE ? AGENT_ENTRYPOINT : images.entrypointOf(name, () => loginsOf(client, pod));
  return withAgentImage(await mutatePod(pod, { helperImage: config.helperImage, entrypointOf }), image);
}

function createReconciler(run: RunRef, onForeign: () => void, dependencies: Dependencies): RunDriver {
  const { client, clock, config, settings, instanceId, events, resolver, locks, plugins } = dependencies;
  const log = logWith({ namespace: run.namespace, workflow: run.name }, dependencies.log);
  let isAbandoned = false;
  const store: ClusterStore = new ClusterStore({
    client,
    clock,
    run,
    instanceId,
    compression: config.compression,
    onUnreadable: (message) => {
      // Abandoning makes the reconciler load the run again, and find the same damage.
      if (!isAbandoned) reconciler.abandon(message);
      isAbandoned = true;
    },
    onForeign,
  });
  const platform = new ClusterPlatform({
    client,
    run,
    instanceId,
    recordEvent: (event) => events.record(run, event),
    mutate: (pod) => completePod(pod, dependencies),
  });
  const reconciler = new Reconciler({
    store,
    platform,
    clock: dependencies.pacer.newClock(),
    log,
    settings,
    backoff: config.api.backoff,
    resolver,
    locks: locks.sessionsOf(run),
    plugins,
    ...reportsOf(run, dependencies),
  });
  return { reconciler, read: (object) => store.read(object) };
}
