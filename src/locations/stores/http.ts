import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline as pipe, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import * as z from "zod";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { codeOf } from "../../util/errors.ts";
import { parseJsonAs } from "../../util/json.ts";
import { ByteReader } from "../archives/byte-reader.ts";
import type { TransferContext } from "../context.ts";
import { TransientError } from "../errors.ts";
import { byteStream, withScratch } from "../files.ts";
import { describeUrl, exchange, type Exchange, type Identity, parseUrl } from "../http-request.ts";
import { withRetries } from "../retries.ts";
import { secretBytes, secretText } from "../secrets.ts";
import type { Content, Store } from "./store.ts";

type HttpLocation = NonNullable<ArtifactLocation["http"]>;
type OAuth2 = NonNullable<NonNullable<HttpLocation["auth"]>["oauth2"]>;

const MAX_GRANT_BYTES = 1024 * 1024;

const tokenSchema = z.object({ access_token: z.string() });

export async function openHttp(http: HttpLocation, context: TransferContext): Promise<Store> {
  const url = parseUrl(http.url, "http.url");
  const description = describeUrl(url);
  const target = { url, identity: await identityOf(http, context), context };

  async function put(body: Exchange["body"]): Promise<void> {
    const response = await exchange({ ...target, method: "PUT", body });
    if (response === undefined) throw new Error(`PUT ${description} answered 404 Not Found`);
    response.destroy();
  }

  return {
    description,
    async read() {
      const response = await exchange({ ...target, method: "GET" });
      // Whoever names an encoding wants the bytes as they come.
      const isDecoded =
        response?.headers["content-encoding"] === "gzip" && !("accept-encoding" in target.identity.headers);
      return isDecoded ? pipe(response, createGunzip(), () => {}) : response;
    },
    async write(name, content) {
      if (name !== "") throw new Error("a folder cannot be sent to a URL unless it is archived");
      await withExactSize(content, context, put);
    },
    list: () => Promise.resolve([]),
    remove: () => Promise.reject(new Error("an http artifact cannot be deleted")),
  };
}

/** Many servers, and every presigned URL, want to know the length first. An archive is written to a file for that. */
export function withExactSize(
  content: Content,
  context: TransferContext,
  send: (content: Content) => Promise<void>,
): Promise<void> {
  if (content.isSizeExact) return send(content);
  return withScratch(context.scratch ?? tmpdir(), async (folder) => {
    const file = join(folder, "body");
    await pipeline(content.open(), createWriteStream(file), { signal: context.signal });
    await send({ open: () => createReadStream(file), size: (await stat(file)).size, isSizeExact: true });
  });
}

async function identityOf(http: HttpLocation, context: TransferContext): Promise<Identity> {
  const { headers = [], auth = {} } = http;
  const { oauth2 } = auth;
  const values = new Map<string, string | string[]>();
  for (const { name, value } of headers) {
    const earlier = values.get(name.toLowerCase());
    values.set(name.toLowerCase(), earlier === undefined ? value : [earlier, value].flat());
  }
  const username = await secretText(auth.basicAuth?.usernameSecret, context);
  const password = await secretText(auth.basicAuth?.passwordSecret, context);
  if (username !== undefined || password !== undefined) values.set("authorization", basic(username, password));
  const tls = {
    cert: await secretBytes(auth.clientCert?.clientCertSecret, context),
    key: await secretBytes(auth.clientCert?.clientKeySecret, context),
  };
  if (oauth2?.tokenURLSecret || oauth2?.clientIDSecret) {
    values.set(
      "authorization",
      `Bearer ${await withRetries({ http }, context, () => accessToken(oauth2, tls, context))}`,
    );
  }
  return { headers: Object.fromEntries(values), ...tls };
}

export function basic(username = "", password = ""): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

/** The client credentials grant. Servers differ on where they want the credentials, so both places are tried. */
async function accessToken(oauth2: OAuth2, tls: Omit<Identity, "headers">, context: TransferContext): Promise<string> {
  const url = parseUrl((await secretText(oauth2.tokenURLSecret, context)) ?? "", "the value of tokenURLSecret");
  const id = (await secretText(oauth2.clientIDSecret, context)) ?? "";
  const secret = (await secretText(oauth2.clientSecretSecret, context)) ?? "";

  async function ask(headers: Identity["headers"], fields: Record<string, string>): Promise<string> {
    const form = new URLSearchParams({ grant_type: "client_credentials", ...fields });
    if (oauth2.scopes?.length) form.set("scope", oauth2.scopes.join(" "));
    for (const { key, value = "" } of oauth2.endpointParams ?? []) form.append(key, value);
    const bytes = Buffer.from(form.toString());
    const response = await exchange({
      method: "POST",
      url,
      identity: {
        ...tls,
        headers: { ...headers, "content-type": "application/x-www-form-urlencoded", accept: "application/json" },
      },
      body: { open: () => byteStream([bytes]), size: bytes.length },
      isConfidential: true,
      context,
    });
    if (response === undefined) throw new Error(`POST ${describeUrl(url)} answered 404 Not Found`);
    return tokenIn(response).finally(() => response.destroy());
  }

  const authorization = basic(encodeURIComponent(id), encodeURIComponent(secret));
  try {
    return await ask({ authorization }, {}).catch((error: unknown) => {
      if (error instanceof TransientError && error.retryAfter !== undefined) throw error;
      return ask({}, { client_id: id, client_secret: secret });
    });
  } catch (error) {
    if (!(error instanceof Error) || context.signal?.aborted) throw error;
    // The URL is a Secret's value. The error stays the same, since its kind says whether to try again.
    error.message = `no OAuth2 token: ${codeOf(error) ?? error.message.replaceAll(describeUrl(url), "to the token URL")}`;
    throw error;
  }
}

async function tokenIn(response: Readable): Promise<string> {
  const grant = await new ByteReader(response).peek(MAX_GRANT_BYTES + 1);
  if (grant.length > MAX_GRANT_BYTES) throw new Error(`its answer is over ${MAX_GRANT_BYTES} bytes`);
  const token = parseJsonAs(tokenSchema, grant.toString())?.access_token;
  if (token === undefined) throw new Error("its answer holds no access_token");
  return token;
}
