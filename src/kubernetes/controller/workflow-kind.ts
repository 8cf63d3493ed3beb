// How the controller serves Workflows: a runner on the ports of a cluster.
import { restOf } from "../../engine/cleanup/rest.ts";
import { Runner } from "../../runner/runner.ts";
import { WORKFLOWS } from "../api/resources.ts";
import { wrapPod } from "../capture/wrap.ts";
import { ClusterPlatform } from "../ports/cluster-platform.ts";
import { ClusterStore } from "../ports/cluster-store.ts";
import { decodeRunWithoutNodes } from "../ports/run-codec.ts";
import type { RunRef } from "../ports/selectors.ts";
import { type Crew, logWith, type RunKind, type Supplies } from "./run-kind.ts";

export function workflowKind(supplies: Supplies): RunKind {
  return {
    name: "Workflow",
    resource: WORKFLOWS,
    restOfObject: (object) => restOf(decodeRunWithoutNodes(object), supplies.settings),
    restOfRun: (run) => restOf(run, supplies.settings),
    createCrew: (run, { onForeign }) => createCrew(run, onForeign, supplies),
  };
}

function createCrew(run: RunRef, onForeign: () => void, supplies: Supplies): Crew {
  const { client, clock, config, settings, instanceId, events, images } = supplies;
  const log = logWith({ namespace: run.namespace, workflow: run.name }, supplies.log);
  let isAbandoned = false;
  const store: ClusterStore = new ClusterStore({
    client,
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
    wrap: (pod) =>
      wrapPod(pod, { helperImage: config.helperImage, entrypointOf: (image) => images.entrypointOf(image) }),
  });
  const runner = new Runner({ store, platform, clock, log, settings, backoff: config.api.backoff });
  return { runner, read: (object) => store.read(object) };
}
