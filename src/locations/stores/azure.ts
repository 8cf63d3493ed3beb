// Azure Blob Storage.
import { randomUUID } from "node:crypto";
import { isIP } from "node:net";
import { Readable } from "node:stream";
import {
  AnonymousCredential,
  type BlockBlobClient,
  ContainerClient,
  newPipeline,
  RestError,
  StorageSharedKeyCredential,
} from "@azure/storage-blob";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { agentFor, agentForSdk } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { errorFor } from "../errors.ts";
import { describeUrl, parseUrl } from "../http-request.ts";
import { secretText } from "../secrets.ts";
import { damaged, md5Checksum, verified } from "./checksum.ts";
import { compareMark, isAt, keyAt, namesBeneath, OWNER_METADATA, prefixOf, type Store } from "./store.ts";
import { ForgottenUploadError, upload, type Uploader } from "./upload.ts";

type AzureLocation = NonNullable<ArtifactLocation["azure"]>;
type Credential = NonNullable<Parameters<typeof newPipeline>[0]>;

/** An account with Data Lake's hierarchy has an empty blob with this metadata for each folder. */
const FOLDER_METADATA = "hdi_isfolder";

export async function openAzure(azure: AzureLocation, context: TransferContext): Promise<Store> {
  const url = parseUrl(azure.endpoint ?? "", "azure.endpoint");
  const credential = await credentialFor(azure, url, context);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${encodeURIComponent(azure.container ?? "")}`;
  const description = `${describeUrl(url)}/${azure.blob ?? ""}`;
  const agent = await agentForSdk(url, context);
  // The SDK's own retries tell nobody why they wait.
  const pipeline = newPipeline(credential, { retryOptions: { maxTries: 1 } });
  pipeline.factories.push({
    create: (next) => ({ sendRequest: (request) => next.sendRequest(Object.assign(request, { agent })) }),
  });
  const container = new ContainerClient(url.href, pipeline);
  const options = { abortSignal: context.signal };
  const blobAt = (name: string): BlockBlobClient => container.getBlockBlobClient(keyAt(azure.blob, name));

  function fail(error: unknown): never {
    if (!(error instanceof RestError) || error.statusCode === undefined) throw error;
    const { statusCode: status, message, response } = error;
    const code = error.code ?? response?.headers.get("x-ms-error-code");
    const retryAfter = response?.headers.get("retry-after");
    const failure = errorFor(description, { status, code, words: message.split("\n")[0], retryAfter });
    throw code === "InvalidBlockList" ? new ForgottenUploadError(failure.message, failure) : failure;
  }

  /** A missing container shows when it is listed. */
  function unlessAbsent(error: unknown): undefined {
    return error instanceof RestError && error.statusCode === 404 ? undefined : fail(error);
  }

  /** Blocks can be deleted only with their blob. Beside one that is whole, Azure drops them after a week. */
  async function discardBlocks(blob: BlockBlobClient): Promise<void> {
    if (!(await blob.exists().catch(fail))) await blob.delete().catch(unlessAbsent);
  }

  function uploaderFor(blob: BlockBlobClient): Uploader<string> {
    const headersFor = (md5: string): { blobContentMD5: Buffer } => ({ blobContentMD5: Buffer.from(md5, "base64") });
    return {
      put: ({ bytes, md5 }, metadata) =>
        blob.upload(bytes, bytes.length, { metadata, blobHTTPHeaders: headersFor(md5) }).catch(fail),
      begin(metadata) {
        const whole = md5Checksum();
        return Promise.resolve({
          observe: ({ bytes }) => whole.update(bytes),
          async send({ bytes, md5 }) {
            // All blocks of a blob need names of one length, also those that another upload has left.
            const id = Buffer.from(randomUUID()).toString("base64");
            const transactionalContentMD5 = Buffer.from(md5, "base64");
            await blob.stageBlock(id, bytes, bytes.length, { transactionalContentMD5 }).catch(fail);
            return id;
          },
          complete: (ids) =>
            blob.commitBlockList(ids, { metadata, blobHTTPHeaders: headersFor(whole.text()) }).catch(fail),
          discard: () => discardBlocks(blob),
        });
      },
    };
  }

  async function keysWith(prefix: string, includeUncommitedBlobs: boolean): Promise<string[]> {
    const keys: string[] = [];
    try {
      const query = { ...options, prefix, includeMetadata: true, includeUncommitedBlobs };
      for await (const { name, metadata } of container.listBlobsFlat(query)) {
        keys.push(metadata?.[FOLDER_METADATA] === "true" ? prefixOf(name) : name);
      }
    } catch (error) {
      fail(error);
    }
    return keys;
  }

  return {
    description,
    async read(name) {
      if (/(^|\/)$/.test(keyAt(azure.blob, name))) return undefined;
      const answer = await blobAt(name)
        .download(0, undefined, { ...options, maxRetryRequests: 0 })
        .catch(unlessAbsent);
      const body = answer?.readableStreamBody;
      if (!(body instanceof Readable)) return undefined;
      if (answer?.metadata?.[FOLDER_METADATA] === "true") return void body.resume();
      const md5 = answer?.contentMD5 && Buffer.from(answer.contentMD5).toString("base64");
      return verified(body, md5Checksum(), md5, damaged(description, name));
    },

    write: (name, content) => upload(content, uploaderFor(blobAt(name)), { azure }, context),

    async list() {
      const prefix = prefixOf(keyAt(azure.blob, ""));
      return namesBeneath(prefix, await keysWith(prefix, false));
    },

    async remove(name) {
      await blobAt(name)
        .delete({ ...options, deleteSnapshots: "include" })
        .catch(unlessAbsent);
    },

    async markOf(name, owner) {
      const answer = await blobAt(name).getProperties(options).catch(unlessAbsent);
      return compareMark(answer?.metadata?.[OWNER_METADATA], owner);
    },

    async discardUnfinished(beneath) {
      const key = keyAt(azure.blob, "");
      for (const other of await keysWith(key, true)) {
        if (isAt(key, beneath, other) && !other.endsWith("/")) await discardBlocks(container.getBlockBlobClient(other));
      }
    },

    close: () => agent.destroy(),
  };
}

/** A SAS token is added to `url`. */
async function credentialFor(azure: AzureLocation, url: URL, context: TransferContext): Promise<Credential> {
  if (azure.useSDKCreds) return defaultCredential(context);
  const secret = (await secretText(azure.accountKeySecret, context))?.trim();
  if (!secret) throw new Error("an azure location needs accountKeySecret or useSDKCreds");
  if (new URLSearchParams(secret).has("sig")) {
    url.search = secret;
    return new AnonymousCredential();
  }
  // An emulator has no host for each account.
  const isEmulated = url.hostname === "localhost" || isIP(url.hostname) !== 0;
  const account = isEmulated ? url.pathname.split("/")[1] : url.hostname.split(".")[0];
  return new StorageSharedKeyCredential(account ?? "", secret);
}

/** Such as a pod's workload identity, a node's managed identity, or the login of the `az` command. */
async function defaultCredential(context: TransferContext): Promise<Credential> {
  const { DefaultAzureCredential } = await import("@azure/identity");
  return new DefaultAzureCredential({
    // The authority comes from the environment, and so needs nobody to vouch for it.
    disableInstanceDiscovery: true,
    additionalPolicies: [
      {
        position: "perRetry",
        policy: {
          name: "wakeless-network",
          async sendRequest(request, next) {
            if (request.url.startsWith("https:")) request.agent = await agentFor(new URL(request.url), context);
            return next(request);
          },
        },
      },
    ],
  });
}
