import { Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  CreateBucketCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandOutput,
  HeadBucketCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  type PutObjectCommandInput,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import * as z from "zod";
import { WITHHELD } from "../conceal.ts";
import type { TransferContext } from "../context.ts";
import { isTransient, isTransientStatus, StoreError, TransientError } from "../errors.ts";
import { withRetries } from "../retries.ts";
import { secretBytes } from "../secrets.ts";
import { connect, type S3Location } from "./s3-client.ts";
import { compareMark, type Content, type Mark, prefixOf, type Store } from "./store.ts";

const MIN_PART_BYTES = 5 * 1024 * 1024;
/** S3 takes 10,000. The rest is room for an archive that is larger than its files. */
const PLANNED_PARTS = 9000;
/** Each is held in memory until it has arrived. */
const PARTS_IN_FLIGHT = 2;
const CUSTOMER_KEY_BYTES = 32;
/** Sent as `x-amz-meta-wakeless`. */
const OWNER_METADATA = "wakeless";
/** What an upload that is stopped gets for discarding its parts. */
const DISCARD_TIMEOUT_MS = 5000;
/** Each is tried again by itself, so that a large upload goes on from where an outage found it. */
const RESUMED_COMMANDS = new Set(["UploadPartCommand", "CompleteMultipartUploadCommand"]);
/** Whatever their status. A store that has restarted may have forgotten an upload. */
const TRANSIENT_CODES = new Set([
  "InternalError",
  "NoSuchUpload",
  "OperationAborted",
  "RequestTimeout",
  "SlowDown",
  "Throttling",
]);

/** What the SDK adds to an error for which there was an answer, also one from a proxy that it could not parse. */
const answeredSchema = z.object({
  $metadata: z.object({ clockSkewCorrected: z.boolean().optional() }).optional(),
  $response: z.object({ statusCode: z.number(), headers: z.object({ "retry-after": z.string().optional() }) }),
});

interface Encryption {
  /** Needed to read the object, too. */
  readonly customer?: Pick<PutObjectCommandInput, "SSECustomerAlgorithm" | "SSECustomerKey">;
  readonly managed?: Pick<PutObjectCommandInput, "ServerSideEncryption" | "SSEKMSKeyId" | "SSEKMSEncryptionContext">;
}

async function encryptionOf({ encryptionOptions: options }: S3Location, context: TransferContext): Promise<Encryption> {
  if (!options?.enableEncryption) return {};
  const key = await secretBytes(options.serverSideCustomerKeySecret, context);
  if (key) {
    if (options.kmsKeyId) throw new Error("kmsKeyId and serverSideCustomerKeySecret cannot be used together");
    const encoded = key.length === CUSTOMER_KEY_BYTES ? key.toString("base64") : key.toString().trim();
    if (Buffer.from(encoded, "base64").length !== CUSTOMER_KEY_BYTES) {
      throw new Error(`serverSideCustomerKeySecret must hold ${CUSTOMER_KEY_BYTES} bytes, as they are or in base64`);
    }
    return { customer: { SSECustomerAlgorithm: "AES256", SSECustomerKey: encoded } };
  }
  if (!options.kmsKeyId) return { managed: { ServerSideEncryption: "AES256" } };
  const SSEKMSEncryptionContext = options.kmsEncryptionContext
    ? Buffer.from(options.kmsEncryptionContext).toString("base64")
    : undefined;
  return { managed: { ServerSideEncryption: "aws:kms", SSEKMSKeyId: options.kmsKeyId, SSEKMSEncryptionContext } };
}

/** A store that keeps real folders, such as SeaweedFS, answers for one with an empty object. */
function isFolderMarker({ ContentLength, ContentType = "", ETag }: GetObjectCommandOutput): boolean {
  return ContentLength === 0 && (ETag === '""' || /^(application\/x|httpd\/unix)-directory/.test(ContentType));
}

/** The store no longer knows the upload, so it has to start anew. */
function isForgotten(error: unknown): boolean {
  return error instanceof Error && error.name === "NoSuchUpload";
}

export async function openS3(s3: S3Location, context: TransferContext): Promise<Store> {
  const encryption = await encryptionOf(s3, context);
  const client = await connect(s3, context);
  const description = `s3://${s3.bucket}/${s3.key ?? ""}`;
  const options = { abortSignal: context.signal };
  let hasBucket = s3.createBucketIfNotPresent === undefined;
  client.middlewareStack.add(
    (next, { commandName = "" }) =>
      (args) =>
        RESUMED_COMMANDS.has(commandName)
          ? withRetries({ s3 }, context, () =>
              next(args).catch((error: unknown) =>
                Promise.reject(isForgotten(error) ? error : translate(error, description)),
              ),
            )
          : next(args),
    { step: "initialize" },
  );

  async function createBucket(): Promise<void> {
    const Bucket = s3.bucket;
    // Asking first spares those who may use the bucket but may not create one.
    const found = await client.send(new HeadBucketCommand({ Bucket }), options).catch((error: unknown) => {
      const failure = translate(error, description);
      if (isTransient(failure)) throw failure;
    });
    if (!found) {
      const ObjectLockEnabledForBucket = s3.createBucketIfNotPresent?.objectLocking || undefined;
      await client
        .send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket }), options)
        .catch(tolerate("BucketAlreadyOwnedByYou", "BucketAlreadyExists"));
    }
    hasBucket = true;
  }

  function objectOf(name: string): { Bucket: string | undefined; Key: string } {
    const key = (s3.key ?? "").replace(/^\/+/, "");
    return { Bucket: s3.bucket, Key: name === "" ? key : prefixOf(key) + name };
  }

  /** Handles a failure: these codes give undefined, and any other is translated and thrown. */
  function tolerate(...codes: string[]): (error: unknown) => undefined {
    return (error) => {
      if (error instanceof Error && codes.includes(error.name)) return undefined;
      throw translate(error, description);
    };
  }

  return {
    description,
    async read(name: string): Promise<Readable | undefined> {
      const object = objectOf(name);
      if (object.Key === prefixOf(object.Key)) return undefined;
      const command = new GetObjectCommand({ ...object, ...encryption.customer });
      const answer = await client.send(command, options).catch(tolerate("NoSuchKey"));
      if (!(answer?.Body instanceof Readable)) return undefined;
      if (!isFolderMarker(answer)) return answer.Body;
      answer.Body.resume();
      return undefined;
    },

    async write(name: string, content: Content): Promise<void> {
      if (!hasBucket) await createBucket();
      const Metadata = context.owner === undefined ? undefined : { [OWNER_METADATA]: context.owner };
      const Body = content.open();
      // Ending the body, unlike the SDK's own abort, waits until the parts that were sent have been discarded.
      let timer: NodeJS.Timeout | undefined;
      const abort = (): void => {
        Body.destroy(new Error("the upload was stopped"));
        // A store that is silent must not hold the stop up.
        timer = setInterval(() => client.destroy(), DISCARD_TIMEOUT_MS);
      };
      options.abortSignal?.addEventListener("abort", abort);
      try {
        await new Upload({
          client,
          params: { ...objectOf(name), ...encryption.customer, ...encryption.managed, Metadata, Body },
          partSize: Math.max(MIN_PART_BYTES, Math.ceil(content.size / PLANNED_PARTS)),
          queueSize: PARTS_IN_FLIGHT,
        })
          .done()
          .catch(tolerate());
      } finally {
        options.abortSignal?.removeEventListener("abort", abort);
        clearInterval(timer);
        Body.destroy();
      }
    },

    async list(): Promise<string[]> {
      const { Bucket, Key } = objectOf("");
      const Prefix = prefixOf(Key);
      const names: string[] = [];
      try {
        for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix }, options)) {
          for (const { Key = "" } of page.Contents ?? []) if (Key !== Prefix) names.push(Key.slice(Prefix.length));
        }
      } catch (error) {
        throw translate(error, description);
      }
      return names;
    },

    async remove(name: string): Promise<void> {
      const command = new DeleteObjectCommand(objectOf(name));
      await client.send(command, options).catch(tolerate("NoSuchKey", "NoSuchBucket"));
    },

    async markOf(name: string, owner: string): Promise<Mark | undefined> {
      const command = new HeadObjectCommand({ ...objectOf(name), ...encryption.customer });
      try {
        const answer = await client.send(command, options).catch(tolerate("NotFound"));
        return compareMark(answer?.Metadata?.[OWNER_METADATA], owner);
      } catch (error) {
        // Credentials that may delete objects need not be allowed to read them.
        if (error instanceof StoreError && !isTransient(error)) return undefined;
        throw error;
      }
    },

    async discardUnfinished(beneath: boolean): Promise<void> {
      const { Bucket, Key: key } = objectOf("");
      // Credentials that may delete objects often may not do this.
      const unlessRefused = tolerate("AccessDenied", "NotImplemented", "NoSuchBucket", "NoSuchUpload");
      const listing = new ListMultipartUploadsCommand({ Bucket, Prefix: key });
      const answer = await client.send(listing, options).catch(unlessRefused);
      for (const { Key, UploadId } of answer?.Uploads ?? []) {
        if (Key !== key && !(beneath && Key?.startsWith(prefixOf(key)))) continue;
        const abort = new AbortMultipartUploadCommand({ Bucket, Key, UploadId });
        await client.send(abort, options).catch(unlessRefused);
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
  const isTemporary = isTransientStatus(status) || TRANSIENT_CODES.has(error.name);
  const Failure = isTemporary || answer.$metadata?.clockSkewCorrected ? TransientError : StoreError;
  const code = /^([A-Z][a-z]+){2,}$/.test(error.name) ? `${error.name}, ` : "";
  const [words] = error.message.split("\n  Deserialization error");
  return new Failure(`${description}: ${words} (${error.name}, status ${status})`, {
    unquoted: `${description}: ${code}status ${status} (the store's message is ${WITHHELD})`,
    // MinIO asks for a whole minute during the second that it takes to start.
    retryAfter: error.name === "XMinioServerNotInitialized" ? undefined : headers["retry-after"],
  });
}
