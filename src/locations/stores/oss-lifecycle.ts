// An `oss` location's `lifecycleRule`. A bucket's rules can only be set all at once, and the SDK refuses some that the
// service takes, so the others go back as the text that they came in.
import { createHash } from "node:crypto";
import type OSS from "ali-oss";
import { XMLBuilder } from "fast-xml-parser";
import { ignoring } from "../../util/errors.ts";
import { TransientError } from "../errors.ts";
import type { OssLocation } from "./oss-client.ts";
import { keyAt } from "./store.ts";

/** The SDK's types leave this method out. */
type Client = OSS & { request(params: object): Promise<{ data: Buffer }> };

export async function addLifecycleRule(client: OSS, { bucket, key, lifecycleRule = {} }: OssLocation): Promise<void> {
  const { markInfrequentAccessAfterDays: coldAfter, markDeletionAfterDays: goneAfter } = lifecycleRule;
  if (!coldAfter && !goneAfter) return;
  const Rule = {
    // As Argo names it, so that either replaces the other's.
    ID: createHash("sha256")
      .update(key ?? "")
      .digest("hex"),
    Prefix: keyAt(key, ""),
    Status: "Enabled",
    ...(coldAfter && { Transition: { Days: coldAfter, StorageClass: "IA" } }),
    ...(goneAfter && { Expiration: { Days: goneAfter }, AbortMultipartUpload: { Days: goneAfter } }),
  };
  const ask = (method: string, body = {}): Promise<{ data: Buffer }> =>
    (client as Client).request({ method, bucket, subres: "lifecycle", successStatuses: [200], ...body });
  const read = async (): Promise<string[]> => {
    const answer = await ask("GET").catch(ignoring("NoSuchLifecycle"));
    return answer?.data.toString().match(/<Rule>.*?<\/Rule>/gs) ?? [];
  };
  const isOwn = (rule: string): boolean => rule.includes(`<ID>${Rule.ID}</ID>`);

  const rules = [...(await read()).filter((rule) => !isOwn(rule)), new XMLBuilder().build({ Rule })];
  await ask("PUT", { mime: "xml", content: `<LifecycleConfiguration>${rules.join("")}</LifecycleConfiguration>` });
  if (!(await read()).some(isOwn)) throw new TransientError("another client set the bucket's rules at the same time");
}
