// A container's log once its pod is gone: from the archive, or else the lines that the run kept.
import { addAbortSignal, type Readable } from "node:stream";
import * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { SECRETS } from "../../../kube/resources.ts";
import type { TransferContext } from "../../../locations/context.ts";
import { withStore } from "../../../locations/stores/open.ts";
import type { S3Location } from "../../../locations/stores/s3-client.ts";
import { completeLocation } from "../../../model/children/repository.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import type { LogPiece, LogPlace, LogRequest } from "../../../model/run/logs.ts";
import type { StoredArtifact, StoredRun } from "../../../model/run/stored-run.ts";
import { keptTail } from "../../../model/run/stored-values.ts";
import { messageOf } from "../../../util/errors.ts";
import { tailOf } from "../../../util/tail.ts";

const HOW_TO_KEEP =
  "To keep logs, set archiveLogs: true on the workflow (it needs an artifact repository), " +
  "or keptLogs in the controller's configuration, which keeps the last lines of failed steps.";

const AWS_ENDPOINT = /^(https:\/\/)?s3([.-][a-z\d-]+)?\.amazonaws\.com$/;
const AWS_REGION = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

const secretSchema = z.object({ data: z.record(z.string(), z.string()).default({}) }).optional();

/** What could lead a request away from AWS. The SDK makes host names of the region, and of a bucket that is an ARN. */
function strangerIn({ endpoint, insecure, region, bucket = "" }: S3Location): string | undefined {
  if (endpoint && !AWS_ENDPOINT.test(endpoint)) return endpoint;
  if (insecure) return "an endpoint without TLS";
  if (region && !AWS_REGION.test(region)) return `the region "${region}"`;
  return /^[\w.-]*$/.test(bucket) ? undefined : `the bucket "${bucket}"`;
}

/** A run's author chooses the location, so it gets the Secrets of the run's namespace, and this machine's identity only at AWS. */
function openArchive(
  client: KubeClient,
  { metadata, status }: StoredRun,
  artifact: StoredArtifact,
  signal: AbortSignal,
): Promise<{ stream: Readable; close: () => void }> {
  const { s3 } = completeLocation({ s3: artifact.s3 }, status?.artifactRepositoryRef?.artifactRepository);
  if (!s3) throw new Error("only an s3 archive is read from here");
  const stranger = s3.useSDKCreds || s3.roleARN ? strangerIn(s3) : undefined;
  if (stranger !== undefined) throw new Error(`your own AWS identity is not sent to ${stranger}`);
  const context: TransferContext = {
    signal,
    async secret(name, key) {
      const value = secretSchema.parse(await client.get({ resource: SECRETS, namespace: metadata.namespace, name }))
        ?.data[key];
      return value === undefined ? undefined : Buffer.from(value, "base64");
    },
  };
  return new Promise((resolve, reject) => {
    withStore({ s3 }, context, async (store) => {
      const stream = await store.read("");
      if (stream === undefined) throw new Error(`${store.description} is no longer there`);
      await new Promise<void>((close) => resolve({ stream, close }));
    }).catch(reject);
  });
}

export async function* readKeptLog(
  client: KubeClient,
  run: StoredRun,
  { node, container = MAIN_CONTAINER }: LogPlace,
  { tailLines }: LogRequest,
  signal: AbortSignal,
): AsyncGenerator<LogPiece, void, void> {
  const archived = node.outputs?.artifacts?.find(({ name }) => name === `${container}-logs`);
  let why = archived ? "artifactGC has deleted its archived log." : HOW_TO_KEEP;
  if (archived && !archived.deleted) {
    const archive = await Promise.resolve()
      .then(() => openArchive(client, run, archived, signal))
      .catch((error: unknown) => {
        why = `Its archived log${archived.s3?.key ? `, ${archived.s3.key},` : ""} cannot be read: ${messageOf(error)}.`;
      });
    if (archive) {
      try {
        yield { origin: "archive" };
        return yield* tailOf(addAbortSignal(signal, archive.stream).setEncoding("utf8"), tailLines);
      } catch (error) {
        if (signal.aborted) return;
        throw error;
      } finally {
        archive.close();
      }
    }
  }
  const kept = container === MAIN_CONTAINER ? keptTail(node) : undefined;
  if (kept === undefined) return yield { missing: `Its pod is gone, or its container never ran. ${why}` };
  yield { origin: "kept lines" };
  yield* tailOf([kept], tailLines);
}
