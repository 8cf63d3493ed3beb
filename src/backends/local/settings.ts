// Where the engine behaves differently on a laptop.
import { settledStateOf } from "../../engine/cleanup/settled.ts";
import { parseTime } from "../../expression/time.ts";
import { addressOf, isKeyOnly, keyOf } from "../../model/children/address.ts";
import { locationOfRepository } from "../../model/children/repository.ts";
import type { ArtifactRepository } from "../../model/manifest/schema/artifacts.ts";
import { DEFAULT_SETTINGS, type EngineSettings } from "../../model/run/settings.ts";
import { runStrategyOf, storedBy } from "../../model/run/stored-objects.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { Ending } from "./home.ts";

export const LOCAL_SETTINGS: EngineSettings = {
  ...DEFAULT_SETTINGS,
  // The delay gives a cluster's log collectors time. Here the output has been shown already, and a person is waiting.
  maxPodDeleteDelayMs: 0,
  keptLogs: { lines: 50, maxBytesPerRun: 256 * 1024 },
  // A run is given its ConfigMaps and Secrets when it starts, so a missing one never appears.
  lastingStartProblems: ["CreateContainerConfigError"],
  cannotOwnObjects: true,
  // With no bucket it means the home's folder, where what is under a run's UID goes with that run.
  artifactRepository: { s3: { keyFormat: "{{workflow.uid}}/{{pod.name}}" } },
  outlastsExpiry: holdsArtifacts,
};

function isFolder(repository: ArtifactRepository | undefined): boolean {
  const address = addressOf(locationOfRepository(repository) ?? {});
  return address === undefined || (address.store === "s3" && address.bucket === "");
}

/** Whether removing the run would take artifacts with it that nobody asked to have collected. */
export function holdsArtifacts(run: StoredRun): boolean {
  const { metadata, status } = run;
  // A key alone is then a key in that bucket, which removing the run does not touch.
  if (!isFolder(status?.artifactRepositoryRef?.artifactRepository)) return false;
  const fallback = runStrategyOf(run);
  return Object.values(status?.nodes ?? {})
    .flatMap(storedBy)
    .filter((artifact) => isKeyOnly(artifact) && keyOf(artifact)?.split("/").find(Boolean) === metadata.uid)
    .some(({ deleted, artifactGC }) => !deleted && (artifactGC?.strategy ?? fallback) === "Never");
}

/** Defined once the run has ended and is cleaned up. */
export function endingOf(run: StoredRun): Ending | undefined {
  const settled = settledStateOf(run);
  const endedAtMs = parseTime(run.status?.finishedAt ?? "") ?? Date.now();
  return settled && { endedAtMs, expiresAtMs: holdsArtifacts(run) ? Infinity : settled.expiresAt };
}
