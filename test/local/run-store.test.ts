import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { lineOf, readJournal } from "../../src/backends/local/store/journal.ts";
import { LocalRunStore } from "../../src/backends/local/store/run-store.ts";
import { temporaryFolder } from "../support/cli.ts";

const FAILURE = lineOf([{ type: "run", set: { phase: "Failed" } }]);
const node = (id, fields = {}) => ({ id, name: id, type: "Pod", phase: "Pending", ...fields });

async function storeWith(nodes = {}, metadata = {}) {
  const path = join(temporaryFolder(), "journal.jsonl");
  const run = {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: { name: "w", namespace: "n", uid: "u", resourceVersion: "2", creationTimestamp: "t", ...metadata },
    spec: { entrypoint: "main" },
    status: { phase: "Running", nodes },
  };
  const store = await LocalRunStore.create(path, run);
  onTestFinished(() => store.close());
  const save = async (...ids) => void (run.metadata.resourceVersion = await store.save(run, new Set(ids)));
  return { path, run, store, save, replay: () => readJournal(path) };
}

afterEach(() => vi.restoreAllMocks());

describe("the local run store", () => {
  it("replays to what was saved", async () => {
    const { run, save, replay, store } = await storeWith({ a: node("a", { message: "waiting" }), b: node("b") });
    run.status.nodes.a = node("a", { phase: "Succeeded", children: ["c"] });
    run.status.nodes.c = node("c");
    delete run.status.nodes.b;
    run.metadata.labels = { done: "yes" };
    await save("a", "b", "c");
    expect(await replay()).toEqual(run);
    expect(await store.load()).toEqual({ run });
  });

  it("stores the run as it was when save was called", async () => {
    const { run, save, replay } = await storeWith({ a: node("a") });
    run.status.nodes.a.phase = "Running";
    const saving = save("a");
    run.status.nodes.a.phase = "Failed";
    await saving;
    expect((await replay()).status.nodes.a.phase).toBe("Running");
  });

  it("writes a few bytes for one more child of a wide node", async () => {
    const ids = Array.from({ length: 10_000 }, (_, index) => `n${index}`);
    const nodes = Object.fromEntries(ids.map((id) => [id, node(id)]));
    const { path, run, save, replay } = await storeWith({ ...nodes, group: node("group", { children: ids }) });
    const sizeBefore = statSync(path).size;
    run.status.nodes.group.children.push("extra");
    run.status.nodes.extra = node("extra");
    await save("group", "extra");
    expect(statSync(path).size - sizeBefore).toBeLessThan(300);
    expect((await replay()).status.nodes.group.children).toHaveLength(10_001);
  });

  it("refuses a save that would undo a change made meanwhile", async () => {
    const { store, save, replay } = await storeWith();
    const stopping = store.shutDown("Terminate");
    await expect(save()).rejects.toMatchObject({ kind: "conflict" });
    await stopping;
    await store.shutDown("Stop");
    expect((await replay()).spec.shutdown).toBe("Terminate");
  });

  it("keeps a deleted run until its finalizer is dropped", async () => {
    const { store } = await storeWith({}, { finalizers: ["wakeless.dev/cleanup"] });
    await store.delete();
    const { run: deleting } = await store.load();
    expect(deleting.metadata.deletionTimestamp).toBeDefined();
    deleting.metadata.finalizers = [];
    deleting.metadata.resourceVersion = await store.save(deleting, new Set());
    expect(await store.load()).toBeUndefined();
    await expect(store.save(deleting, new Set())).rejects.toMatchObject({ kind: "conflict" });
  });

  it.each([FAILURE.slice(0, 30), FAILURE.trim(), "\0\0\0\0]}\n"])(
    "ignores the torn last line %j, and writes over it",
    async (torn) => {
      const { path, replay } = await storeWith();
      appendFileSync(path, torn);
      expect((await replay()).status.phase).toBe("Running");
      const reopened = await LocalRunStore.open(path);
      await reopened.shutDown("Stop");
      await reopened.close();
      expect(await replay()).toMatchObject({ spec: { shutdown: "Stop" }, status: { phase: "Running" } });
    },
  );

  it("gives the last whole save, at whichever byte it is cut", async () => {
    const { path, run, save } = await storeWith({ a: node("a") });
    const states = new Map([[readFileSync(path).length, structuredClone(run)]]);
    for (const message of ["größer\n😀", "done"]) {
      run.status.nodes.a.message = message;
      await save("a");
      states.set(readFileSync(path).length, structuredClone(run));
    }
    const whole = readFileSync(path);
    for (let length = 0, expected; length <= whole.length; length++) {
      expected = states.get(length) ?? expected;
      writeFileSync(path, whole.subarray(0, length));
      expect(await readJournal(path), `cut at ${length}`).toEqual(expected);
    }
  });

  it("is unharmed by an append that fills the disk half-way", async () => {
    const { path, run, save, replay, store } = await storeWith({ a: node("a") });
    const handle = await open(path);
    await handle.close();
    vi.spyOn(Object.getPrototypeOf(handle), "appendFile").mockImplementationOnce((bytes) => {
      appendFileSync(path, bytes.subarray(0, 20));
      throw new Error("ENOSPC: no space left on device");
    });

    run.status.nodes.a.phase = "Succeeded";
    await expect(save("a")).rejects.toThrow("ENOSPC");
    expect((await store.load()).run.status.nodes.a.phase).toBe("Pending");
    await save("a");
    await save();
    expect(await replay()).toEqual(run);
  });

  it("names the line of damage that is not at the end", async () => {
    const { path, save, replay } = await storeWith();
    await save();
    await save();
    writeFileSync(path, readFileSync(path, "utf8").replace('"entries":[]', '"entries":['));
    await expect(replay()).rejects.toThrow("damaged at line 3");
  });

  it("notices a changed value that is still JSON, in the last line too", async () => {
    const { path, run, save, replay } = await storeWith({ a: node("a") });
    run.status.nodes.a.outputs = { result: "100" };
    await save("a");
    writeFileSync(path, readFileSync(path, "utf8").replace('"100"', '"900"'));
    await expect(replay()).rejects.toThrow("damaged at line 3");
  });

  it("leaves a journal of format 1 as it is until the run changes, and then has all of it in the new format", async () => {
    const { path, run } = await storeWith({
      a: node("a", { phase: "Failed", message: "x [fault: User, reason: Error]" }),
    });
    const old = [{ format: 1 }, run, [["set", ["status", "phase"], "Failed"]]].map(
      (line) => `${JSON.stringify(line)}\n`,
    );
    writeFileSync(path, old.join(""));
    const store = await LocalRunStore.open(path);
    onTestFinished(() => store.close());
    const { status } = store.latest;
    expect(status).toMatchObject({ phase: "Failed", nodes: { a: { verdict: { fault: "User" } } } });
    expect(readFileSync(path, "utf8")).toBe(old.join(""));
    await store.shutDown("Stop");
    expect(readFileSync(path, "utf8")).toMatch(/^\{"format":2\}\n/);
    expect(await readJournal(path)).toMatchObject({
      spec: { shutdown: "Stop" },
      status: JSON.parse(JSON.stringify(status)),
    });
  });
});
