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
import { abandoner, type Dependencies, type RunDriver, type RunKind, scopeOf } from "./run-kind.ts";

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
  const { config, settings, events, resolver, locks, plugins, pacer } = dependencies;
  const scope = scopeOf(run, "workflow", dependencies);
  const onUnreadable = abandoner(() => reconciler);
  const store = new ClusterStore({ ...scope, compression: config.compression, onUnreadable, onForeign });
  const platform = new ClusterPlatform({
    ...scope,
    recordEvent: (event) => events.record(run, event),
    mutate: (pod) => completePod(pod, dependencies),
  });
  const ports = { store, platform, resolver, plugins, locks: locks.sessionsOf(run) };
  const reconciler: Reconciler = new Reconciler({ ...scope, ...ports, settings, clock: pacer.newClock() });
  return { reconciler, read: (object) => store.read(object) };
}
