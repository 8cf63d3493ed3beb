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
  type S3Client,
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

export async function openS3(s3: S3Location, context: TransferContext): Promise<Store> {
  const encryption = await encryptionOf(s3, context);
  return new S3Store(s3, await connect(s3, context), encryption, context);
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

class S3Store implements Store {
  readonly description: string;
  readonly #s3: S3Location;
  readonly #client: S3Client;
  readonly #encryption: Encryption;
  readonly #options: { abortSignal: AbortSignal | undefined };
  readonly #owner: string | undefined;
  #hasBucket: boolean;

  constructor(s3: S3Location, client: S3Client, encryption: Encryption, context: TransferContext) {
    this.description = `s3://${s3.bucket}/${s3.key ?? ""}`;
    this.#s3 = s3;
    this.#client = client;
    this.#encryption = encryption;
    this.#options = { abortSignal: context.signal };
    this.#owner = context.owner;
    this.#hasBucket = s3.createBucketIfNotPresent === undefined;
    client.middlewareStack.add(
      (next, { commandName = "" }) =>
        (args) =>
          RESUMED_COMMANDS.has(commandName)
            ? withRetries({ s3 }, context, () =>
                next(args).catch((error: unknown) =>
                  Promise.reject(isForgotten(error) ? error : this.#translate(error)),
                ),
              )
            : next(args),
      { step: "initialize" },
    );
  }

  async read(name: string): Promise<Readable | undefined> {
    const object = this.#objectOf(name);
    if (object.Key === prefixOf(object.Key)) return undefined;
    const command = new GetObjectCommand({ ...object, ...this.#encryption.customer });
    const answer = await this.#client.send(command, this.#options).catch(this.#tolerate("NoSuchKey"));
    if (!(answer?.Body instanceof Readable)) return undefined;
    if (!isFolderMarker(answer)) return answer.Body;
    answer.Body.resume();
    return undefined;
  }

  async write(name: string, content: Content): Promise<void> {
    if (!this.#hasBucket) await this.#createBucket();
    const Metadata = this.#owner === undefined ? undefined : { [OWNER_METADATA]: this.#owner };
    const Body = content.open();
    // Ending the body, unlike the SDK's own abort, waits until the parts that were sent have been discarded.
    let timer: NodeJS.Timeout | undefined;
    const abort = (): void => {
      Body.destroy(new Error("the upload was stopped"));
      // A store that is silent must not hold the stop up.
      timer = setInterval(() => this.close(), DISCARD_TIMEOUT_MS);
    };
    this.#options.abortSignal?.addEventListener("abort", abort);
    try {
      await new Upload({
        client: this.#client,
        params: { ...this.#objectOf(name), ...this.#encryption.customer, ...this.#encryption.managed, Metadata, Body },
        partSize: Math.max(MIN_PART_BYTES, Math.ceil(content.size / PLANNED_PARTS)),
        queueSize: PARTS_IN_FLIGHT,
      })
        .done()
        .catch(this.#tolerate());
    } finally {
      this.#options.abortSignal?.removeEventListener("abort", abort);
      clearInterval(timer);
      Body.destroy();
    }
  }

  list(): Promise<string[]> {
    const { Bucket, Key } = this.#objectOf("");
    const Prefix = prefixOf(Key);
    const listAll = async (): Promise<string[]> => {
      const names: string[] = [];
      for await (const page of paginateListObjectsV2({ client: this.#client }, { Bucket, Prefix }, this.#options)) {
        for (const { Key = "" } of page.Contents ?? []) if (Key !== Prefix) names.push(Key.slice(Prefix.length));
      }
      return names;
    };
    return listAll().catch((error: unknown) => this.#tolerate()(error) ?? []);
  }

  async remove(name: string): Promise<void> {
    const command = new DeleteObjectCommand(this.#objectOf(name));
    await this.#client.send(command, this.#options).catch(this.#tolerate("NoSuchKey", "NoSuchBucket"));
  }

  async markOf(name: string, owner: string): Promise<Mark | undefined> {
    const command = new HeadObjectCommand({ ...this.#objectOf(name), ...this.#encryption.customer });
    try {
      const answer = await this.#client.send(command, this.#options).catch(this.#tolerate("NotFound"));
      return compareMark(answer?.Metadata?.[OWNER_METADATA], owner);
    } catch (error) {
      // Credentials that may delete objects need not be allowed to read them.
      if (error instanceof StoreError && !isTransient(error)) return undefined;
      throw error;
    }
  }

  async discardUnfinished(beneath: boolean): Promise<void> {
    const { Bucket, Key: key } = this.#objectOf("");
    // Credentials that may delete objects often may not do this.
    const unlessRefused = this.#tolerate("AccessDenied", "NotImplemented", "NoSuchBucket", "NoSuchUpload");
    const listing = new ListMultipartUploadsCommand({ Bucket, Prefix: key });
    const answer = await this.#client.send(listing, this.#options).catch(unlessRefused);
    for (const { Key, UploadId } of answer?.Uploads ?? []) {
      if (Key !== key && !(beneath && Key?.startsWith(prefixOf(key)))) continue;
      const abort = new AbortMultipartUploadCommand({ Bucket, Key, UploadId });
      await this.#client.send(abort, this.#options).catch(unlessRefused);
    }
  }

  close(): void {
    this.#client.destroy();
  }

  async #createBucket(): Promise<void> {
    const Bucket = this.#s3.bucket;
    // Asking first spares those who may use the bucket but may not create one.
    const found = await this.#client.send(new HeadBucketCommand({ Bucket }), this.#options).catch((error: unknown) => {
      const failure = this.#translate(error);
      if (isTransient(failure)) throw failure;
    });
    if (!found) {
      const ObjectLockEnabledForBucket = this.#s3.createBucketIfNotPresent?.objectLocking || undefined;
      await this.#client
        .send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket }), this.#options)
        .catch(this.#tolerate("BucketAlreadyOwnedByYou", "BucketAlreadyExists"));
    }
    this.#hasBucket = true;
  }

  #objectOf(name: string): { Bucket: string | undefined; Key: string } {
    const key = (this.#s3.key ?? "").replace(/^\/+/, "");
    return { Bucket: this.#s3.bucket, Key: name === "" ? key : prefixOf(key) + name };
  }

  /** Handles a failure: these codes give undefined, and any other is translated and thrown. */
  #tolerate(...codes: string[]): (error: unknown) => undefined {
    return (error) => {
      if (error instanceof Error && codes.includes(error.name)) return undefined;
      throw this.#translate(error);
    };
  }

  #translate(error: unknown): unknown {
    if (!(error instanceof Error)) return error;
    if (error.name === "TimeoutError") return new TransientError(`${this.description}: ${error.message}`);
    const answer = answeredSchema.safeParse(error).data;
    if (answer === undefined || isTransient(error)) return error;
    const { statusCode: status, headers } = answer.$response;
    const isTemporary = isTransientStatus(status) || TRANSIENT_CODES.has(error.name);
    const Failure = isTemporary || answer.$metadata?.clockSkewCorrected ? TransientError : StoreError;
    const code = /^([A-Z][a-z]+){2,}$/.test(error.name) ? `${error.name}, ` : "";
    const [words] = error.message.split("\n  Deserialization error");
    return new Failure(`${this.description}: ${words} (${error.name}, status ${status})`, {
      unquoted: `${this.description}: ${code}status ${status} (the store's message is ${WITHHELD})`,
      // MinIO asks for a whole minute during the second that it takes to start.
      retryAfter: error.name === "XMinioServerNotInitialized" ? undefined : headers["retry-after"],
    });
  }
}
