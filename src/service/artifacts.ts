// From what a caller calls an artifact to a place where the run has stored one. No other place is ever read.
import { addressOf } from "../model/children/address.ts";
import type { ArtifactPlace } from "../model/run/artifact-place.ts";
import { hadPod } from "../model/run/logs.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { ServiceError, UnavailableError, UsageError } from "../model/service-errors.ts";
import { messageOf } from "../util/errors.ts";
import { canonicalJson } from "../util/json.ts";

export interface ArtifactName {
  readonly nodeId: string;
  readonly name: string;
  /** By default an output. */
  readonly side?: "inputs" | "outputs";
  /** Within a folder that was not archived. */
  readonly path?: string | undefined;
}

/** Only the record of a pod's node says what the run stored. Any other passes on a location that its author chose. */
export function storedArtifacts({ status }: StoredRun): ArtifactPlace[] {
  const nodes = Object.values(status?.nodes ?? {}).filter(hadPod);
  return nodes.flatMap((node) =>
    (node.outputs?.artifacts ?? []).filter(addressOf).map((artifact) => ({ node, artifact })),
  );
}

/** An input, or the output of a group, counts only as the output of a pod that it is. */
export function placeOfArtifact(run: StoredRun, { nodeId, name, side = "outputs", path }: ArtifactName): ArtifactPlace {
  if (
    path?.split(/[/\\]/).some((part) => part === ".." || part === "." || part.includes("\0")) ||
    path?.startsWith("/")
  ) {
    throw new UsageError("a path within an artifact must not lead out of it");
  }
  const nodes = run.status?.nodes ?? {};
  const named = Object.hasOwn(nodes, nodeId)
    ? nodes[nodeId]?.[side]?.artifacts?.find((each) => each.name === name)
    : undefined;
  const address = canonicalJson((named && addressOf(named)) ?? null);
  const stored = storedArtifacts(run);
  const place =
    stored.find(({ artifact }) => artifact === named) ??
    stored.find(({ artifact }) => canonicalJson(addressOf(artifact)) === address);
  if (place && !place.artifact.deleted) return { ...place, path };
  throw new UsageError(`${run.metadata.name} keeps no artifact "${name}" of that step`, { reason: "NotFound" });
}

export function unreadable({ name }: ArtifactName): (cause: unknown) => never {
  return (cause) => {
    throw cause instanceof ServiceError
      ? cause
      : new UnavailableError(`cannot read artifact "${name}": ${messageOf(cause)}`, { cause });
  };
}
