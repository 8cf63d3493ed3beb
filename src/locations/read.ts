// Reads an artifact that a run has stored, on behalf of a person.
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { completeLocation } from "../model/children/repository.ts";
import type { StoredArtifact, StoredRun } from "../model/run/stored-run.ts";
import type { TransferContext } from "./context.ts";
import { withStore } from "./stores/open.ts";
import type { S3Location } from "./stores/s3-client.ts";

const AWS_ENDPOINT = /^(https:\/\/)?s3([.-][a-z\d-]+)?\.amazonaws\.com$/;
const AWS_REGION = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

/** What could lead a request away from AWS. The SDK makes host names of the region, and of a bucket that is an ARN. */
function strangerIn({ endpoint, insecure, region, bucket = "" }: S3Location): string | undefined {
  if (endpoint && !AWS_ENDPOINT.test(endpoint)) return endpoint;
  if (insecure) return "an endpoint without TLS";
  if (region && !AWS_REGION.test(region)) return `the region "${region}"`;
  return /^[\w.-]*$/.test(bucket) ? undefined : `the bucket "${bucket}"`;
}

/** A run's author chooses the location, so it gets the Secrets of `context`, and this machine's identity only at AWS. */
export async function readArtifact(
  { status }: StoredRun,
  artifact: StoredArtifact,
  context: TransferContext,
): Promise<Readable> {
  const { s3 } = completeLocation({ s3: artifact.s3 }, status?.artifactRepositoryRef?.artifactRepository);
  if (!s3) throw new Error("only an s3 archive is read from here");
  const stranger = s3.useSDKCreds || s3.roleARN ? strangerIn(s3) : undefined;
  if (stranger !== undefined) throw new Error(`your own AWS identity is not sent to ${stranger}`);
  return new Promise((resolve, reject) => {
    withStore({ s3 }, context, async (store) => {
      const stream = await store.read("");
      if (stream === undefined) throw new Error(`${store.description} is no longer there`);
      resolve(stream);
      // The store stays open until the reader has finished, or destroyed the stream.
      await finished(stream, { signal: context.signal }).finally(() => stream.destroy());
    }).catch(reject);
  });
}
