// Candidates on virtual time, each with a wire of its own to one Lease.
import { expect, test } from "vitest";
import { Election } from "../../../src/backends/kubernetes/lease/election.ts";
import { leadUntil } from "../../../src/backends/kubernetes/lease/leadership.ts";
import { VirtualTime } from "../../../tools/simulation/virtual-time.ts";
import { failure, listOf } from "../scripted-api.ts";

const DURATION_MS = 15_000;
const silent = { info() {}, warn() {}, error() {} };

function contest() {
  const time = new VirtualTime();
  const store = { lease: undefined, version: 0, watchers: new Set() };
  /** Who began and stopped leading, and when. */
  const story = [];

  function serve({ method, path, body }) {
    if (method === "GET") return path.includes("?") ? listOf([]) : (store.lease ?? failure(404, "NotFound"));
    const sent = JSON.parse(body);
    if (method === "PUT" && !store.lease) return failure(404, "NotFound");
    if (sent.metadata.resourceVersion !== store.lease?.metadata.resourceVersion) return failure(409, "Conflict");
    store.lease = { ...sent, metadata: { ...sent.metadata, resourceVersion: String(++store.version) } };
    for (const tell of store.watchers) tell(JSON.stringify({ type: "MODIFIED", object: store.lease }));
    return store.lease;
  }

  function join(name, { skewMs = 0 } = {}) {
    // `cut` loses requests, and `deaf` only their answers.
    const self = { wire: "sound", latencyMs: 0, sleptMs: 0, fenced: undefined, stop: new AbortController() };
    const hang = (signal) =>
      new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("cut"))));
    const transport = {
      async request(request) {
        const answer = self.wire === "cut" ? undefined : serve(request);
        if (self.wire !== "sound") return hang(request.signal);
        if (self.latencyMs > 0) await new Promise((resolve) => time.after(self.latencyMs, resolve));
        return { status: answer.code ?? 200, body: JSON.stringify(answer), warnings: [] };
      },
      stream({ signal }, onLine) {
        const tell = (line) => self.wire === "sound" && onLine(line);
        store.watchers.add(tell);
        return hang(signal).finally(() => store.watchers.delete(tell));
      },
    };
    const clock = {
      now: () => time.now() + skewMs + self.sleptMs,
      monotonic: () => time.now(),
      after: (ms, callback) => time.after(ms, callback),
      random: () => 0.5,
    };
    const place = { namespace: "ci", name: "wakeless", labels: {} };
    const election = new Election({ transport, place, durationMs: DURATION_MS, log: silent, clock });
    const done = leadUntil(self.stop.signal, election, silent, (fenced) => {
      self.fenced = fenced;
      story.push([`${name} leads`, time.now()]);
      return () => story.push([`${name} stops`, time.now()]);
    });
    return Object.assign(self, { done });
  }

  return { time, store, join, events: () => story.map(([event]) => event), at: (event) => new Map(story).get(event) };
}

async function withStandby(options) {
  const scene = contest();
  const a = scene.join("a");
  await scene.time.runFor(700);
  const b = scene.join("b", options);
  await scene.time.runFor(60_000);
  return { ...scene, a, b };
}

test.each([0, 3_600_000, -3_600_000])(
  "a standby whose clock is off by %i ms leaves a live leader alone",
  async (skewMs) => {
    expect((await withStandby({ skewMs })).events()).toEqual(["a leads"]);
  },
);

test("of two that start together, one leads", async () => {
  const { join, time, events } = contest();
  join("a");
  join("b");
  await time.runFor(60_000);
  expect(events()).toHaveLength(1);
});

test.each(["cut", "deaf"])(
  "a leader whose wire is %s stops seconds before another starts, and can lead again",
  async (wire) => {
    const { a, b, time, events, at } = await withStandby();
    const cutAt = time.now();
    a.wire = wire;
    await time.runFor(40_000);
    expect(events()).toEqual(["a leads", "a stops", "b leads"]);
    expect(at("b leads") - at("a stops")).toBeGreaterThanOrEqual(DURATION_MS / 3);
    expect(at("b leads") - cutAt).toBeLessThanOrEqual(DURATION_MS + 2000);

    a.wire = "sound";
    b.stop.abort();
    await time.runFor(10_000);
    expect(events().slice(3)).toEqual(["b stops", "a leads"]);
  },
);

test("a leader whose answers are slow keeps the lease", async () => {
  const { a, time, events } = await withStandby();
  a.latencyMs = 4500;
  await time.runFor(60_000);
  expect(events()).toEqual(["a leads"]);
});

test("a short outage costs the leader nothing", async () => {
  const { a, time, events } = await withStandby();
  a.wire = "deaf";
  await time.runFor(2500);
  a.wire = "sound";
  await time.runFor(60_000);
  expect(events()).toEqual(["a leads"]);
});

test("a leader that is told to stop hands over at once", async () => {
  const { a, time, events, at, store } = await withStandby();
  a.stop.abort();
  await time.runFor(5000);
  await a.done;
  expect(events()).toEqual(["a leads", "a stops", "b leads"]);
  expect(at("b leads")).toBe(at("a stops"));
  expect(store.lease.spec.leaseTransitions).toBe(1);
});

test("a leader that wakes from sleep sends nothing, even before its timers have run", async () => {
  const { a } = await withStandby();
  const ask = () => a.fenced.request({ method: "GET", path: "/lease" });
  expect((await ask()).status).toBe(200);
  a.sleptMs = DURATION_MS;
  await expect(ask()).rejects.toThrow("no longer holds the lease");
});

test("a deleted lease does not make a second leader", async () => {
  const { store, time, events } = await withStandby();
  store.lease = undefined;
  await time.runFor(60_000);
  expect(events()).toEqual(["a leads"]);
  expect(store.lease).toBeDefined();
});
