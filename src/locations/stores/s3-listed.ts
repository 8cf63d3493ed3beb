// Reads the objects of a listed folder without the SDK, which spends longer on a request than a small object takes to
// arrive. The SDK's request for the list says where the bucket is, and for which region to sign.
import type { Agent, IncomingMessage } from "node:http";
import type { S3Client } from "@aws-sdk/client-s3";
import aws4 from "aws4";
import * as z from "zod";
import type { TransferContext } from "../context.ts";
import { send } from "../http-request.ts";

const listingSchema = z.object({
  protocol: z.string(),
  path: z.string(),
  headers: z.object({ host: z.string(), authorization: z.string().optional() }),
});
const SIGNED_REGION = /\/([^/]+)\/s3\/aws4_request/;

/** Once it fails to get an object it gets no more, so that the SDK explains each refusal and outage. */
export type ListedReader = (key: string) => Promise<IncomingMessage | undefined>;

export function listedReader(client: S3Client, agent: Agent, context: TransferContext): ListedReader {
  let listing: z.infer<typeof listingSchema> | undefined;
  client.middlewareStack.add(
    (next, { commandName }) =>
      (args) => {
        if (commandName === "ListObjectsV2Command") listing = listingSchema.parse(args.request);
        return next(args);
      },
    { step: "deserialize" },
  );

  async function get(key: string, bucket: NonNullable<typeof listing>): Promise<IncomingMessage> {
    const { host, authorization = "" } = bucket.headers;
    const escaped = key.split("/").map(encodeURIComponent).join("/");
    const request = { host, path: bucket.path.replace(/\/?$/, "/") + escaped, service: "s3", headers: {} };
    const region = SIGNED_REGION.exec(authorization)?.[1];
    const { path, headers } = region
      ? (aws4.sign({ ...request, region }, await client.config.credentials()) as typeof request)
      : request;
    const url = new URL(`${bucket.protocol}//${host}${path}`);
    // A URL resolves `.` and `..`, which would name another object.
    if (url.pathname !== path) throw new Error("the key does not fit into a URL");
    return send({ method: "GET", url, identity: { headers, agent }, context });
  }

  return async (key) => {
    const response = listing && (await get(key, listing).catch(() => undefined));
    if (response?.statusCode === 200) return response;
    response?.destroy();
    listing = undefined;
    return undefined;
  };
}
