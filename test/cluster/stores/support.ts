import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, request as forward, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { ContainerClient, newPipeline, StorageSharedKeyCredential } from "@azure/storage-blob";
import { agentFor } from "../../../src/locations/agents.ts";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { AZURE_ACCOUNT, startAzurite } from "../../../tools/testcluster/emulators.ts";
import { type ObjectStore, OPEN_BUCKET, type TlsFiles } from "../../../tools/testcluster/object-store.ts";
import { listening, secret } from "../../locations/support.ts";

/** Azurite with a container in it. */
export async function startAzure(tls?: { files: TlsFiles }) {
  const azurite = await startAzurite(tls?.files);
  const endpoint = `${azurite.origin}/${AZURE_ACCOUNT}`;
  const agent = await agentFor(new URL(endpoint));
  const pipeline = newPipeline(new StorageSharedKeyCredential(AZURE_ACCOUNT, azurite.accountKey));
  pipeline.factories.push({
    create: (next) => ({ sendRequest: (request) => next.sendRequest(Object.assign(request, { agent })) }),
  });
  const client = new ContainerClient(`${endpoint}/artifacts`, pipeline);
  await client.create();
  return { ...azurite, client, azure: { endpoint, container: "artifacts", accountKeySecret: secret("key") } };
}

/** Hands a request on, and its answer back. `rename` sees the name of each header, both ways. */
export function relay(
  origin: string,
  { method, url, headers }: Pick<IncomingMessage, "method" | "url" | "headers">,
  body: Buffer,
  response: ServerResponse,
  rename = (name: string) => name,
) {
  const renamed = (all: object) =>
    Object.fromEntries(Object.entries(all).map(([name, value]) => [rename(name), value]));
  const { authorization: _, "transfer-encoding": __, ...kept } = headers;
  forward(`${origin}${url}`, { method, headers: { ...renamed(kept), "content-length": body.length } }, (answer) =>
    // Only SeaweedFS has objects for folders.
    answer.headers.etag === '""'
      ? response.writeHead(404).end(void answer.resume())
      : answer.pipe(response.writeHead(answer.statusCode!, renamed(answer.headers))),
  )
    .on("error", () => response.destroy())
    .end(body);
}

export const OSS_KEYS = { id: "oss-key-id", secret: "oss-key-secret" };
const SIGNED_PARAMETERS = ["continuation-token", "lifecycle", "partNumber", "uploadId", "uploads"];

/**
 * OSS has no emulator that can be installed, but its protocol is S3's with other headers. This checks its signature and
 * keeps its lifecycle rules, and leaves the rest to a real S3 server.
 */
export async function startOssStandIn({ s3 }: ObjectStore) {
  const seen = { lifecycle: "", tokens: new Set<unknown>() };
  const server = createServer(
    listening(async (request, response) => {
      const body = await buffer(request).catch(() => Buffer.alloc(0));
      const { method, headers } = request;
      const { pathname, searchParams } = new URL(request.url!, "http://oss");
      const refuse = (status: number, code: string) =>
        response.writeHead(status).end(`<Error><Code>${code}</Code><Message>Refused.</Message></Error>`);
      const query = SIGNED_PARAMETERS.filter((name) => searchParams.has(name))
        .map((name) => (searchParams.get(name) ? `${name}=${searchParams.get(name)}` : name))
        .join("&");
      const ownHeaders = Object.keys(headers).filter((name) => name.startsWith("x-oss-"));
      const signed = [
        method,
        headers["content-md5"],
        headers["content-type"],
        headers["x-oss-date"],
        ...ownHeaders.toSorted().map((name) => `${name}:${String(headers[name])}`),
        decodeURIComponent(pathname) + (query && `?${query}`),
      ];
      const signature = createHmac("sha1", OSS_KEYS.secret).update(signed.join("\n")).digest("base64");
      if (headers.authorization !== `OSS ${OSS_KEYS.id}:${signature}`) return refuse(403, "SignatureDoesNotMatch");
      const md5 = createHash("md5").update(body).digest("base64");
      if (body.length > 0 && headers["content-md5"] !== md5) return refuse(400, "InvalidDigest");
      seen.tokens.add(headers["x-oss-security-token"]);
      if (query === "lifecycle" && method === "PUT") seen.lifecycle = String(body);
      if (query === "lifecycle") return seen.lifecycle ? response.end(seen.lifecycle) : refuse(404, "NoSuchLifecycle");
      const swap = (name: string) =>
        name.replace(/^x-(oss|amz)-meta/, (_, own) => `x-${own === "oss" ? "amz" : "oss"}-meta`);
      return relay(`http://${s3.endpoint}`, request, body, response, swap);
    }),
  );
  await once(server.listen(0, API_ADDRESS), "listening");
  const endpoint = `http://${API_ADDRESS}:${(server.address() as AddressInfo).port}`;
  const keys = { accessKeySecret: secret("id"), secretKeySecret: secret("secret") };
  const oss = { endpoint, bucket: OPEN_BUCKET, createBucketIfNotPresent: true, ...keys };
  return { oss, seen, stop: () => server.close().closeAllConnections() };
}
