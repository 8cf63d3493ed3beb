// The OSS store. It shares the S3 tests' server, which takes long to start.
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import type { ObjectStore } from "../../../tools/testcluster/object-store.ts";
import { storeContract } from "../../locations/store-contract.ts";
import { bench, serve } from "../../locations/support.ts";
import { OSS_KEYS, startOssStandIn } from "./support.ts";

export function ossTests(server: () => ObjectStore) {
  let store: Awaited<ReturnType<typeof startOssStandIn>>;
  beforeAll(async () => void (store = await startOssStandIn(server())));
  afterEach(() => void vi.unstubAllEnvs());
  afterAll(() => store?.stop());
  const at = (key: string, fields = {}) => ({ oss: { ...store.oss, key, ...fields } });

  storeContract(() => ({ location: { oss: store.oss }, secrets: OSS_KEYS }));

  test("does not take wrong keys for a missing optional artifact", async () => {
    const { fetch } = bench({ ...OSS_KEYS, secret: "wrong" });
    await expect(fetch({ ...at("k"), optional: true }, "a")).rejects.toThrow("status 403");
  });

  test("with useSDKCreds, signs with the keys that Alibaba's chain is lent", async () => {
    const { write, save } = bench(OSS_KEYS);
    const lent = { AccessKeyId: OSS_KEYS.id, AccessKeySecret: OSS_KEYS.secret, SecurityToken: "lent" };
    const lender = await serve((_, response) =>
      response.end(JSON.stringify({ ...lent, Code: "Success", Expiration: "2999-01-01T00:00:00Z" })),
    );
    vi.stubEnv("ALIBABA_CLOUD_ECS_METADATA_DISABLED", "true").stubEnv("ALIBABA_CLOUD_CREDENTIALS_URI", lender);
    write({ file: "x" });
    await save(at("identity", { useSDKCreds: true }), "file");
    await save(at("token", { securityToken: "given" }), "file");
    expect([...store.seen.tokens]).toEqual(expect.arrayContaining(["lent", "given"]));
  });

  test("adds a lifecycle rule for the key, and keeps the bucket's others", async () => {
    const { write, save } = bench(OSS_KEYS);
    write({ file: "x" });
    const tier = (days, name) => `<Transition><Days>${days}</Days><StorageClass>${name}</StorageClass></Transition>`;
    const theirs = `<Rule><ID>tiers</ID><Status>Enabled</Status>${tier(30, "IA")}${tier(90, "Archive")}</Rule>`;
    store.seen.lifecycle = `<LifecycleConfiguration>${theirs}</LifecycleConfiguration>`;
    await save(at("first", { lifecycleRule: { markDeletionAfterDays: 9 } }), "file");
    for (const days of [4, 5]) {
      await save(
        at("second", { lifecycleRule: { markInfrequentAccessAfterDays: 2, markDeletionAfterDays: days } }),
        "file",
      );
    }
    const said = [
      ...store.seen.lifecycle.matchAll(/<(?:Prefix|StorageClass|Expiration><Days|Transition><Days)>(\w+)/g),
    ];
    expect(said.map(([, value]) => value).join(" ")).toBe("30 IA 90 Archive first 9 second 2 IA 5");
  });
}
