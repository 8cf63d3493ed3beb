import { expect, test } from "vitest";
import { RunRecord } from "../../src/engine/state/record.ts";
import { Projector } from "../../src/reconciler/projector.ts";
import { DEFAULT_BACKOFF } from "../../src/util/backoff.ts";
import { VirtualTime } from "../../tools/simulation/virtual-time.ts";

/** A run that has been shown once. `times` are those of the later projections. */
async function shownRun({ bytes = 1000, writeMs = 5 } = {}) {
  const time = new VirtualTime();
  const clock = { now: () => time.now(), random: () => 0, after: (ms, callback) => time.after(ms, callback) };
  const record = new RunRecord({ metadata: {}, status: { phase: "Running" } });
  const startedAt = time.now();
  const times = [];
  const project = async () => {
    times.push(time.now() - startedAt);
    return { resourceVersion: "1", bytes, hasEnded: record.status.phase !== "Running" };
  };
  const projector = new Projector({
    record,
    project,
    clock,
    backoff: DEFAULT_BACKOFF,
    onShown: () => projector.request(),
  });
  const store = (fields) => {
    record.update(fields);
    projector.stored(record.revision, writeMs);
    projector.request();
  };
  record.touch();
  store({});
  await time.runFor(0);
  expect(times.splice(0)).toEqual([0]);
  return { time, record, projector, store, times };
}

test.each([
  { bytes: 1000, writeMs: 5, lagMs: 1000 },
  { bytes: 200_000, writeMs: 5, lagMs: 4000 },
  { bytes: 1000, writeMs: 150, lagMs: 3000 },
  { bytes: 1_500_000, writeMs: 2000, lagMs: 9000 },
])("a busy run of $bytes bytes whose writes take $writeMs ms is $lagMs ms behind", async ({ lagMs, ...options }) => {
  const { time, store, times } = await shownRun(options);
  for (let step = 0; step < 200; step++) {
    store({ progress: `${step}/200` });
    await time.runFor(100);
  }
  expect(times.slice(0, 2)).toEqual([lagMs, 2 * lagMs]);
});

test("the end of a large run is shown in a moment, and then nothing more is written", async () => {
  const { time, store, times } = await shownRun({ bytes: 1_500_000 });
  store({ phase: "Succeeded" });
  await time.runFor(60_000);
  expect(times).toEqual([50]);
});

test("no action rests on an announced change until it is shown, which is at once", async () => {
  const { time, record, projector, store, times } = await shownRun();
  store({ message: "before" });
  const before = record.revision;
  record.addFinalizer("wakeless.dev/cleanup");
  store({ message: "after" });
  expect(projector.usableRevision).toBe(before);
  await time.runFor(0);
  expect({ times, usable: projector.usableRevision }).toEqual({ times: [0], usable: record.revision });
});
