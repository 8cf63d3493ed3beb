// How the controller serves Workflows: a runner on the ports of a cluster.
import { restOf } from "../../../engine/cleanup/settled.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE } from "../../../model/keys.ts";
import { holdingsOf } from "../../../model/run/locks.ts";
import { placesOf } from "../../../reconciler/locks/places.ts";
import { Runner } from "../../../reconciler/reconciler.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { loginsOf } from "../images/pull-secrets.ts";
import { AGENT_ENTRYPOINT, equipPod, withAgentImage } from "../pods/mutate-pod.ts";
import { ClusterPlatform } from "../ports/cluster-platform.ts";
import { ClusterStore } from "../ports/cluster-store.ts";
import { decodeRunWithoutNodes } from "../ports/run-decoder.ts";
import type { RunRef } from "../ports/selectors.ts";
import { type Crew, logWith, reportsOf, type RunKind, type Supplies } from "./run-kind.ts";

export function workflowKind(supplies: Supplies): RunKind {
  return {
    name: "Workflow",
    resource: WORKFLOWS,
    restOfObject: (object) => restOf(decodeRunWithoutNodes(object), supplies.settings),
    restOfRun: (run) => restOf(run, supplies.settings),
    recall: (object) => restoreLocks(object, supplies),
    createCrew: (run, { onForeign }) => createCrew(run, onForeign, supplies),
  };
}

function restoreLocks(object: unknown, { locks, settings }: Supplies): void {
  const run = decodeRunWithoutNodes(object);
  if (restOf(run, settings)) locks.dismiss(run.metadata);
  else locks.restore(run.metadata, holdingsOf(run), placesOf(run, settings.takesTurns ?? false));
}

async function completePod(pod: PodManifest, { client, config, images, image }: Supplies): Promise<PodManifest> {
  const entrypointOf = async (name: string): Promise<ImageEntrypoint> =>
    name === AGENT_IMAGE ? AGENT_ENTRYPOINT : images.entrypointOf(name, () => loginsOf(client, pod));
  return withAgentImage(await equipPod(pod, { helperImage: config.helperImage, entrypointOf }), image);
}

function createCrew(run: RunRef, onForeign: () => void, supplies: Supplies): Crew {
  const { client, clock, config, settings, instanceId, events, catalog, locks, plugins } = supplies;
  const log = logWith({ namespace: run.namespace, workflow: run.name }, supplies.log);
  let isAbandoned = false;
  const store: ClusterStore = new ClusterStore({
    client,
    clock,
    run,
    instanceId,
    compression: config.compression,
    onUnreadable: (message) => {
      // Abandoning makes the runner load the run again, and find the same damage.
      if (!isAbandoned) runner.abandon(message);
      isAbandoned = true;
    },
    onForeign,
  });
  const platform = new ClusterPlatform({
    client,
    run,
    instanceId,
    finalizers: settings.finalizers,
    events,
    wrap: (pod) => completePod(pod, supplies),
  });
  const runner = new Runner({
    store,
    platform,
    clock: supplies.pacer.newClock(),
    log,
    settings,
    backoff: config.api.backoff,
    catalog,
    locks: locks.sessionsOf(run),
    plugins,
    ...reportsOf(run, supplies),
  });
  return { runner, read: (object) => store.read(object) };
}
