import { Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandOutput,
  HeadBucketCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import * as z from "zod";
import type { TransferContext } from "../context.ts";
import { errorFor, isTransient, TransientError } from "../errors.ts";
import { CRC_METADATA, crcChecksum, damaged, verified } from "./checksum.ts";
import { connect, type S3Location } from "./s3-client.ts";
import { type CustomerKey, encryptionOf } from "./s3-encryption.ts";
import { listedReader } from "./s3-listed.ts";
import { compareMark, isAt, keyAt, namesBeneath, OWNER_METADATA, prefixOf, type Store } from "./store.ts";
import { ForgottenUploadError, upload, type Uploader } from "./upload.ts";

/** Whatever their status. */
const TRANSIENT_CODES = new Set(["InternalError", "OperationAborted", "RequestTimeout", "SlowDown", "Throttling"]);
/** Stores differ in how they refuse a customer key that is not the object's. */
const WRONG_KEY_STATUSES: readonly unknown[] = [400, 403];

/** What the SDK adds to an error for which there was an answer, also one from a proxy that it could not parse. */
const answeredSchema = z.object({
  $metadata: z.object({ clockSkewCorrected: z.boolean().optional() }).optional(),
  $response: z.object({ statusCode: z.number(), headers: z.object({ "retry-after": z.string().optional() }) }),
});

/** A store that keeps real folders, such as SeaweedFS, answers for one with an empty object. */
function isFolderMarker({ ContentLength, ContentType = "", ETag }: GetObjectCommandOutput): boolean {
  return ContentLength === 0 && (ETag === '""' || /^(application\/x|httpd\/unix)-directory/.test(ContentType));
}

export async function openS3(s3: S3Location, context: TransferContext): Promise<Store> {
  const encryption = await encryptionOf(s3, context);
  const { client, agent } = await connect(s3, context);
  const readListed = encryption.keyFor ? undefined : listedReader(client, agent, context);
  const Bucket = s3.bucket;
  const description = `s3://${Bucket}/${s3.key ?? ""}`;
  const options = { abortSignal: context.signal };
  let hasBucket = s3.createBucketIfNotPresent === undefined;

  /** Handles a failure: these codes give undefined, and any other is translated and thrown. */
  function tolerate(...codes: string[]): (error: unknown) => undefined {
    return (error) => (error instanceof Error && codes.includes(error.name) ? undefined : fail(error));
  }

  function fail(error: unknown): never {
    throw translate(error, description);
  }

  async function createBucket(): Promise<void> {
    // Asking first spares those who may use the bucket but may not create one.
    const found = await client.send(new HeadBucketCommand({ Bucket }), options).catch((error: unknown) => {
      if (isTransient(translate(error, description))) fail(error);
    });
    if (!found) {
      const ObjectLockEnabledForBucket = s3.createBucketIfNotPresent?.objectLocking || undefined;
      await client
        .send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket }), options)
        .catch(tolerate("BucketAlreadyOwnedByYou", "BucketAlreadyExists"));
    }
    hasBucket = true;
  }

  async function withCustomerKey<T>(Key: string, ask: (key: CustomerKey | undefined) => Promise<T>): Promise<T> {
    return ask(await encryption.keyFor?.(Key)).catch((error: unknown) => {
      const status = answeredSchema.safeParse(error).data?.$response.statusCode;
      if (!encryption.literalKey || !WRONG_KEY_STATUSES.includes(status)) throw error;
      return ask(encryption.literalKey);
    });
  }

  async function uploaderFor(Key: string): Promise<Uploader<CompletedPart>> {
    const object = { Bucket, Key, ...(await encryption.keyFor?.(Key)) };
    const created = { ...object, ...encryption.managed };
    return {
      needsCrc: true,
      put: ({ bytes, md5 }, Metadata) =>
        client.send(new PutObjectCommand({ ...created, Metadata, Body: bytes, ContentMD5: md5 })).catch(fail),
      async begin(Metadata) {
        const { UploadId } = await client.send(new CreateMultipartUploadCommand({ ...created, Metadata })).catch(fail);
        const parted = { ...object, UploadId };
        return {
          async send({ bytes, md5, number: PartNumber }) {
            const command = new UploadPartCommand({ ...parted, PartNumber, Body: bytes, ContentMD5: md5 });
            return { PartNumber, ETag: (await client.send(command).catch(fail)).ETag };
          },
          complete: (Parts) =>
            client.send(new CompleteMultipartUploadCommand({ ...parted, MultipartUpload: { Parts } })).catch(fail),
          discard: () => client.send(new AbortMultipartUploadCommand({ Bucket, Key, UploadId })),
        };
      },
    };
  }

  return {
    description,
    async read(name) {
      const Key = keyAt(s3.key, name);
      if (Key === prefixOf(Key)) return undefined;
      const checked = (body: Readable, crc: string | undefined): Readable =>
        verified(body, crcChecksum(), crc, damaged(description, name));
      const listed = await readListed?.(Key);
      if (listed) return checked(listed, listed.headers[`x-amz-meta-${CRC_METADATA}`]?.toString());
      const answer = await withCustomerKey(Key, (key) =>
        client.send(new GetObjectCommand({ Bucket, Key, ...key }), options),
      ).catch(tolerate("NoSuchKey"));
      if (!(answer?.Body instanceof Readable)) return undefined;
      if (isFolderMarker(answer)) return void answer.Body.resume();
      return checked(answer.Body, answer.Metadata?.[CRC_METADATA]);
    },

    async write(name, content) {
      if (!hasBucket) await createBucket();
      await upload(content, await uploaderFor(keyAt(s3.key, name)), { s3 }, context);
    },

    async list() {
      const Prefix = prefixOf(keyAt(s3.key, ""));
      const keys: string[] = [];
      try {
        for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix }, options)) {
          for (const { Key = "" } of page.Contents ?? []) keys.push(Key);
        }
      } catch (error) {
        fail(error);
      }
      return namesBeneath(Prefix, keys);
    },

    async remove(name) {
      const command = new DeleteObjectCommand({ Bucket, Key: keyAt(s3.key, name) });
      await client.send(command, options).catch(tolerate("NoSuchKey", "NoSuchBucket"));
    },

    async markOf(name, owner) {
      const Key = keyAt(s3.key, name);
      const answer = await withCustomerKey(Key, (key) =>
        client.send(new HeadObjectCommand({ Bucket, Key, ...key }), options),
      ).catch(tolerate("NotFound"));
      return compareMark(answer?.Metadata?.[OWNER_METADATA], owner);
    },

    async discardUnfinished(beneath) {
      const Prefix = keyAt(s3.key, "");
      const answer = await client.send(new ListMultipartUploadsCommand({ Bucket, Prefix }), options).catch(fail);
      for (const { Key = "", UploadId } of answer.Uploads ?? []) {
        if (!isAt(Prefix, beneath, Key)) continue;
        const abort = new AbortMultipartUploadCommand({ Bucket, Key, UploadId });
        await client.send(abort, options).catch(tolerate("NoSuchUpload"));
      }
    },

    close: () => client.destroy(),
  };
}

function translate(error: unknown, description: string): unknown {
  if (!(error instanceof Error)) return error;
  if (error.name === "TimeoutError") return new TransientError(`${description}: ${error.message}`);
  const answer = answeredSchema.safeParse(error).data;
  if (answer === undefined || isTransient(error)) return error;
  const { statusCode: status, headers } = answer.$response;
  const failure = errorFor(description, {
    status,
    code: error.name,
    words: error.message.split("\n  Deserialization error")[0],
    // MinIO asks for a whole minute during the second that it takes to start.
    retryAfter: error.name === "XMinioServerNotInitialized" ? undefined : headers["retry-after"],
    isTemporary: TRANSIENT_CODES.has(error.name) || answer.$metadata?.clockSkewCorrected,
  });
  return error.name === "NoSuchUpload" ? new ForgottenUploadError(failure.message, failure) : failure;
}
