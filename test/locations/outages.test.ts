// Stores that are away. A wait between two tries takes no time here, but moves the clock.
import type { ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { run } from "../../src/library/index.ts";
import { fetchArtifact, saveArtifact } from "../../src/locations/artifacts.ts";
import { OutageError } from "../../src/locations/errors.ts";
import { withRetries } from "../../src/locations/retries.ts";
import { temporaryFolder } from "../support/cli.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";
import { bench, secret, serve } from "./support.ts";

const MINUTE_MS = 60_000;
const time = vi.hoisted(() => ({ waitedMs: 0, isFrozen: false }));

vi.mock("node:timers/promises", async (original) => {
  const real = await original<typeof import("node:timers/promises")>();
  const setTimeout: typeof real.setTimeout = (delayMs = 0, value, options) => {
    if (time.isFrozen || delayMs < 250) return real.setTimeout(delayMs, value, options);
    time.waitedMs += delayMs;
    return real.setTimeout(0, value, options);
  };
  return { ...real, setTimeout };
});

beforeEach(() => {
  Object.assign(time, { waitedMs: 0, isFrozen: false });
  const { now } = Date;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + Math.round(time.waitedMs));
  onTestFinished(() => spy.mockRestore());
  vi.stubEnv("no_proxy", "127.0.0.1");
});

function patient(secrets: Record<string, string> = { key: btoa("account key") }) {
  const place = bench(secrets);
  const lines: string[] = [];
  const context = { ...place.context, retryBudget: { log: (line: string) => void lines.push(line) } };
  return { ...place, lines, context, fetch: (artifact: object) => fetchArtifact(artifact, place.at("in"), context) };
}

const s3At = (endpoint: string) => ({ s3: { endpoint, bucket: "bucket", key: "key" } });
const LOCATIONS = {
  s3: s3At,
  http: (url: string) => ({ http: { url } }),
  artifactory: (origin: string) => ({ artifactory: { url: `${origin}/generic/key` } }),
  azure: (origin: string) => ({
    azure: { endpoint: `${origin}/account`, container: "container", blob: "key", accountKeySecret: secret("key") },
  }),
  gcs: (origin: string) => {
    vi.stubEnv("STORAGE_EMULATOR_HOST", origin);
    return { gcs: { bucket: "bucket", key: "key" } };
  },
  git: (repo: string) => ({ git: { repo } }),
};
const empty = (response: ServerResponse) => response.writeHead(200, { etag: '"e"', "content-length": 0 }).end();
const TROUBLES = {
  "a proxy's 502": (response: ServerResponse) => response.writeHead(502).end("<html>no <b>upstream</html>"),
  "429": (response: ServerResponse) => response.writeHead(429).end(),
  "a reset": (response: ServerResponse) => response.socket?.resetAndDestroy(),
};

describe.for(Object.entries(LOCATIONS))("%s", ([, locationAt]) => {
  test.for(Object.entries(TROUBLES))("waits out %s for minutes, and says so", async ([, trouble]) => {
    const { fetch, lines } = patient();
    // An empty file is also the list of refs of an empty repository.
    const origin = await serve((_, response) => (time.waitedMs < 4 * MINUTE_MS ? trouble(response) : empty(response)));
    expect(await fetch(locationAt(origin))).toBe("fetched");
    expect(lines.at(-1)).toMatch(/.; trying again in \d+s$/);
  });

  test.for(["100", "date"])("asks no sooner than Retry-After allows (%s)", async (form) => {
    const asked: number[] = [];
    const origin = await serve((_, response) => {
      if (asked.push(time.waitedMs) > 1) return empty(response);
      const header = form === "date" ? new Date(Date.now() + 105_000).toUTCString() : form;
      return response.writeHead(503, { "Retry-After": header }).end();
    });
    await patient().fetch(locationAt(origin));
    expect(asked[1]).toBeGreaterThanOrEqual(100_000);
  });

  test("takes a refusal at once", async () => {
    const origin = await serve((_, response) => response.writeHead(403).end());
    await expect(patient().fetch(locationAt(origin))).rejects.toThrow("403");
    expect(time.waitedMs).toBe(0);
  });
});

const failing = (code: string) => () => Promise.reject(Object.assign(new Error(code), { code }));

test.for(["EAI_AGAIN", "ENETUNREACH", "ECONNREFUSED"])("%s is an outage, which a step waits for once", async (code) => {
  const { context } = patient();
  for (let file = 0; file < 3; file++)
    await expect(withRetries({}, context, failing(code))).rejects.toThrow(OutageError);
  expect(Math.floor(time.waitedMs / MINUTE_MS)).toBe(5);
});

test("a name that does not exist is soon given up, and is no outage", async () => {
  const error = await withRetries({}, patient().context, failing("ENOTFOUND")).catch((thrown) => thrown);
  expect([error.name, error.message, Math.floor(time.waitedMs / 30_000)]).toEqual(["Error", "ENOTFOUND", 1]);
});

test("a wait can be stopped, and its reason holds no Secret", async () => {
  time.isFrozen = true;
  const { fetch, lines, abort } = patient({ id: "my-key", key: "hunter2" });
  const endpoint = await serve((_, response) =>
    response
      .writeHead(503, { "retry-after": "200" })
      .end("<Error><Code>SlowDown</Code><Message>my-key</Message></Error>"),
  );
  const s3 = { ...s3At(endpoint).s3, accessKeySecret: secret("id"), secretKeySecret: secret("key") };
  const outcome = fetch({ s3 }).catch(String);
  await vi.waitFor(() => expect(lines[0]).toContain("<secret credentials/id> (SlowDown, status 503)"), 10_000);
  abort();
  expect(await outcome).toContain("aborted");
});

test("an upload to a store that says nothing can be stopped", async () => {
  const { write, save, abort } = bench();
  write({ file: "x" });
  await expect(save(s3At(await serve(abort)), "file")).rejects.toThrow();
});

test("a MinIO that is starting is not left alone for the minute that it asks for", async () => {
  const endpoint = await serve((_, response) => {
    if (time.waitedMs > 0) return response.end();
    return response
      .writeHead(503, { "retry-after": "60" })
      .end("<Error><Code>XMinioServerNotInitialized</Code></Error>");
  });
  await patient().fetch(s3At(endpoint));
  expect(time.waitedMs).toBeLessThan(1000);
});

test("a large upload goes on from the part that met the outage", async () => {
  const { write, at, context } = patient();
  const stored: string[] = [];
  const endpoint = await serve(async (request, response) => {
    await buffer(request);
    const query = new URL(request.url!, "http://store").searchParams;
    const step = query.get("partNumber") ?? (query.has("uploads") ? "start" : request.method!);
    if (step === "2" && time.waitedMs < 2000) return response.writeHead(500).end();
    stored.push(step);
    return response.setHeader("etag", '"e"').end(step === "start" ? "<R><UploadId>u</UploadId></R>" : "<R></R>");
  });
  write({ large: Buffer.alloc(6 * 1024 * 1024) });
  await saveArtifact({ ...s3At(endpoint), archive: { none: {} } }, at("large"), context);
  expect(stored.sort()).toEqual(["1", "2", "POST", "start"]);
});

describe("in a run, an outage that lasts", () => {
  async function attemptsOf(template: (location: object) => object, status = 503) {
    const location = s3At(
      await serve((request, response) => request.resume().on("end", () => response.writeHead(status).end())),
    );
    const manifest = workflow([{ ...template(location), disruptionLimit: 1 }]);
    const ended = await run(manifest, { runtime: "host", home: temporaryFolder() });
    return nodesOf(ended.workflow).flatMap(({ type, message }) =>
      type === "Pod" ? /\[fault.*/.exec(message)?.[0] : [],
    );
  }
  const retried = { retryStrategy: { limit: 5 } };
  const file = (location: object) => ({ artifacts: [{ name: "file", path: "file", ...location }] });
  const fetching = (location: object) => shell("main", "true", { inputs: file(location) });

  test("replaces a step whose inputs it kept away, on the disruption budget", async () => {
    expect(await attemptsOf(fetching)).toEqual(Array(2).fill("[fault: System, reason: FetchFailed, never began]"));
  });

  test("repeats a step whose outputs it kept away, on the same budget", async () => {
    const saving = (location: object) => shell("main", "touch file", { outputs: file(location), ...retried });
    expect(await attemptsOf(saving)).toEqual(Array(2).fill("[fault: System, reason: UploadFailed]"));
  });

  test("repeats a data template", async () => {
    const listing = (location: object) => ({
      name: "main",
      data: { source: { artifactPaths: { name: "all", ...location } }, transformation: [{ expression: "data" }] },
      ...retried,
    });
    expect(await attemptsOf(listing)).toEqual(Array(2).fill("[fault: System, reason: FetchFailed]"));
  });

  test("is told from a refusal", async () => {
    expect(await attemptsOf(fetching, 403)).toEqual(["[fault: User, reason: FetchFailed]"]);
  });
});
