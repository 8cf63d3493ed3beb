// How an `oss` location is reached, and as whom.
import type { Agent } from "node:http";
import { isIP } from "node:net";
import OSS from "ali-oss";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { agentForSdk } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { parseUrl } from "../http-request.ts";
import { secretText } from "../secrets.ts";

export type OssLocation = NonNullable<ArtifactLocation["oss"]>;

interface Keys {
  readonly accessKeyId: string;
  readonly accessKeySecret: string;
  readonly stsToken: string;
}

/** The SDK limits a whole request, however well it goes. The agent limits a silence. */
const REQUEST_TIMEOUT_MS = 24 * 3_600_000;
/** The provider keeps a role's keys until they are about to expire, so asking it costs nothing. */
const REFRESH_INTERVAL_MS = 60_000;

export async function connect(oss: OssLocation, context: TransferContext): Promise<{ client: OSS; agent: Agent }> {
  const url = parseUrl((oss.endpoint ?? "").replace(/^(?!\w+:\/\/)/, "https://"), "oss.endpoint");
  const keys = await keysOf(oss, context);
  const agent = await agentForSdk(url, context);
  // New buckets take only the fourth version of the signature, which needs the region.
  const region = /^(oss-(?!accelerate)[a-z\d-]+?)(-internal)?\.aliyuncs\.com$/.exec(url.hostname)?.[1];
  const settings = {
    ...(await keys()),
    ...(region && { region, authorizationV4: true }),
    refreshSTSToken: keys,
    refreshSTSTokenInterval: REFRESH_INTERVAL_MS,
    endpoint: url.origin,
    bucket: oss.bucket,
    sldEnable: isIP(url.hostname) !== 0,
    timeout: REQUEST_TIMEOUT_MS,
    agent,
    httpsAgent: agent,
  };
  return { client: new OSS(settings), agent };
}

async function keysOf(oss: OssLocation, context: TransferContext): Promise<() => Promise<Keys>> {
  if (oss.useSDKCreds) {
    const { DefaultCredentialsProvider } = await import("@alicloud/credentials");
    const provider = DefaultCredentialsProvider.builder().build();
    return async () => {
      const { accessKeyId, accessKeySecret, securityToken } = await provider.getCredentials();
      return { accessKeyId, accessKeySecret, stsToken: securityToken || "" };
    };
  }
  const accessKeyId = await secretText(oss.accessKeySecret, context);
  const accessKeySecret = await secretText(oss.secretKeySecret, context);
  if (!accessKeyId || !accessKeySecret) {
    throw new Error("an oss location needs accessKeySecret and secretKeySecret, or useSDKCreds");
  }
  return () => Promise.resolve({ accessKeyId, accessKeySecret, stsToken: oss.securityToken ?? "" });
}
