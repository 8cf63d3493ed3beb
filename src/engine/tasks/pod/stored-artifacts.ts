// From the results of a pod's uploads to its node's output artifacts.
import type { Capture } from "../../../model/children/capture.ts";
import type { Pod } from "../../../model/children/child.ts";
import { recordedLocation } from "../../../model/children/repository.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import type { ArtifactRepository } from "../../../model/manifest/schema/artifacts.ts";
import type { StoredArtifact } from "../../../model/run/stored-run.ts";
import { errored, type Failure } from "../../../model/run/verdict.ts";
import { lostOutputs } from "./outputs.ts";

export interface StoredArtifacts {
  readonly artifacts: StoredArtifact[] | undefined;
  /** Set if one is not where it should be, which makes a success an Error. */
  readonly failure: Failure | undefined;
}

/** The keys are read from the pod, since a `keyFormat` need not give the same a second time. */
export function storedArtifacts(
  pod: Pod,
  capture: Capture | undefined,
  repository: ArtifactRepository | undefined,
  declared: readonly { name?: string | undefined }[],
): StoredArtifacts {
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const results = new Map(Object.entries(capture?.transfers ?? {}));
  const artifacts: StoredArtifact[] = [];
  let failure =
    declared.length > outputs.length ? lostOutputs("the pod's annotation of artifacts was changed") : undefined;

  for (const artifact of [...outputs, ...logs.map(({ container: _container, ...log }) => log)]) {
    const { name, path, optional, globalName, archive } = artifact;
    const subject = path === undefined ? `the artifact ${name}` : `outputs.artifacts.${name}`;
    const result = results.get(name);
    if (result === "saved") artifacts.push(recordedLocation(artifact, repository));
    else if (result === undefined) {
      const why = capture && "lost" in capture.outputs ? `: ${capture.outputs.lost}` : "";
      failure ??= lostOutputs(`${subject} was not stored${why}`);
    } else if (result !== "missing") {
      failure ??= errored(`${subject}: ${result.failed}`, { fault: result.fault ?? "Unknown", reason: "UploadFailed" });
    } else if (optional) artifacts.push({ name, path, optional, globalName, archive });
    // A container that never ran has no log.
    else if (path !== undefined) {
      failure ??= errored(`${subject}: nothing is at ${path}`, { fault: "User", reason: "OutputMissing" });
    }
  }
  return { artifacts: artifacts.length > 0 ? artifacts : undefined, failure };
}
