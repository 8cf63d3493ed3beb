// The Azure store against Azurite.
import { randomBytes } from "node:crypto";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { ContainerSASPermissions } from "@azure/storage-blob";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { deleteArtifact } from "../../../src/locations/artifacts.ts";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { certificateForSuite, portOf } from "../../locations/company.ts";
import { storeContract } from "../../locations/store-contract.ts";
import { bench, listening, secret } from "../../locations/support.ts";
import { waitFor } from "../../support/cli.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { startAzure } from "./support.ts";

describe.skipIf(!onTestCluster)("Azure", () => {
  let store: Awaited<ReturnType<typeof startAzure>>;
  const certificate = certificateForSuite(`IP:${API_ADDRESS},IP:127.0.0.1`);
  beforeAll(async () => {
    vi.stubEnv("SSL_CERT_FILE", certificate().authority);
    store = await startAzure(certificate());
  });
  afterEach(() => void vi.unstubAllEnvs().stubEnv("SSL_CERT_FILE", certificate().authority));
  afterAll(() => store?.stop());
  const at = (blob: string, fields = {}) => ({ azure: { ...store.azure, blob, ...fields }, archive: { none: {} } });
  const withKey = () => bench({ key: store.accountKey });
  const blobsAt = async (prefix: string) => {
    const names: string[] = [];
    for await (const { name } of store.client.listBlobsFlat({ prefix, includeUncommitedBlobs: true })) names.push(name);
    return names;
  };

  storeContract(() => ({ location: { azure: store.azure }, secrets: { key: store.accountKey } }));

  test("does not take a wrong key, or a missing container, for a missing optional artifact", async () => {
    await expect(bench({ key: btoa("wrong") }).fetch({ ...at("k"), optional: true }, "a")).rejects.toThrow(
      /Authentication|Authorization/,
    );
    const elsewhere = { ...at("k", { container: "absent" }), optional: true };
    await expect(withKey().fetch(elsewhere, "a")).rejects.toThrow("ContainerNotFound");
  });

  test.for(["", "?"])("takes a SAS token that starts with '%s'", async (start) => {
    const terms = { permissions: ContainerSASPermissions.parse("rwl"), expiresOn: new Date(Date.now() + 3_600_000) };
    const token = new URL(await store.client.generateSasUrl(terms)).search.slice(1);
    const { write, read, save, fetch } = bench({ key: `${start}${token}\n` });
    write({ "source/a": "1" });
    await save(at("sas"), "source");
    await fetch(at("sas"), "again");
    expect(read("again")).toEqual({ a: "1" });
  });

  test("with useSDKCreds, trades the pod's token for one of Azure's", async () => {
    const { write, read, save, fetch, at: path } = bench();
    const now = Math.floor(Date.now() / 1000);
    const claims = {
      aud: "https://storage.azure.com",
      iss: "https://sts.windows.net/t/",
      iat: now,
      nbf: now,
      exp: now + 900,
    };
    const token = [{ alg: "none" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    const assertions = new Set<string | null>();
    const authority = createServer(
      certificate().identity,
      listening(async (request, response) => {
        const base = `https://${request.headers.host}/tenant`;
        const endpoints = {
          token_endpoint: `${base}/token`,
          authorization_endpoint: base,
          issuer: base,
          jwks_uri: base,
        };
        if (request.method === "POST") assertions.add(new URLSearchParams(await text(request)).get("client_assertion"));
        const answer =
          request.method === "POST" ? { access_token: `${token}.`, token_type: "Bearer", expires_in: 900 } : endpoints;
        response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
      }),
    );
    write({ file: "x", projected: "the pod's token" });
    vi.stubEnv("AZURE_AUTHORITY_HOST", `https://127.0.0.1:${await portOf(authority)}`);
    vi.stubEnv("AZURE_TENANT_ID", "tenant").stubEnv("AZURE_CLIENT_ID", "client");
    vi.stubEnv("AZURE_FEDERATED_TOKEN_FILE", path("projected"));
    // Should that fail, the chain must not go on to the node's metadata service.
    vi.stubEnv("AZURE_TOKEN_CREDENTIALS", "WorkloadIdentityCredential");
    const artifact = at("identity", { useSDKCreds: true, accountKeySecret: secret("absent") });
    await save(artifact, "file");
    await fetch(artifact, "again");
    expect([read("again"), assertions]).toEqual([{ "": "x" }, new Set(["the pod's token"])]);
  });

  test("takes the empty blobs of a Data Lake for folders", async () => {
    const { read, fetch } = withKey();
    for (const folder of ["lake", "lake/deep", "lake/hollow"]) {
      await store.client.uploadBlockBlob(folder, "", 0, { metadata: { hdi_isfolder: "true" } });
    }
    await store.client.uploadBlockBlob("lake/deep/a", "1", 1);
    await fetch(at("lake"), "again");
    expect(read("again")).toEqual({ "deep/a": "1", "hollow/": "" });
  });

  test("refuses a blob that does not match its MD5", async () => {
    const { blockBlobClient } = await store.client.uploadBlockBlob("rotten", "x", 1);
    await blockBlobClient.setHTTPHeaders({ blobContentMD5: randomBytes(16) });
    await expect(withKey().fetch(at("rotten"), "again")).rejects.toThrow("does not match the checksum");
  });

  test("keeps no block of an upload that is stopped", async () => {
    const { write, save, abort } = withKey();
    write({ large: randomBytes(100 * 1024 * 1024) });
    const outcome = save({ ...at("stopped"), archive: undefined }, "large").catch(String);
    await waitFor("the upload to begin", async () => (await blobsAt("stopped")).length > 0);
    abort();
    expect([await outcome, await blobsAt("stopped")]).toEqual(["Error: the upload was stopped", []]);
  });

  test("deleting takes the blocks that a killed upload has left", async () => {
    for (const name of ["killed/a", "killed2"])
      await store.client.getBlockBlobClient(name).stageBlock(btoa("1"), "x", 1);
    await deleteArtifact(at("killed"), withKey().context, { uid: "mine", hasUnmarked: false });
    expect(await blobsAt("killed")).toEqual(["killed2"]);
  });
});
