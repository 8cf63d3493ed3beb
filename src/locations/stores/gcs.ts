// Google Cloud Storage. Of Google's two clients, this is the one that can be stopped, and be given a way to the server.
import type { Agent } from "node:http";
import { auth, storage } from "@googleapis/storage";
import * as z from "zod";
import { GCS_ENDPOINT } from "../../model/children/address.ts";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { codeOf, messageOf } from "../../util/errors.ts";
import { parseJsonAs } from "../../util/json.ts";
import { agentForSdk } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { errorFor, TransientError } from "../errors.ts";
import { byteStream } from "../files.ts";
import { parseUrl } from "../http-request.ts";
import { secretText } from "../secrets.ts";
import { damaged, md5Checksum, verified } from "./checksum.ts";
import { compareMark, keyAt, namesBeneath, OWNER_METADATA, prefixOf, type Store } from "./store.ts";
import { ForgottenUploadError, upload, type Uploader } from "./upload.ts";

type GcsLocation = NonNullable<ArtifactLocation["gcs"]>;
type Identity = Awaited<ReturnType<InstanceType<typeof auth.GoogleAuth>["getClient"]>>;

const SCOPES = ["https://www.googleapis.com/auth/devstorage.read_write"];
/** How a part that is not the last is acknowledged. */
const RESUME_INCOMPLETE = 308;

/** Google's other kinds of credential can name a file to send, or a program to run. */
const keySchema = z.object({ type: z.literal("service_account"), client_email: z.string(), private_key: z.string() });
const answeredSchema = z.object({ response: z.object({ status: z.number(), headers: z.instanceof(Object) }) });
const refusalSchema = z.object({ error: z.object({ message: z.string() }) });

export async function openGcs(gcs: GcsLocation, context: TransferContext): Promise<Store> {
  const { bucket = "" } = gcs;
  const description = `gs://${bucket}/${gcs.key ?? ""}`;
  // Google's own clients read this variable too.
  const emulator = process.env["STORAGE_EMULATOR_HOST"]?.replace(/^(?!$|\w+:\/\/)/, "http://");
  const root = parseUrl(emulator || `https://${GCS_ENDPOINT}`, "STORAGE_EMULATOR_HOST");
  const agent = await agentForSdk(root, context);
  const identity = emulator ? emulatorIdentity() : await identityOf(gcs, agent, context);
  const { objects } = storage({ version: "v1", auth: identity as InstanceType<typeof auth.OAuth2> | undefined });
  const unstoppable = { rootUrl: root.href, agent, retry: false };
  const options = { ...unstoppable, signal: context.signal };

  function fail(error: unknown): never {
    throw translate(error, description);
  }

  function unlessAbsent(error: unknown): undefined {
    return statusOf(error) === 404 ? undefined : fail(error);
  }

  function uploaderFor(name: string): Uploader<void> {
    if (!identity)
      throw new Error(`${description}: there is no serviceAccountKeySecret, and Google finds no default credentials`);
    return {
      isSequential: true,
      put: ({ bytes, md5 }, metadata) =>
        objects
          .insert(
            { bucket, name, requestBody: { md5Hash: md5, metadata }, media: { body: byteStream([bytes]) } },
            unstoppable,
          )
          .catch(fail),
      // The client has no method for an upload in parts.
      async begin(metadata) {
        const start = new URL(`upload/storage/v1/b/${encodeURIComponent(bucket)}/o?uploadType=resumable`, root);
        const { headers } = await identity
          .request({ url: start, method: "POST", data: { name, metadata }, agent })
          .catch(fail);
        const session = { url: headers.get("location") ?? "", agent, redirect: "manual" } as const;
        const whole = md5Checksum();
        return {
          observe: ({ bytes }) => whole.update(bytes),
          async send({ bytes, offset, isLast }) {
            const end = offset + bytes.length;
            const range = { "content-range": `bytes ${offset}-${end - 1}/${isLast ? end : "*"}` };
            const answer = await identity
              .request({
                ...session,
                method: "PUT",
                body: bytes,
                headers: isLast ? { ...range, "x-goog-hash": `md5=${whole.text()}` } : range,
                validateStatus: (status) => status < 300 || status === RESUME_INCOMPLETE,
              })
              .catch((error: unknown) => {
                if (statusOf(error) !== 404 && statusOf(error) !== 410) fail(error);
                throw new ForgottenUploadError(`${description}: the store has forgotten the upload`);
              });
            // It skips what it already has, when the part is sent again.
            if (
              answer.status === RESUME_INCOMPLETE &&
              (isLast || answer.headers.get("range") !== `bytes=0-${end - 1}`)
            ) {
              throw new TransientError(`${description}: the store kept only some of a part`);
            }
          },
          complete: () => Promise.resolve(),
          discard: () => identity.request({ ...session, method: "DELETE" }),
        };
      },
    };
  }

  return {
    description,
    async read(name) {
      const object = keyAt(gcs.key, name);
      if (object === prefixOf(object)) return undefined;
      const answer = await objects
        .get({ bucket, object, alt: "media" }, { ...options, responseType: "stream" })
        .catch(unlessAbsent);
      if (!answer) return undefined;
      const headers = new Headers(answer.headers as Record<string, string>);
      // An object that is stored compressed arrives unpacked, and one that was composed has no MD5.
      const md5 = headers.has("content-encoding")
        ? undefined
        : /md5=([^,\s]+)/.exec(headers.get("x-goog-hash") ?? "")?.[1];
      return verified(answer.data, md5Checksum(), md5, damaged(description, name));
    },

    write: (name, content) => upload(content, uploaderFor(keyAt(gcs.key, name)), { gcs }, context),

    async list() {
      const prefix = prefixOf(keyAt(gcs.key, ""));
      const keys: string[] = [];
      let pageToken: string | undefined;
      do {
        const query = { bucket, prefix, pageToken, fields: "items(name),nextPageToken" };
        const { data } = await objects.list(query, options).catch(fail);
        for (const { name } of data.items ?? []) keys.push(name ?? "");
        pageToken = data.nextPageToken ?? undefined;
      } while (pageToken);
      return namesBeneath(prefix, keys);
    },

    async remove(name) {
      await objects.delete({ bucket, object: keyAt(gcs.key, name) }, options).catch(unlessAbsent);
    },

    async markOf(name, owner) {
      const answer = await objects.get({ bucket, object: keyAt(gcs.key, name) }, options).catch(unlessAbsent);
      return compareMark(answer?.data.metadata?.[OWNER_METADATA], owner);
    },

    close: () => agent.destroy(),
  };
}

/** Its key, else Google's default credentials, such as Workload Identity, and else none, as for a public bucket. */
async function identityOf(gcs: GcsLocation, agent: Agent, context: TransferContext): Promise<Identity | undefined> {
  const text = await secretText(gcs.serviceAccountKeySecret, context);
  const credentials = text === undefined ? undefined : parseJsonAs(keySchema, text);
  if (text !== undefined && !credentials)
    throw new Error("serviceAccountKeySecret must hold a service account's JSON key");
  const transporterOptions = { agent: ({ protocol }: URL) => (protocol === "https:" ? agent : undefined) as Agent };
  const google = new auth.GoogleAuth({ credentials, scopes: SCOPES, clientOptions: { transporterOptions } });
  return google.getClient().catch((error: unknown) => {
    if (!messageOf(error).startsWith("Could not load the default credentials")) throw error;
    return undefined;
  });
}

/** A real token would go there in the clear. */
function emulatorIdentity(): Identity {
  return new auth.OAuth2({ credentials: { access_token: "emulator" } });
}

function statusOf(error: unknown): number | undefined {
  return answeredSchema.safeParse(error).data?.response.status;
}

function translate(error: unknown, description: string): unknown {
  const { status, headers } = answeredSchema.safeParse(error).data?.response ?? {};
  // The address of an upload is all that it takes to write to it.
  const words = messageOf(error).replace(/^request to \S+ failed, reason: /, "");
  if (status === undefined) return Object.assign(new Error(`${description}: ${words}`), { code: codeOf(error) });
  const retryAfter = new Headers(headers as Headers).get("retry-after") ?? undefined;
  return errorFor(description, {
    status,
    words: parseJsonAs(refusalSchema, words)?.error.message ?? words,
    retryAfter,
  });
}
