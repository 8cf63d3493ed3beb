// The Google Cloud Storage store against an emulator.
import { createVerify, generateKeyPairSync, randomBytes } from "node:crypto";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { type Emulator, GCS_BUCKET as bucket, startGcsEmulator } from "../../../tools/testcluster/emulators.ts";
import { certificateForSuite, portOf, proxy } from "../../locations/company.ts";
import { storeContract } from "../../locations/store-contract.ts";
import { bench, listening, secret, serve } from "../../locations/support.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { relay } from "./support.ts";

describe.skipIf(!onTestCluster)("Google Cloud Storage", () => {
  let emulator: Emulator;
  beforeAll(async () => void (emulator = await startGcsEmulator()));
  afterEach(() => void vi.unstubAllEnvs());
  afterAll(() => emulator?.stop());
  const at = (key: string, fields = {}) => ({ gcs: { bucket, key, ...fields }, archive: { none: {} } });

  describe("as an emulator", () => {
    beforeEach(() => void vi.stubEnv("STORAGE_EMULATOR_HOST", emulator.origin));
    storeContract(() => ({ location: { gcs: { bucket } } }));

    test("does not take a missing bucket for a missing optional artifact", async () => {
      await expect(bench().fetch({ ...at("k", { bucket: "absent" }), optional: true }, "a")).rejects.toThrow(
        "status 404",
      );
    });
  });

  describe("at Google's addresses, behind a proxy", () => {
    const certificate = certificateForSuite("DNS:*.googleapis.com");
    const account = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const private_key = account.privateKey.export({ type: "pkcs8", format: "pem" });
    const withKey = { serviceAccountKeySecret: secret("key") };
    const json = (value: object) => JSON.stringify(value);

    /** Gives a token for a grant that the account has signed. Resolves to the tokens that the store is sent. */
    async function google(tamper?: (headers: Record<string, unknown>) => void) {
      const tokens = new Set<string | undefined>();
      const server = createServer(
        certificate().identity,
        listening(async (request, response) => {
          const body = await buffer(request);
          response.setHeader("content-type", "application/json");
          if (request.url!.endsWith("/token")) {
            const [, signed, signature] = /^(.*)\.(.*)$/.exec(new URLSearchParams(String(body)).get("assertion")!)!;
            const isOurs = createVerify("sha256").update(signed!).verify(account.publicKey, signature!, "base64url");
            return response.writeHead(isOurs ? 200 : 400).end(json({ access_token: "granted", expires_in: 900 }));
          }
          tokens.add(request.headers.authorization);
          const writeHead = response.writeHead.bind(response);
          response.writeHead = (status, headers) => {
            if (headers.location) headers.location = headers.location.replace("http:", "https:");
            tamper?.(headers);
            return writeHead(status, headers);
          };
          return relay(emulator.origin, request, body, response);
        }),
      );
      await proxy(await portOf(server), ["HTTPS_PROXY"]);
      vi.stubEnv("SSL_CERT_FILE", certificate().authority).stubEnv("HOME", bench().at(""));
      const metadata = await serve(({ url }, response) =>
        response
          .setHeader("metadata-flavor", "Google")
          .end(url!.includes("/token") ? json({ access_token: "the pod's", expires_in: 900 }) : "googleapis.com"),
      );
      vi.stubEnv("GCE_METADATA_HOST", new URL(metadata).host).stubEnv("NO_PROXY", "127.0.0.1");
      return tokens;
    }

    const key = json({ type: "service_account", client_email: "tests@example.com", private_key });
    test.for([
      ["a service account's key", withKey, "Bearer granted"],
      ["its pod's identity", {}, "Bearer the pod's"],
    ] as const)("goes by %s", async ([, fields, token]) => {
      const { write, read, save, fetch } = bench({ key });
      const tokens = await google();
      const files = { small: "x", large: randomBytes(8 * 1024 * 1024).toString("hex") };
      write({ "source/small": files.small, "source/large": files.large });
      await save(at(token, fields), "source");
      await fetch(at(token, fields), "again");
      expect([read("again"), tokens]).toEqual([files, new Set([token])]);
    });

    test("refuses an object that does not match its MD5", async () => {
      const { write, save, fetch } = bench({ key });
      await google((headers) => (headers["x-goog-hash"] = `crc32c=AAAAAA==,md5=${randomBytes(16).toString("base64")}`));
      write({ file: "x" });
      await save(at("rotten", withKey), "file");
      await expect(fetch(at("rotten", withKey), "again")).rejects.toThrow("does not match the checksum");
    });

    test("takes no credential from a Secret that could run a program", async () => {
      const { fetch } = bench({ key: json({ type: "external_account", credential_source: { executable: {} } }) });
      await expect(fetch(at("k", withKey), "a")).rejects.toThrow("must hold a service account's JSON key");
    });
  });
});
