// How an `s3` location is reached, and as whom.
import type { Agent } from "node:http";
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import * as z from "zod";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { agentForSdk } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { STALL_TIMEOUT_MS } from "../errors.ts";
import { parseUrl } from "../http-request.ts";
import { secretText } from "../secrets.ts";

export type S3Location = NonNullable<ArtifactLocation["s3"]>;

const AWS_ENDPOINT = "s3.amazonaws.com";
/** It becomes part of a host name. */
const REGION_NAME = /^[a-z\d-]+$/i;
const DEFAULT_REGION = "us-east-1";
const CONNECTION_TIMEOUT_MS = 30_000;
/** By these a pod is given a role, as with EKS's service account roles and pod identities. */
const IDENTITY_VARIABLES = [
  "AWS_ACCESS_KEY_ID",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_CONTAINER_CREDENTIALS_FULL_URI",
  "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
];

/** How a store refuses a signature that was made for another region. */
const misplacedSchema = z.union([
  z.object({ Region: z.string() }).transform(({ Region }) => Region),
  z
    .object({ $response: z.object({ headers: z.object({ "x-amz-bucket-region": z.string() }) }) })
    .transform(({ $response }) => $response.headers["x-amz-bucket-region"]),
]);

export async function connect(s3: S3Location, context: TransferContext): Promise<{ client: S3Client; agent: Agent }> {
  // The SDK's notice about its own plans would end up among a run's output.
  process.env["AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED"] ??= "true";
  const endpoint = s3.endpoint || AWS_ENDPOINT;
  const region = { name: s3.region || /\bs3[.-]([a-z]{2}(?:-[a-z]+)+-\d)\./.exec(endpoint)?.[1] || DEFAULT_REGION };
  const url = /^https?:\/\//.test(endpoint) ? endpoint : `${s3.insecure ? "http" : "https"}://${endpoint}`;
  const server = parseUrl(url, "s3.endpoint");
  const authority = await secretText(s3.caSecret, context);
  const agent = await agentForSdk(server, context, authority);
  // STS is reached over TLS, also if the store is not.
  const agents =
    server.protocol === "https:"
      ? { httpsAgent: agent }
      : { httpAgent: agent, httpsAgent: await agentForSdk(new URL(`https://${server.host}`), context, authority) };
  const client = new S3Client({
    region: () => Promise.resolve(region.name),
    // Left to itself, the SDK goes to the region's own host.
    ...(endpoint === AWS_ENDPOINT ? { followRegionRedirects: true, tls: !s3.insecure } : { endpoint: url }),
    forcePathStyle: usesPathStyle(s3.addressingStyle, endpoint),
    // "auto", which the environment could ask for, would call the instance metadata service.
    defaultsMode: "standard",
    // The SDK's own retries cannot be stopped, and tell nobody why they wait.
    maxAttempts: 1,
    // Many compatible stores refuse the newer checksums.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    // Waiting for leave to send would cost each part a round trip.
    expectContinueHeader: false,
    requestHandler: {
      connectionTimeout: CONNECTION_TIMEOUT_MS,
      socketTimeout: STALL_TIMEOUT_MS,
      ...agents,
    },
    ...(await identityOf(s3, region.name, context)),
  });
  hashUploadsOnce(client);
  followRegion(client, region);
  return { client, agent };
}

/** An upload's MD5 is signed with its other headers, so hashing it a second time would prove nothing more. */
function hashUploadsOnce(client: S3Client): void {
  client.middlewareStack.add(
    (next) => (args) => {
      const { headers } = args.request as { headers: Record<string, string> };
      if ("content-md5" in headers) headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
      return next(args);
    },
    { step: "build" },
  );
}

/** A request that is refused for its region is signed again, as are all later ones, for the region that the store names. */
function followRegion(client: S3Client, region: { name: string }): void {
  client.middlewareStack.add(
    (next) => (args) => {
      const signedFor = region.name;
      return next(args).catch((error: unknown) => {
        const named = misplacedSchema.safeParse(error).data;
        if (named === undefined || named === signedFor || !REGION_NAME.test(named)) throw error;
        region.name = named;
        return next(args);
      });
    },
    { step: "initialize", priority: "low" },
  );
}

function usesPathStyle(style: string | undefined, endpoint: string): boolean {
  if (!style) return !endpoint.endsWith(".amazonaws.com");
  if (style === "path" || style === "virtual-hosted") return style === "path";
  throw new Error(`addressingStyle is "${style}", and must be "path" or "virtual-hosted"`);
}

/** A pod's identity is there for its steps. A person's is used only if the location asks for it. */
async function identityOf(
  s3: S3Location,
  region: string,
  context: TransferContext,
): Promise<Pick<S3ClientConfig, "credentials" | "signer">> {
  const accessKeyId = (await secretText(s3.accessKeySecret, context))?.trim();
  const secretAccessKey = (await secretText(s3.secretKeySecret, context))?.trim();
  const sessionToken = (await secretText(s3.sessionTokenSecret, context))?.trim();
  if (!accessKeyId !== !secretAccessKey) throw new Error("accessKeySecret and secretKeySecret must be given together");

  if (accessKeyId && secretAccessKey) return { credentials: { accessKeyId, secretAccessKey, sessionToken } };
  if (s3.roleARN) {
    const { fromTemporaryCredentials } = await import("@aws-sdk/credential-providers");
    const params = { RoleArn: s3.roleARN, RoleSessionName: "wakeless" };
    return { credentials: fromTemporaryCredentials({ params, clientConfig: { region } }) };
  }
  if (s3.useSDKCreds || (context.isInCluster && IDENTITY_VARIABLES.some((name) => process.env[name]))) return {};
  const isAws = /(^|\.)amazonaws\.com$/.test(s3.endpoint || AWS_ENDPOINT);
  if (context.isInCluster && isAws && process.env["AWS_EC2_METADATA_DISABLED"] !== "true") {
    const { fromInstanceMetadata } = await import("@aws-sdk/credential-providers");
    const credentials = fromInstanceMetadata();
    if (await credentials().catch(() => undefined)) return { credentials };
  }
  // Anonymous, as for a public bucket.
  return {
    credentials: { accessKeyId: "", secretAccessKey: "" },
    signer: { sign: (request) => Promise.resolve(request) },
  };
}
