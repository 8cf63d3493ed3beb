// Gives a runner the ports of a cluster.
import type { EngineSettings } from "../../engine/settings.ts";
import type { Clock, Logger } from "../../runner/ports.ts";
import { Runner } from "../../runner/runner.ts";
import type { KubeClient } from "../api/client.ts";
import { wrapPod } from "../capture/wrap.ts";
import type { ImageLookup } from "../images/lookup.ts";
import { ClusterPlatform } from "../ports/cluster-platform.ts";
import { ClusterStore } from "../ports/cluster-store.ts";
import type { EventPublisher } from "../ports/event-publisher.ts";
import type { RunRef } from "../ports/selectors.ts";
import type { ControllerConfig } from "./config.ts";
import type { Crew } from "./tracked-run.ts";

export interface CrewSupplies {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly config: ControllerConfig;
  readonly settings: EngineSettings;
  readonly instanceId?: string | undefined;
  readonly events: EventPublisher;
  readonly images: ImageLookup;
}

export function createCrew(run: RunRef, onForeign: () => void, supplies: CrewSupplies): Crew {
  const { client, clock, log, config, settings, instanceId, events, images } = supplies;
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
  const runner = new Runner({ store, platform, clock, log: logFor(run, log), settings, backoff: config.api.backoff });
  return { runner, read: (object) => store.read(object) };
}

function logFor({ namespace, name: workflow }: RunRef, log: Logger): Logger {
  return {
    info: (fields, message) => log.info({ namespace, workflow, ...fields }, message),
    warn: (fields, message) => log.warn({ namespace, workflow, ...fields }, message),
    error: (fields, message) => log.error({ namespace, workflow, ...fields }, message),
  };
}
