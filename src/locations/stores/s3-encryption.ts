// What an `s3` location's `encryptionOptions` add to its requests.
import type { PutObjectCommandInput } from "@aws-sdk/client-s3";
import { FairQueue } from "../../util/fair-queue.ts";
import type { TransferContext } from "../context.ts";
import { secretBytes } from "../secrets.ts";
import type { S3Location } from "./s3-client.ts";

const KEY_BYTES = 32;
/** As Argo's S3 client has them. */
const DERIVATION = { iterations: 1, memorySize: 64 * 1024, parallelism: 4, hashLength: KEY_BYTES };

export type CustomerKey = Pick<PutObjectCommandInput, "SSECustomerAlgorithm" | "SSECustomerKey">;

export interface Encryption {
  readonly managed?: Pick<PutObjectCommandInput, "ServerSideEncryption" | "SSEKMSKeyId" | "SSEKMSEncryptionContext">;
  /** The Secret is a password, from which each object gets a key of its own. It is needed to read the object, too. */
  keyFor?(objectKey: string): Promise<CustomerKey>;
  /** The Secret as it is, if it could be a key. Other clients write with that. */
  readonly literalKey?: CustomerKey | undefined;
}

/** Each derivation takes 64 MiB. */
const derivations = new FairQueue(1);

export async function encryptionOf(s3: S3Location, context: TransferContext): Promise<Encryption> {
  const { encryptionOptions: options, bucket } = s3;
  if (!options?.enableEncryption) return {};
  const password = await secretBytes(options.serverSideCustomerKeySecret, context);
  if (password) {
    if (options.kmsKeyId) throw new Error("kmsKeyId and serverSideCustomerKeySecret cannot be used together");
    const literal = [password, Buffer.from(password.toString(), "base64")].find(({ length }) => length === KEY_BYTES);
    return {
      literalKey: literal && customerKey(literal),
      keyFor: (objectKey) =>
        derivations.run("", async () => customerKey(await derive(password, `${bucket}${objectKey}`))),
    };
  }
  if (!options.kmsKeyId) return { managed: { ServerSideEncryption: "AES256" } };
  const SSEKMSEncryptionContext = options.kmsEncryptionContext
    ? Buffer.from(options.kmsEncryptionContext).toString("base64")
    : undefined;
  return { managed: { ServerSideEncryption: "aws:kms", SSEKMSKeyId: options.kmsKeyId, SSEKMSEncryptionContext } };
}

async function derive(password: Buffer, salt: string): Promise<Uint8Array> {
  const { argon2id } = await import("hash-wasm");
  return argon2id({ ...DERIVATION, password, salt, outputType: "binary" });
}

function customerKey(key: Uint8Array): CustomerKey {
  return { SSECustomerAlgorithm: "AES256", SSECustomerKey: Buffer.from(key).toString("base64") };
}
