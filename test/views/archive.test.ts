// A run's author chooses where its archive is. The store is a stand-in, so that no request can leave the test.
import { Readable } from "node:stream";
import { expect, test, vi } from "vitest";
import { readKeptLog } from "../../src/backends/kubernetes/reader/kept-log.ts";
import { scriptedApi, workflowObject } from "../kubernetes/scripted-api.ts";

const opened = vi.hoisted(() => []);
vi.mock("../../src/locations/stores/open.ts", () => ({
  withStore: (location, _, use) => {
    opened.push(location);
    return use({ read: async () => Readable.from([Buffer.from("kept\n")]) });
  },
}));

/** The repository asks for the identity, and the artifact overrides parts of its location. */
async function read(identity, own) {
  opened.length = 0;
  const artifactRepository = { s3: { endpoint: "s3.amazonaws.com", bucket: "logs", ...identity } };
  const run = workflowObject({ artifactRepositoryRef: { artifactRepository } });
  const node = { outputs: { artifacts: [{ name: "main-logs", s3: { key: "main.log", ...own } }] } };
  const pieces = [];
  for await (const piece of readKeptLog(scriptedApi().client, run, { node }, {}, new AbortController().signal)) {
    pieces.push(piece);
  }
  return pieces;
}

test.each([
  { endpoint: "store.test" },
  { endpoint: "s3.amazonaws.com.store.test" },
  { endpoint: "store.test/s3.amazonaws.com" },
  { endpoint: "http://s3.amazonaws.com" },
  { insecure: true },
  { region: "store.test/" },
  { region: "s3" },
  { bucket: "arn:aws:s3-object-lambda:store.test:123456789012:accesspoint/logs" },
])("the user's AWS identity is not used with %j", async (own) => {
  for (const identity of [{ useSDKCreds: true }, { roleARN: "arn:aws:iam::123456789012:role/reader" }]) {
    expect(await read(identity, own)).toEqual([{ missing: expect.stringContaining("identity is not sent to") }]);
    expect(opened).toEqual([]);
  }
});

test.each([
  [{ useSDKCreds: true }, {}],
  [{ useSDKCreds: true }, { endpoint: "s3.us-gov-west-1.amazonaws.com", region: "us-gov-west-1" }],
  [{}, { endpoint: "store.test", insecure: true }],
])("an archive is read as %j from %j", async (identity, own) => {
  expect(await read(identity, own)).toEqual([{ origin: "archive" }, { text: "kept\n" }]);
});
