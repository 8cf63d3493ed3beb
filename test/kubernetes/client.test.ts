import { expect, test } from "vitest";
import { PODS, WORKFLOWS } from "../../src/kube/resources.ts";
import { failure, listOf, REQUEST_TIMEOUT_MS, scriptedApi } from "./scripted-api.ts";

const pods = { resource: PODS, namespace: "ci" };
const pod = { ...pods, name: "a" };

test("a request that is never answered is aborted at its deadline", async () => {
  const { client, time, calls } = scriptedApi();
  const outcome = client.get(pod).catch((error) => error);
  await time.runFor(REQUEST_TIMEOUT_MS);
  expect(await outcome).toMatchObject({ status: undefined, message: "the API server did not answer within 5s" });
  expect(calls[0].signal.aborted).toBe(true);
});

test("waiting for a turn does not count against the deadline", async () => {
  const { client, time, calls } = scriptedApi([], { concurrency: 1 });
  const burst = Promise.all([1, 2, 3].map((n) => client.create(pods, { n })));
  for (let index = 0; index < 3; index++) {
    await time.runFor(REQUEST_TIMEOUT_MS - 1);
    expect(calls).toHaveLength(index + 1);
    calls[index].answer(calls[index].body);
  }
  expect(await burst).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
});

test("a burst of pods holds up neither a status write nor another run's pod", async () => {
  const { client, calls, settle } = scriptedApi([], { concurrency: 1 });
  for (let n = 0; n < 100; n++) void client.create({ ...pods, flow: "wide" }, { run: "wide" });
  void client.create({ ...pods, flow: "small" }, { run: "small" });
  void client.update({ resource: WORKFLOWS, namespace: "ci", name: "wide" }, { run: "status" });
  for (const index of [0, 2]) {
    calls[index].answer({});
    await settle();
  }
  expect(calls.map((call) => call.body.run)).toEqual(["wide", "status", "wide", "small"]);
});

test("abortAll sends nothing that was still waiting", async () => {
  const { client, calls } = scriptedApi([], { concurrency: 1 });
  const outcomes = Promise.allSettled([client.create(pods, {}), client.create(pods, {})]);
  client.abortAll();
  expect((await outcomes).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(calls).toHaveLength(1);
});

test("a throttled request is repeated after its Retry-After, which holds back its kind alone", async () => {
  const { client, time, calls, script } = scriptedApi([{ ...failure(429, "TooManyRequests"), retryAfter: "3" }, {}]);
  const first = client.create(pods, { n: 1 });
  await client.get({ resource: WORKFLOWS, namespace: "ci", name: "run" });
  await time.runFor(1000);
  const second = client.create(pods, { n: 2 });
  await time.runFor(1999);
  expect(calls).toHaveLength(2);
  script.push({ n: 1 }, { n: 2 });
  await time.runFor(1);
  expect([await first, await second]).toEqual([{ n: 1 }, { n: 2 }]);
});

test.each([
  [429, () => "60", 60_000],
  [429, (now) => new Date(now + 60_000).toUTCString(), 60_000],
  [429, () => "86400", 300_000],
  [503, () => "2", 2000],
])("a %i that cannot be waited out is an error, and the next request still waits", async (code, header, waitMs) => {
  const { client, time, calls, script } = scriptedApi();
  script.push({ ...failure(code, "Busy"), retryAfter: header(time.now()) });
  await expect(client.create(pods, {})).rejects.toMatchObject({ status: code });
  void client.create(pods, {});
  await time.runFor(waitMs - 1);
  expect(calls).toHaveLength(1);
  await time.runFor(1);
  expect(calls).toHaveLength(2);
});

test("a list follows its pages", async () => {
  const { client, calls } = scriptedApi([listOf([1, 2], { continue: "next/+" }), listOf([3], { continue: "" })]);
  expect(await client.list(pods, { labelSelector: "a=b,!c" }, (n) => n * 10)).toEqual([10, 20, 30]);
  expect(calls[1].query).toMatchObject({ continue: "next/+", labelSelector: "a=b,!c" });
});

test("only the API server's own NotFound means that an object is gone", async () => {
  const { client } = scriptedApi([failure(404, "NotFound"), { code: 404, from: "a load balancer" }]);
  expect(await client.get(pod)).toBeUndefined();
  await expect(client.get(pod)).rejects.toMatchObject({ status: 404, reason: undefined });
});

test("a name cannot address anything but one object", async () => {
  const { client, calls } = scriptedApi([{}]);
  const options = { propagationPolicy: "Background", uid: "u" };
  for (const name of ["", ".", ".."]) await expect(client.delete({ ...pods, name }, options)).rejects.toThrow("name");
  await client.delete({ ...pods, name: "a/../b?c" }, options);
  expect(calls.map((call) => call.path)).toEqual(["/api/v1/namespaces/ci/pods/a%2F..%2Fb%3Fc"]);
});

test("warnings are passed on, also with a refusal", async () => {
  const { client, calls, warnings } = scriptedApi();
  const outcome = client.create(pods, {});
  calls[0].answer(failure(403, "Forbidden", "no"), ["mind the gap"]);
  await expect(outcome).rejects.toMatchObject({ status: 403, reason: "Forbidden", message: "no" });
  expect(warnings).toEqual(["mind the gap"]);
});
