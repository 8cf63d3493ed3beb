import { lintFiles } from "../model/manifest/lint/files.ts";
import { findingOf, sourcesOf } from "./manifests.ts";
import type { Finding, Manifests } from "./types.ts";

export function lintManifests(manifests: Manifests): Finding[] {
  const files = sourcesOf(manifests).map((source) => ({ ...source, emptiness: "error" as const }));
  return lintFiles(files).flatMap(({ diagnostics }) => diagnostics.map(findingOf));
}
