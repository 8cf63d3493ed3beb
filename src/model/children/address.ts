// The stores that keep objects under keys. Each has its own words for the same three things.
import type { ArtifactLocation } from "../manifest/schema/artifacts.ts";

/** In the order in which Argo picks one, if several are given. */
export const KEYED_STORES = ["artifactory", "azure", "gcs", "oss", "s3"] as const;

export type KeyedStore = (typeof KEYED_STORES)[number];
export type KeyedLocation = Pick<ArtifactLocation, KeyedStore>;

/** A part that is missing is empty. */
export interface Address {
  readonly store: KeyedStore;
  readonly endpoint: string;
  /** Artifactory has none: its repository is the first part of the key. */
  readonly bucket: string;
  readonly key: string;
}

export const GCS_ENDPOINT = "storage.googleapis.com";

/** A tag may still stand in a URL, so it is not parsed. */
const URL_PARTS = /^(?<origin>\w+:\/\/[^/?#]*)?\/?(?<path>[^?#]*)(?<rest>.*)$/s;

export function addressOf({ artifactory, azure, gcs, oss, s3 }: KeyedLocation): Address | undefined {
  const at = (store: KeyedStore, endpoint = "", bucket = "", key = ""): Address => ({ store, endpoint, bucket, key });
  if (artifactory) {
    const { origin, path = "" } = URL_PARTS.exec(artifactory.url)?.groups ?? {};
    return at("artifactory", origin?.replace(/\/\/.*@/, "//"), "", decodePath(path));
  }
  if (azure) return at("azure", azure.endpoint?.replace(/\?.*/s, ""), azure.container, azure.blob);
  if (gcs) return at("gcs", gcs.bucket && GCS_ENDPOINT, gcs.bucket, gcs.key);
  if (oss) return at("oss", oss.endpoint, oss.bucket, oss.key);
  return s3 && at("s3", s3.endpoint, s3.bucket, s3.key);
}

export function keyOf(location: KeyedLocation): string | undefined {
  return addressOf(location)?.key || undefined;
}

/** The field of its keyed store alone, if it has one. */
export function keyedPartOf(location: KeyedLocation): KeyedLocation | undefined {
  const store = addressOf(location)?.store;
  return store && { [store]: location[store] };
}

/** Another object of the same store. With no key, the store itself. */
export function withKey<Location extends KeyedLocation>(location: Location, key: string | undefined): Location {
  const store = addressOf(location)?.store;
  if (store === undefined) return location;
  if (location.artifactory) {
    const { origin = "", rest = "" } = URL_PARTS.exec(location.artifactory.url)?.groups ?? {};
    const path = (key ?? "").replace(/^\/+/, "").replaceAll(/[%?#\\\s]/g, encodeURIComponent);
    return { ...location, artifactory: { ...location.artifactory, url: `${origin}/${path}${rest}` } };
  }
  const field = store === "azure" ? "blob" : "key";
  const others = Object.entries(location[store] ?? {}).filter(([name]) => name !== field);
  return { ...location, [store]: Object.fromEntries(key === undefined ? others : [...others, [field, key]]) };
}

export function keyOnly(store: KeyedStore, key: string | undefined): KeyedLocation {
  return withKey({ [store]: store === "artifactory" ? { url: "" } : {} }, key);
}

/** One that names its endpoint and bucket stands alone, and never borrows the repository's credentials. */
export function isKeyOnly(location: KeyedLocation): boolean {
  const address = addressOf(location);
  return address !== undefined && !(address.endpoint && (address.bucket || address.store === "artifactory"));
}

/** For people, so without credentials. */
export function describeAddress({ store, endpoint, bucket, key }: Address): string {
  if (store === "artifactory") return endpoint ? `${endpoint}/${key}` : key;
  if (!bucket) return key;
  if (store === "azure") return `${endpoint.replace(/\/+$/, "")}/${bucket}/${key}`;
  return `${store === "gcs" ? "gs" : store}://${bucket}/${key}`;
}

function decodePath(path: string): string {
  return path.replaceAll(/(%[\da-f]{2})+/gi, (escapes) => new URLSearchParams(`text=${escapes}`).get("text") ?? "");
}
