import { expect, test } from "vitest";
import { Informer } from "../../src/kube/informer.ts";
import { PODS } from "../../src/kube/resources.ts";
import { failure, listOf, metadataOf, scriptedApi } from "./scripted-api.ts";

const object = (name, resourceVersion = "5") => ({ metadata: metadataOf(name, { resourceVersion }) });

async function watching(script = [listOf([object("a")])]) {
  const api = scriptedApi(script);
  const news = [];
  const errors = [];
  const watch = new Informer({
    ...api,
    backoff: { initialDelayMs: 1000, maxDelayMs: 4000 },
    collection: { resource: PODS },
    selectors: {},
    onChanged: ({ metadata }) => {
      if (metadata.name === "poison") throw new Error("cannot read it");
      news.push(`changed ${metadata.name}`);
    },
    onGone: ({ metadata }) => news.push(`gone ${metadata.name}`),
    onListed: (uids) => news.push(`listed ${[...uids].join()}`),
    onError: (error) => errors.push(error.message),
  });
  const started = watch.start();
  await api.settle();
  return { ...api, watch, started, news, errors, last: () => api.calls.at(-1) };
}

test("it watches from the list's version, and resumes from the last event or bookmark", async () => {
  const { news, last, time } = await watching();
  expect(last().query).toMatchObject({ watch: "true", resourceVersion: "100", allowWatchBookmarks: "true" });
  last().emit("ADDED", object("b", "101"));
  last().emit("DELETED", object("a", "102"));
  last().emit("BOOKMARK", { metadata: { resourceVersion: "150" } });
  last().reject(new Error("connection reset"));
  await time.runFor(1000);
  expect(last().query).toMatchObject({ watch: "true", resourceVersion: "150" });
  expect(news).toEqual(["changed a", "listed a-uid", "changed b", "gone a"]);
});

test.each([
  ["a 410 event", (call) => call.emit("ERROR", failure(410, "Expired"))],
  ["a 410 answer", (call) => call.answer(failure(410, "Expired"))],
  ["a version from the future", (call) => call.emit("ERROR", failure(504, "Timeout", "Too large resource version: 9"))],
  ["a line that is not an event", (call) => call.onLine('{"type":"ADD')],
])("it lists again after %s", async (_, spoil) => {
  const { news, last, time, script } = await watching();
  script.push(listOf([object("b")], { resourceVersion: "200" }));
  spoil(last());
  await time.runFor(1000);
  expect(news.slice(2)).toEqual(["changed b", "listed b-uid"]);
  expect(last().query.resourceVersion).toBe("200");
});

test("it gives up on a silent connection, but not before the server should have ended it", async () => {
  const { last, time } = await watching();
  const silent = last();
  await time.runFor(silent.query.timeoutSeconds * 1000);
  expect(silent.signal.aborted).toBe(false);
  await time.runFor(15_000);
  expect(silent.signal.aborted).toBe(true);
  expect(last()).toMatchObject({ query: { resourceVersion: "100" }, signal: { aborted: false } });
});

test("it backs off to the cap while lists fail, and reports nothing from half a list as complete", async () => {
  const refusals = Array.from({ length: 5 }, () => failure(500, "InternalError"));
  const { calls, time, news } = await watching([listOf([object("a")], { continue: "x" }), ...refusals, listOf([])]);
  const startedAt = time.now();
  await time.runUntil(() => calls.at(-1).query.watch, 60_000);
  expect(time.now() - startedAt).toBe(750 + 1500 + 3000 + 3000 + 3000);
  expect(news).toEqual(["changed a", "listed "]);
});

test("a handler that throws costs only its own object", async () => {
  const { news, errors } = await watching([listOf([object("poison"), object("b")])]);
  expect(news).toEqual(["changed b", "listed poison-uid,b-uid"]);
  expect(errors).toEqual(["cannot read it"]);
});

test("stopping it before it could list ends the wait and the retries", async () => {
  const { watch, started, calls, time } = await watching([failure(503, "ServiceUnavailable")]);
  watch.stop();
  await started;
  await time.runFor(60_000);
  expect(calls).toHaveLength(1);
});
