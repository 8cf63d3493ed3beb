import { parseJson } from "../../expression/json.ts";
import type { StoredArtifact } from "../status/stored-run.ts";
import type { Variables } from "../variables/scope.ts";

/** `prefix.<name>` for each artifact, as a map that `from` and `fromExpression` can hand on. */
export function artifactVariables(prefix: string, artifacts: readonly StoredArtifact[] = []): Variables {
  return new Map(
    artifacts.map((artifact) => [`${prefix}.${artifact.name}`, () => parseJson(JSON.stringify(artifact))]),
  );
}
