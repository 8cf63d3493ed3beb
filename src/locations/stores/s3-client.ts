// How an `s3` location is reached, and as whom.
import http from "node:http";
import https from "node:https";
import { rootCertificates } from "node:tls";
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { withTunnels } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { STALL_TIMEOUT_MS } from "../errors.ts";
import { secretText } from "../secrets.ts";

export type S3Location = NonNullable<ArtifactLocation["s3"]>;

const AWS_ENDPOINT = "s3.amazonaws.com";
const DEFAULT_REGION = "us-east-1";
const CONNECTION_TIMEOUT_MS = 30_000;
/** As the SDK's own agents have it. */
const POOL = { keepAlive: true, maxSockets: 50 };

export async function connect(s3: S3Location, context: TransferContext): Promise<S3Client> {
  // The SDK's notice about its own plans would end up among a run's output.
  process.env["AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED"] ??= "true";
  const endpoint = s3.endpoint || AWS_ENDPOINT;
  const region = s3.region || /\bs3[.-]([a-z]{2}(?:-[a-z]+)+-\d)\./.exec(endpoint)?.[1] || DEFAULT_REGION;
  const ca = await secretText(s3.caSecret, context);
  return new S3Client({
    region,
    // Left to itself, the SDK finds the bucket's own region.
    ...(endpoint === AWS_ENDPOINT
      ? { followRegionRedirects: true, tls: !s3.insecure }
      : { endpoint: /^https?:\/\//.test(endpoint) ? endpoint : `${s3.insecure ? "http" : "https"}://${endpoint}` }),
    forcePathStyle: usesPathStyle(s3.addressingStyle, endpoint),
    // "auto", which the environment could ask for, would call the instance metadata service.
    defaultsMode: "standard",
    // The SDK's own retries cannot be stopped, and tell nobody why they wait.
    maxAttempts: 1,
    // Many compatible stores refuse the newer checksums.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: {
      connectionTimeout: CONNECTION_TIMEOUT_MS,
      socketTimeout: STALL_TIMEOUT_MS,
      httpAgent: withTunnels(new http.Agent(POOL), context),
      httpsAgent: withTunnels(new https.Agent({ ...POOL, ...(ca && { ca: [...rootCertificates, ca] }) }), context),
    },
    ...(await identityOf(s3, region, context)),
  });
}

function usesPathStyle(style: string | undefined, endpoint: string): boolean {
  if (!style) return !endpoint.endsWith(".amazonaws.com");
  if (style === "path" || style === "virtual-hosted") return style === "path";
  throw new Error(`addressingStyle is "${style}", and must be "path" or "virtual-hosted"`);
}

/** The machine's own credentials are used only if the location asks for them. */
async function identityOf(
  s3: S3Location,
  region: string,
  context: TransferContext,
): Promise<Pick<S3ClientConfig, "credentials" | "signer">> {
  const accessKeyId = (await secretText(s3.accessKeySecret, context))?.trim();
  const secretAccessKey = (await secretText(s3.secretKeySecret, context))?.trim();
  const sessionToken = (await secretText(s3.sessionTokenSecret, context))?.trim();
  if (!accessKeyId !== !secretAccessKey) throw new Error("accessKeySecret and secretKeySecret must be given together");
  const keys = accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;

  if (s3.roleARN) {
    const { fromTemporaryCredentials } = await import("@aws-sdk/credential-providers");
    const params = { RoleArn: s3.roleARN, RoleSessionName: "wakeless" };
    return { credentials: fromTemporaryCredentials({ params, masterCredentials: keys, clientConfig: { region } }) };
  }
  if (keys) return { credentials: keys };
  if (s3.useSDKCreds) return {};
  // Anonymous, as for a public bucket.
  return {
    credentials: { accessKeyId: "", secretAccessKey: "" },
    signer: { sign: (request) => Promise.resolve(request) },
  };
}
