// The S3 store against a real server, which lives inside the test cluster's network.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { HeadObjectCommand, ListMultipartUploadsCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { type ObjectStore, startObjectStore } from "../../../tools/testcluster/object-store.ts";
import { certificateForSuite } from "../../locations/company.ts";
import { storeContract } from "../../locations/store-contract.ts";
import { bench, secret } from "../../locations/support.ts";
import { waitFor } from "../../support/cli.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { ossTests } from "./oss.ts";

describe.skipIf(!onTestCluster)("S3", () => {
  let store: ObjectStore;
  const certificate = certificateForSuite(`IP:${API_ADDRESS}`);
  beforeAll(async () => void (store = await startObjectStore(certificate().files)));
  afterAll(() => store?.stop());

  const overTls = () => ({
    location: { s3: { ...store.s3, endpoint: store.tlsEndpoint, insecure: false, caSecret: secret("ca") } },
    secrets: { ...store.secret.stringData, ca: readFileSync(certificate().authority, "utf8") },
  });
  storeContract(() => ({ location: { s3: store.s3 }, secrets: store.secret.stringData }));
  describe("over TLS", () => storeContract(overTls));
  describe("as Artifactory's WebDAV", () =>
    storeContract(() => ({ location: { artifactory: { url: `${store.webdavOrigin}/generic` } } }), {
      hasMarks: false,
    }));

  describe("as OSS", () => ossTests(() => store));

  test("refuses an object that is not what was stored", async () => {
    const { write, save, fetch, read } = bench(store.secret.stringData);
    write({ small: "x", large: randomBytes(6 * 1024 * 1024) });
    for (const Key of ["small", "large"]) {
      const object = { Bucket: store.s3.bucket, Key };
      await save({ s3: { ...store.s3, key: Key }, archive: { none: {} } }, Key);
      const { Metadata } = await store.client.send(new HeadObjectCommand(object));
      await store.client.send(new PutObjectCommand({ ...object, Metadata, Body: "rotten" }));
      await expect(fetch({ s3: { ...store.s3, key: Key } }, "target/again")).rejects.toThrow(
        "does not match the checksum",
      );
    }
    expect(read("target")).toEqual({});
  });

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

  const encryptionOptions = { enableEncryption: true, serverSideCustomerKeySecret: secret("own") };
  const sealedWith = (Key: string, SSECustomerKey: string) =>
    ({ Bucket: store.s3.bucket, Key, SSECustomerAlgorithm: "AES256", SSECustomerKey }) as const;

  test("reads an object whose encryption key is the Secret itself", async () => {
    const own = randomBytes(32).toString("base64");
    const { read, fetch } = bench({ ...store.secret.stringData, own });
    await store.client.send(new PutObjectCommand({ ...sealedWith("literal", own), Body: "x" }));
    await fetch({ s3: { ...store.s3, key: "literal", encryptionOptions } }, "again");
    expect(read("again")).toEqual({ "": "x" });
  });

  test("derives an object's encryption key from a password, as Argo does", async () => {
    const { write, read, save, fetch } = bench({ ...store.secret.stringData, own: "a password" });
    const s3 = { ...store.s3, key: "sealed" };
    write({ file: "x" });
    await save({ s3: { ...s3, encryptionOptions } }, "file");
    await expect(fetch({ s3 }, "again")).rejects.toThrow("status 400");
    // What Argon2's reference implementation makes of that password, with the salt "my-bucketsealed".
    await store.client.send(
      new HeadObjectCommand(sealedWith("sealed", "zigBah0GRPZAgakBmhyK6iFFhjV868a/pUNKHUYWkBs=")),
    );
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
