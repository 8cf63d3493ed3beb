import { expect, test } from "vitest";
import { readArtifact } from "../../src/locations/read.ts";
import { keyOf, withKey } from "../../src/model/children/address.ts";
import { completeLocation, recordedLocation } from "../../src/model/children/repository.ts";
import { secret } from "./support.ts";

const login = { usernameSecret: secret("user"), passwordSecret: secret("password") };

test.for([
  [{ gcs: { bucket: "b", keyFormat: "f" } }, { gcs: { bucket: "b", key: "a/k" } }, { gcs: { key: "a/k" } }],
  [
    { azure: { endpoint: "https://e", container: "c", blobNameFormat: "f" } },
    { azure: { endpoint: "https://e", container: "c", blob: "a/k" } },
    { azure: { blob: "a/k" } },
  ],
  [
    { artifactory: { repoURL: "https://e/repo", ...login } },
    { artifactory: { url: "https://e/a/k", ...login } },
    { artifactory: { url: "/a/k" } },
  ],
])("a key is one of the repository %j, whichever store it is written for", ([repository, complete, recorded]) => {
  for (const location of [{ s3: { key: "a/k" } }, { oss: { key: "a/k", bucket: "" } }, recorded]) {
    expect(completeLocation(location, repository)).toEqual(complete);
  }
  expect(recordedLocation(complete, repository)).toEqual(recorded);
});

test("a location that is complete borrows no credentials", () => {
  const own = { artifactory: { url: "https://other/a" } };
  expect(completeLocation(own, { artifactory: { repoURL: "https://e/repo", ...login } })).toEqual(own);
});

test("a key stays text in Artifactory's address", () => {
  const location = withKey({ artifactory: { url: "https://e/old?token=t" } }, "a b/ü?#%41");
  expect([location.artifactory.url, keyOf(location)]).toEqual(["https://e/a%20b/ü%3F%23%2541?token=t", "a b/ü?#%41"]);
});

test.for([
  { azure: { endpoint: "https://a.blob.core.windows.net.store.test", container: "c", blob: "k", useSDKCreds: true } },
  { oss: { endpoint: "http://oss-cn-hangzhou.aliyuncs.com", bucket: "b", key: "k", useSDKCreds: true } },
])("a reader's own identity is not sent to %j", async (location) => {
  await expect(readArtifact({}, { artifact: { name: "a", ...location } }, { secret: () => undefined })).rejects.toThrow(
    "is not sent to",
  );
});
