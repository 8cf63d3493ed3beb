// The S3 store against a real server, which lives inside the test cluster's network.
import { randomBytes } from "node:crypto";
import { ListMultipartUploadsCommand } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type ObjectStore, startObjectStore } from "../../tools/testcluster/object-store.ts";
import { storeContract } from "../locations/store-contract.ts";
import { bench } from "../locations/support.ts";
import { waitFor } from "../support/cli.ts";
import { onTestCluster } from "../support/cluster/environment.ts";

describe.skipIf(!onTestCluster)("S3", () => {
  let store: ObjectStore;
  beforeAll(async () => void (store = await startObjectStore()));
  afterAll(() => store?.stop());

  storeContract(() => ({ s3: store.s3, secrets: store.secret.stringData }));

  test("does not take wrong credentials, or none, for a missing optional artifact", async () => {
    const { fetch } = bench({ ...store.secret.stringData, secretkey: "wrong" });
    const { endpoint, bucket, insecure } = store.s3;
    await expect(fetch({ s3: { ...store.s3, key: "k" }, optional: true }, "a")).rejects.toThrow(
      "SignatureDoesNotMatch",
    );
    await expect(fetch({ s3: { endpoint, bucket, insecure, key: "k" }, optional: true }, "a")).rejects.toThrow(
      "AccessDenied",
    );
  });

  test("creates a bucket if it is asked to", async () => {
    const { write, read, save, fetch } = bench(store.secret.stringData);
    const s3 = { ...store.s3, bucket: "fresh", key: "k" };
    write({ file: "x" });
    await expect(fetch({ s3 }, "again")).rejects.toThrow("NoSuchBucket");
    await save({ s3: { ...s3, createBucketIfNotPresent: {} } }, "file");
    await fetch({ s3 }, "again");
    expect(read("again")).toEqual({ "": "x" });
  });

  test("reads an object that has its own encryption key only with that key", async () => {
    const { write, read, save, fetch } = bench({ ...store.secret.stringData, own: randomBytes(32).toString("base64") });
    const s3 = { ...store.s3, key: "sealed" };
    const encryptionOptions = { enableEncryption: true, serverSideCustomerKeySecret: { name: "keys", key: "own" } };
    write({ file: "x" });
    await save({ s3: { ...s3, encryptionOptions } }, "file");
    await expect(fetch({ s3 }, "again")).rejects.toThrow("status 400");
    await fetch({ s3: { ...s3, encryptionOptions } }, "again");
    expect(read("again")).toEqual({ "": "x" });
  });

  test("keeps no part of an upload that is stopped", async () => {
    const { write, save, abort } = bench(store.secret.stringData);
    const unfinished = async () =>
      (await store.client.send(new ListMultipartUploadsCommand({ Bucket: store.s3.bucket }))).Uploads?.length ?? 0;
    write({ large: randomBytes(100 * 1024 * 1024) });
    const outcome = save({ s3: { ...store.s3, key: "stopped" } }, "large").catch(String);
    await waitFor("the upload to begin", async () => (await unfinished()) > 0);
    abort();
    expect(await outcome).toContain("the upload was stopped");
    expect([await unfinished(), await store.keys("stopped")]).toEqual([0, []]);
  });
});
