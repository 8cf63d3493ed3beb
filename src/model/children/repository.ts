// Between an artifact's location as a run records it, which may be only a key, and one that can be reached.
import { canonicalJson } from "../../util/json.ts";
import { TemplateError } from "../errors.ts";
import type { ArtifactLocation, ArtifactRepository } from "../manifest/schema/artifacts.ts";

export const NO_REPOSITORY =
  "no artifact repository is configured: set artifactRepositoryRef, or the controller's artifactRepository";

/** An `s3` that names its endpoint and bucket stands alone, and never borrows the repository's credentials. */
export function isKeyOnly({ s3 }: ArtifactLocation): boolean {
  return s3 !== undefined && !(s3.endpoint && s3.bucket);
}

/** Fills in from the repository whatever a key-only location leaves out. Any other comes back as it is. */
export function completeLocation<Location extends ArtifactLocation>(
  location: Location,
  repository: ArtifactRepository | undefined,
): Location {
  if (!isKeyOnly(location)) return location;
  if (!repository?.s3) throw new TemplateError(NO_REPOSITORY);
  const { key: _key, keyFormat: _keyFormat, keyPrefix: _keyPrefix, ...store } = repository.s3;
  // Clients that are written in Go spell an unset field as an empty string.
  const own = Object.entries(location.s3 ?? {}).filter(([, value]) => value !== undefined && value !== "");
  const s3: typeof store = { ...store, ...Object.fromEntries(own) };
  // A local run's folder stands in for the repository's server, whichever of its buckets is meant.
  if (!store.bucket && !s3.endpoint) delete s3.bucket;
  // With no bucket it would go to a local run's folder, which is not what an endpoint asks for.
  if (s3.endpoint && !s3.bucket) throw new TemplateError("s3 has an endpoint but no bucket");
  return { ...location, s3 };
}

/** Only its key, if the repository gives the rest. That keeps a run small, and lets the repository move. */
export function recordedLocation<Location extends ArtifactLocation>(
  location: Location,
  repository: ArtifactRepository | undefined,
): Location {
  if (!location.s3 || !repository?.s3) return location;
  const { key, ...own } = location.s3;
  const { key: _key, keyFormat: _keyFormat, keyPrefix: _keyPrefix, ...store } = repository.s3;
  return canonicalJson(own) === canonicalJson(store) ? { ...location, s3: { key } } : location;
}

/** Adds to the path of a URL, before its query. A tag may still stand in it, so it is not parsed. */
export function urlBelow(url: string, parts: readonly string[]): string {
  return url.replace(/\/?(?=[?#]|$)/, () => `/${parts.map(encodeURIComponent).join("/")}`);
}
