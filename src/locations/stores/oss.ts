// Alibaba Cloud's Object Storage Service.
import type { Readable } from "node:stream";
import type OSS from "ali-oss";
import * as z from "zod";
import { hasCode, messageOf } from "../../util/errors.ts";
import type { TransferContext } from "../context.ts";
import { errorFor, isTransient, TRANSIENT_CODES } from "../errors.ts";
import { CRC_METADATA, crcChecksum, damaged, verified } from "./checksum.ts";
import { connect, type OssLocation } from "./oss-client.ts";
import { addLifecycleRule } from "./oss-lifecycle.ts";
import { compareMark, isAt, keyAt, namesBeneath, OWNER_METADATA, prefixOf, type Store } from "./store.ts";
import { ForgottenUploadError, type Metadata, upload, type Uploader } from "./upload.ts";

const PAGE_SIZE = 1000;

/** The SDK gives a status below zero if there was no answer. */
const answeredSchema = z.object({ status: z.number().positive(), code: z.string().optional() });
const headersSchema = z.record(z.string(), z.string().optional().catch(undefined));

export async function openOss(oss: OssLocation, context: TransferContext): Promise<Store> {
  const { bucket = "" } = oss;
  const description = `oss://${bucket}/${oss.key ?? ""}`;
  const { client, agent } = await connect(oss, context);
  let preparing: Promise<void> | undefined;

  function fail(error: unknown): never {
    throw translate(error, description);
  }

  function tolerate(...codes: string[]): (error: unknown) => undefined {
    return (error) => (hasCode(error, ...codes) ? undefined : fail(error));
  }

  async function prepareBucket(): Promise<void> {
    if (oss.createBucketIfNotPresent) {
      // Asking first spares those who may use the bucket but may not create one.
      await client.listV2({ "max-keys": 1 }).catch(async (error: unknown) => {
        if (hasCode(error, "NoSuchBucket")) await client.putBucket(bucket).catch(tolerate("BucketAlreadyExists"));
        else if (isTransient(translate(error, description))) fail(error);
      });
    }
    await addLifecycleRule(client, oss).catch(fail);
  }

  function uploaderFor(key: string): Uploader<{ number: number; etag: string }> {
    const headersFor = (metadata: Metadata): object =>
      Object.fromEntries(Object.entries(metadata).map(([name, value]) => [`x-oss-meta-${name}`, value]));
    return {
      needsCrc: true,
      put: ({ bytes, md5 }, metadata) =>
        client.put(key, bytes, { headers: { ...headersFor(metadata), "Content-MD5": md5 } }).catch(fail),
      async begin(metadata) {
        const { uploadId } = await client.initMultipartUpload(key, { headers: headersFor(metadata) }).catch(fail);
        return {
          async send({ bytes, md5, number }) {
            const options = { headers: { "Content-MD5": md5 } } as OSS.RequestOptions;
            const { etag } = await client
              .uploadPart(key, uploadId, number, bytes, 0, bytes.length, options)
              .catch(fail);
            return { number, etag };
          },
          complete: (parts) => client.completeMultipartUpload(key, uploadId, parts).catch(fail),
          discard: () => client.abortMultipartUpload(key, uploadId),
        };
      },
    };
  }

  return {
    description,
    async read(name) {
      const key = keyAt(oss.key, name);
      if (key === prefixOf(key)) return undefined;
      const answer = await client.getStream(key).catch(tolerate("NoSuchKey"));
      if (!answer) return undefined;
      const crc = metadataOf(answer.res, CRC_METADATA);
      return verified(answer.stream as Readable, crcChecksum(), crc, damaged(description, name));
    },

    async write(name, content) {
      await (preparing ??= prepareBucket()).catch((error: unknown) => {
        preparing = undefined;
        throw error;
      });
      await upload(content, uploaderFor(keyAt(oss.key, name)), { oss }, context);
    },

    async list() {
      const prefix = prefixOf(keyAt(oss.key, ""));
      const keys: string[] = [];
      let token: string | undefined;
      do {
        context.signal?.throwIfAborted();
        const page = await client.listV2({ prefix, "max-keys": PAGE_SIZE, "continuation-token": token }).catch(fail);
        for (const { name } of page.objects) keys.push(name);
        token = page.nextContinuationToken;
      } while (token);
      return namesBeneath(prefix, keys);
    },

    async remove(name) {
      await client.delete(keyAt(oss.key, name)).catch(tolerate("NoSuchKey", "NoSuchBucket"));
    },

    async markOf(name, owner) {
      const answer = await client.head(keyAt(oss.key, name)).catch(tolerate("NoSuchKey"));
      return compareMark(answer && metadataOf(answer.res, OWNER_METADATA), owner);
    },

    async discardUnfinished(beneath) {
      const prefix = keyAt(oss.key, "");
      const { uploads } = await client.listUploads({ prefix }).catch(fail);
      for (const { name, uploadId } of uploads) {
        if (isAt(prefix, beneath, name))
          await client.abortMultipartUpload(name, uploadId).catch(tolerate("NoSuchUpload"));
      }
    },

    close: () => agent.destroy(),
  };
}

function metadataOf({ headers }: { headers: object }, name: string): string | undefined {
  return headersSchema.parse(headers)[`x-oss-meta-${name}`];
}

function translate(error: unknown, description: string): unknown {
  const answer = answeredSchema.safeParse(error).data;
  const [words = ""] = messageOf(error).split(/\n|, [A-Z]+ https?:/);
  if (answer) {
    const failure = errorFor(description, { ...answer, words });
    return answer.code === "NoSuchUpload" ? new ForgottenUploadError(failure.message, failure) : failure;
  }
  // The SDK keeps only the message of a network's failure.
  const code = /socket hang up|aborted/.test(words)
    ? "ECONNRESET"
    : TRANSIENT_CODES.find((each) => words.includes(each));
  return Object.assign(new Error(`${description}: ${words}`), { code });
}
