// Where the engine behaves differently on a laptop.
import { restOf } from "../engine/cleanup/rest.ts";
import { DEFAULT_SETTINGS, type EngineSettings } from "../engine/settings.ts";
import type { StoredRun } from "../engine/status/stored-run.ts";
import { parseTime } from "../expression/time.ts";
import type { Ending } from "./store/home.ts";

export const LOCAL_SETTINGS: EngineSettings = {
  ...DEFAULT_SETTINGS,
  // The delay gives a cluster's log collectors time. Here the output has been shown already, and a person is waiting.
  maxPodDeleteDelayMs: 0,
  keptLogs: { lines: 50, maxBytesPerRun: 256 * 1024 },
  // A run is given its ConfigMaps and Secrets when it starts, so a missing one never appears.
  lastingStartProblems: ["CreateContainerConfigError"],
  // With no bucket it means the home's folder, where what is under a run's UID goes with that run.
  artifactRepository: { s3: { keyFormat: "{{workflow.uid}}/{{pod.name}}" } },
};

/** Defined once the run has ended and is cleaned up. */
export function endingOf(run: StoredRun): Ending | undefined {
  const rest = restOf(run, LOCAL_SETTINGS);
  return rest && { endedAtMs: parseTime(run.status?.finishedAt ?? "") ?? Date.now(), expiresAtMs: rest.expiresAt };
}
