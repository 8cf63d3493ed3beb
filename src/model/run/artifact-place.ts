// Which stored file a reader asks for, and whether a server may fetch it for them.
import { addressOf, type KeyedLocation } from "../children/address.ts";
import { locationOfRepository } from "../children/repository.ts";
import type { ArtifactRepository } from "../manifest/schema/artifacts.ts";
import { hasEnded, type NodeStatus, type StoredArtifact } from "./stored-run.ts";

export interface ArtifactPlace {
  /** Whose pod stored it. */
  readonly node: NodeStatus;
  readonly artifact: StoredArtifact;
  /** Within a folder that was not archived. */
  readonly path?: string | undefined;
}

/** Someone for whom a process reads that is not theirs, and whose cloud identity and network they must not get. */
export interface Guest {
  /** The operator's. */
  readonly repository: ArtifactRepository | undefined;
}

/** Why not, if the server may not fetch from there. `location` is the artifact's, complete. */
export function whyNotFor({ repository }: Guest, node: NodeStatus, location: KeyedLocation): string | undefined {
  const { s3, azure, oss, gcs } = location;
  if (
    s3?.useSDKCreds ||
    s3?.roleARN ||
    azure?.useSDKCreds ||
    oss?.useSDKCreds ||
    (gcs && !gcs.serviceAccountKeySecret?.name)
  ) {
    return "its store is reached with a cloud identity, and the server lends nobody its own. Fetch it with yours";
  }
  // Whoever creates a Workflow may write any status into it, but only a record names a step's pod.
  if (node.podUid !== undefined && hasEnded(node)) return undefined;
  const [own, operators] = [location, locationOfRepository(repository) ?? {}].map(addressOf);
  const isOperators =
    own?.store === operators?.store && own?.endpoint === operators?.endpoint && own?.bucket === operators?.bucket;
  return isOperators
    ? undefined
    : "no record that you may read shows that the run stored it, and it is outside the default repository";
}
