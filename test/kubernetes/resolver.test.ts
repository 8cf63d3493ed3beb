import { describe, expect, test } from "vitest";
import { ClusterResolver } from "../../src/backends/kubernetes/adapters/cluster-resolver.ts";
import { watchLimits } from "../../src/backends/kubernetes/adapters/semaphore-limits.ts";
import { DEFAULT_BACKOFF } from "../../src/util/backoff.ts";
import { failure, listOf, metadataOf, scriptedApi } from "./scripted-api.ts";

const TEMPLATE = { kind: "WorkflowTemplate", namespace: "ci", name: "build" } as const;
const CACHE_LABELS = { "workflows.argoproj.io/configmap-type": "Cache" };
const NOT_FOUND = failure(404, "NotFound");

function setUp(...script: object[]) {
  const api = scriptedApi(script);
  const resolver = new ClusterResolver(api.client, "blue");
  const remember = (key: string, value = "{}") => resolver.remember({ namespace: "ci", cache: "results", key, value });
  return { ...api, resolver, remember };
}

const cacheOf = (data: object) => ({ metadata: metadataOf("results", { labels: CACHE_LABELS }), data });
const ownedBy = (id: string) => ({ metadata: { labels: { "workflows.argoproj.io/controller-instanceid": id } } });

describe("a template", () => {
  test("is read once for all who ask while an earlier read is under way, and that read does not answer them", async () => {
    const { resolver, calls, settle } = setUp();
    const reads = [resolver.read(TEMPLATE), resolver.read(TEMPLATE), resolver.read(TEMPLATE)];
    await settle();
    calls[0].answer(NOT_FOUND);
    await settle();
    calls[1].answer(ownedBy("blue"));
    expect(await Promise.all(reads)).toEqual([undefined, ownedBy("blue"), ownedBy("blue")]);
    expect(calls).toHaveLength(2);
  });

  test("is read if it is this instance's or nobody's", async () => {
    const { resolver } = setUp(ownedBy("blue"), { metadata: {} }, ownedBy("green"));
    expect([await resolver.read(TEMPLATE), await resolver.read(TEMPLATE)]).toEqual([ownedBy("blue"), { metadata: {} }]);
    await expect(resolver.read(TEMPLATE)).rejects.toMatchObject({
      kind: "denied",
      message: expect.stringContaining("green"),
    });
  });

  test("that is missing is told from a kind that is not served, and from an outage", async () => {
    const { resolver } = setUp(NOT_FOUND, { code: 404 }, failure(503, "ServiceUnavailable"));
    expect(await resolver.read(TEMPLATE)).toBeUndefined();
    await expect(resolver.read(TEMPLATE)).rejects.toMatchObject({
      kind: "denied",
      message: expect.stringContaining("does not serve"),
    });
    await expect(resolver.read(TEMPLATE)).rejects.toMatchObject({ kind: "transient" });
  });

  test("of the cluster, to which the controller has no right, says what to do", async () => {
    const { resolver } = setUp(failure(403, "Forbidden", "it is forbidden"));
    await expect(resolver.read({ kind: "ClusterWorkflowTemplate", name: "build" })).rejects.toMatchObject({
      kind: "denied",
      message: expect.stringMatching(/^it is forbidden\. .*Copy this one into a WorkflowTemplate, or bind/),
    });
  });

  test("with an impossible name is not asked for", async () => {
    const { resolver, calls } = setUp();
    expect([await resolver.read({ ...TEMPLATE, name: ".." }), calls]).toEqual([undefined, []]);
  });
});

describe("a cache", () => {
  test("is made on demand, in one write for the entries that come together", async () => {
    const { remember, calls } = setUp(NOT_FOUND, {});
    await Promise.all([remember("a"), remember("b")]);
    expect(calls).toMatchObject([
      { method: "GET" },
      { method: "POST", body: { metadata: { labels: CACHE_LABELS }, data: { a: "{}", b: "{}" } } },
    ]);
  });

  test("keeps what another writer put there meanwhile", async () => {
    const { remember, calls } = setUp(NOT_FOUND, failure(409, "AlreadyExists"), cacheOf({ theirs: "1" }), {});
    await remember("ours", "2");
    expect(calls.at(-1)).toMatchObject({ method: "PUT", body: cacheOf({ theirs: "1", ours: "2" }) });
  });

  test("drops its oldest entries to make room", async () => {
    const entry = (year: number) =>
      JSON.stringify({ creationTimestamp: `${year}-01-01T00:00:00Z`, pad: "x".repeat(400_000) });
    const { remember, calls } = setUp(cacheOf({ newer: entry(2029), older: entry(2028) }), {});
    await remember("added", entry(2020));
    expect(Object.keys(calls[1].body.data)).toEqual(["newer", "added"]);
  });

  test("refuses an entry that cannot fit, and never writes to a ConfigMap that is no cache", async () => {
    const { remember, calls } = setUp({ metadata: metadataOf("results"), data: { precious: "1" } });
    await expect(remember("huge", "x".repeat(1_000_000))).rejects.toMatchObject({ kind: "denied" });
    await expect(remember("small")).rejects.toMatchObject({
      kind: "denied",
      message: expect.stringContaining("lacks the label"),
    });
    expect(calls.map(({ method }) => method)).toEqual(["GET"]);
  });
});

describe("a semaphore's limit", () => {
  async function follow(...script: object[]) {
    const api = scriptedApi(script);
    const limits = [];
    const log = { info() {}, warn() {}, error() {} };
    const semaphore = { namespace: "ci", name: "limits", key: "slots" };
    const stop = watchLimits(api.client, api.clock, DEFAULT_BACKOFF, log)(semaphore, (limit) => limits.push(limit));
    await api.settle();
    return { ...api, limits, stop };
  }

  test("is followed by a watch of its one ConfigMap, until that is stopped", async () => {
    const map = (slots: string) => ({ metadata: metadataOf("limits"), data: { slots } });
    const { calls, limits, stop } = await follow(listOf([map("1")]));
    calls[1].emit("MODIFIED", map("4"));
    calls[1].emit("DELETED", map("4"));
    stop();
    expect(limits).toEqual([1, 4, { problem: expect.stringContaining("does not exist") }]);
    expect([calls[1].query.fieldSelector, calls[1].signal.aborted]).toEqual(["metadata.name=limits", true]);
  });

  test("that may not be read is a problem, and an outage is none", async () => {
    expect((await follow(failure(403, "Forbidden"))).limits).toEqual([
      { problem: expect.stringContaining("cannot be read") },
    ]);
    expect((await follow(failure(500, "InternalError"))).limits).toEqual([]);
  });
});
