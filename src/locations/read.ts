// Reads an artifact that a run has stored, on behalf of a person.
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { type KeyedLocation, keyedPartOf } from "../model/children/address.ts";
import { completeLocation } from "../model/children/repository.ts";
import { type ArtifactPlace, type Guest, whyNotFor } from "../model/run/artifact-place.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { UnavailableError } from "../model/service-errors.ts";
import type { TransferContext } from "./context.ts";
import { withStore } from "./stores/open.ts";
import type { S3Location } from "./stores/s3-client.ts";
import { namesBeneath, prefixOf, standsInFor, type Store } from "./stores/store.ts";

export interface ReadingContext extends TransferContext {
  readonly guest?: Guest | undefined;
}

const AWS_ENDPOINT = /^(https:\/\/)?s3([.-][a-z\d-]+)?\.amazonaws\.com$/;
const AZURE_ENDPOINT = /^https:\/\/[a-z\d]+\.blob\.core\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)\/?$/;
const ALIBABA_ENDPOINT = /^(https:\/\/)?oss-[a-z\d-]+\.aliyuncs\.com\/?$/;
const AWS_REGION = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

/** The SDK makes host names of the region, and of a bucket that is an ARN. */
function strangerToAws({ endpoint, insecure, region, bucket = "" }: S3Location): string | undefined {
  if (endpoint && !AWS_ENDPOINT.test(endpoint)) return endpoint;
  if (insecure) return "an endpoint without TLS";
  if (region && !AWS_REGION.test(region)) return `the region "${region}"`;
  return /^[\w.-]*$/.test(bucket) ? undefined : `the bucket "${bucket}"`;
}

/** What could lead this machine's identity away from the cloud that gave it. A `gcs` location cannot name a server. */
function strangerIn({ s3, azure, oss }: KeyedLocation): string | undefined {
  if (azure?.useSDKCreds && !AZURE_ENDPOINT.test(azure.endpoint ?? "")) return azure.endpoint;
  if (oss?.useSDKCreds && !ALIBABA_ENDPOINT.test(oss.endpoint ?? "")) return oss.endpoint;
  return s3?.useSDKCreds || s3?.roleARN ? strangerToAws(s3) : undefined;
}

/**
 * A run's author chooses the location, so it gets the Secrets of `context`, and this machine's identity only at home. A
 * `guest` gets no identity at all.
 */
function withArtifactStore<T>(
  { status }: StoredRun,
  { node, artifact }: ArtifactPlace,
  { guest, ...context }: ReadingContext,
  use: (store: Store) => Promise<T>,
): Promise<T> {
  const keyed = keyedPartOf(artifact);
  if (!keyed) throw new Error("an http, git or raw artifact is not read from here");
  const location = completeLocation(keyed, status?.artifactRepositoryRef?.artifactRepository);
  const refusal = guest && whyNotFor(guest, node, location);
  if (refusal)
    throw new UnavailableError(`cannot read artifact "${artifact.name}": ${refusal}`, { reason: "Forbidden" });
  const stranger = strangerIn(location);
  if (stranger !== undefined) throw new Error(`your own cloud identity is not sent to ${stranger}`);
  // Without an optional key, Google's library would fall back on this machine's identity.
  const key = guest && location.gcs?.serviceAccountKeySecret;
  const strict = key ? { gcs: { ...location.gcs, serviceAccountKeySecret: { ...key, optional: false } } } : location;
  return withStore(strict, context, use);
}

export function readArtifact(run: StoredRun, place: ArtifactPlace, context: ReadingContext): Promise<Readable> {
  return new Promise((resolve, reject) => {
    withArtifactStore(run, place, context, async (store) => {
      const stream = await store.read(place.path ?? "");
      const what = place.path
        ? `${store.description} has no file ${place.path}`
        : `${store.description} is no longer there`;
      if (stream === undefined) throw new UnavailableError(what, { reason: "NotFound" });
      resolve(stream);
      // The store stays open until the reader has finished, or destroyed the stream.
      await finished(stream, { signal: context.signal }).finally(() => stream.destroy());
    }).catch(reject);
  });
}

export async function listArtifact(run: StoredRun, place: ArtifactPlace, context: ReadingContext): Promise<string[]> {
  const names = await withArtifactStore(run, place, context, (store) => store.list());
  const prefix = prefixOf(place.path ?? "");
  return namesBeneath(
    prefix,
    names.filter((name) => name.startsWith(prefix) && !standsInFor(name)),
  ).sort();
}
