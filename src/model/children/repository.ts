// Between an artifact's location as a run records it, which may be only a key, and one that can be reached.
import { canonicalJson } from "../../util/json.ts";
import { TemplateError } from "../errors.ts";
import type { ArtifactRepository } from "../manifest/schema/artifacts.ts";
import { addressOf, isKeyOnly, type KeyedLocation, keyOf, keyOnly, withKey } from "./address.ts";

export const NO_REPOSITORY =
  "no artifact repository is configured: set artifactRepositoryRef, or the controller's artifactRepository";

export const DEFAULT_KEY_FORMAT = "{{workflow.name}}/{{pod.name}}";

/** A repository as a location. Its key is the format of the folder that a pod's files go to. */
export function locationOfRepository(repository: ArtifactRepository | undefined): KeyedLocation | undefined {
  const { artifactory, azure, gcs, oss, s3 } = repository ?? {};
  const keyed = (location: KeyedLocation, format: string | undefined, prefix?: string): KeyedLocation =>
    withKey(location, `${prefix ? `${prefix}/` : ""}${format || DEFAULT_KEY_FORMAT}`);
  if (artifactory) {
    const { repoURL: url = "", keyFormat, ...credentials } = artifactory;
    const location = { artifactory: { ...credentials, url } };
    return keyed(location, keyFormat, keyOf(location));
  }
  if (azure) {
    const { blobNameFormat, ...container } = azure;
    return keyed({ azure: container }, blobNameFormat);
  }
  const bucket = gcs ?? oss ?? s3;
  if (!bucket) return undefined;
  const { keyFormat, keyPrefix, ...fields } = { keyPrefix: undefined, ...bucket };
  return keyed({ [gcs ? "gcs" : oss ? "oss" : "s3"]: fields }, keyFormat, keyFormat ? undefined : keyPrefix);
}

/** Fills in from the repository whatever a key-only location leaves out. Any other comes back as it is. */
export function completeLocation<Location extends KeyedLocation>(
  location: Location,
  repository: ArtifactRepository | undefined,
): Location {
  return isKeyOnly(location) ? completeFrom(location, locationOfRepository(repository)) : location;
}

/** As in Argo, a key is a key of `base`, whichever store it was written for. */
export function completeFrom<Location extends KeyedLocation>(
  location: Location,
  base: KeyedLocation | undefined,
): Location {
  const own = addressOf(location);
  if (!own || !isKeyOnly(location)) return location;
  const given = base && addressOf(base);
  if (!base || !given) throw new TemplateError(NO_REPOSITORY);
  const { store } = given;
  // With no bucket it would go to a local run's folder, which is not what an endpoint asks for.
  if (own.endpoint && !(store === own.store && given.bucket)) {
    throw new TemplateError(`${own.store} has an endpoint but no ${own.store === "azure" ? "container" : "bucket"}`);
  }
  const isOwnField = ([field, value]: [string, unknown]): boolean =>
    // Clients that are written in Go spell an unset field as an empty string. A local run's folder stands in for the
    // repository's server, whichever of its buckets is meant.
    value !== undefined && value !== "" && field !== "url" && (field !== "bucket" || given.bucket !== "");
  const fields = { ...base[store], ...Object.fromEntries(Object.entries(location[store] ?? {}).filter(isOwnField)) };
  const rest = Object.entries(location).filter(([field]) => field !== own.store);
  return withKey({ ...(Object.fromEntries(rest) as Location), [store]: fields }, own.key || undefined);
}

/** Only its key, if the repository gives the rest. That keeps a run small, and lets the repository move. */
export function recordedLocation<Location extends KeyedLocation>(
  location: Location,
  repository: ArtifactRepository | undefined,
): Location {
  const address = addressOf(location);
  const base = locationOfRepository(repository);
  if (!address || !base?.[address.store]) return location;
  const storeOf = (keyed: KeyedLocation): string => canonicalJson(withKey(keyed, undefined)[address.store]);
  return storeOf(location) === storeOf(base) ? { ...location, ...keyOnly(address.store, address.key) } : location;
}

/** Adds to the path of a URL, before its query. A tag may still stand in it, so it is not parsed. */
export function urlBelow(url: string, parts: readonly string[]): string {
  return url.replace(/\/?(?=[?#]|$)/, () => `/${parts.map(encodeURIComponent).join("/")}`);
}
