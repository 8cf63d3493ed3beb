import { expect, test } from "vitest";
import { RecordWriter } from "../../src/reconciler/record-writer.ts";
import { DEFAULT_BACKOFF } from "../../src/util/backoff.ts";
import { VirtualTime } from "../../tools/simulation/virtual-time.ts";

/** A saver that has written once. `waits` are the times from the end of that write to the start of each later one. */
async function afterWriteOf(writeMs) {
  const time = new VirtualTime();
  const clock = { now: () => time.now(), random: () => 0, after: (ms, callback) => time.after(ms, callback) };
  const record = { revision: 0, run: { metadata: {} }, takeChangedKeys: () => [] };
  const starts = [];
  const save = () => {
    starts.push(time.now());
    return new Promise((resolve) => time.after(writeMs, () => resolve("1")));
  };
  const writer = new RecordWriter({
    record,
    store: { save },
    clock,
    backoff: DEFAULT_BACKOFF,
    onStored: () => undefined,
  });
  const change = () => {
    record.revision++;
    writer.request("urgent");
  };
  change();
  await time.runFor(writeMs);
  const endedAt = time.now();
  return { time, change, waits: () => starts.slice(1).map((at) => at - endedAt) };
}

test.each([
  { writeMs: 20, waitMs: 0 },
  { writeMs: 1000, waitMs: 100 },
  { writeMs: 30_000, waitMs: 200 },
])("after a write of $writeMs ms, an urgent one waits $waitMs ms for more news", async ({ writeMs, waitMs }) => {
  const { time, change, waits } = await afterWriteOf(writeMs);
  change();
  await time.runFor(1000);
  expect(waits()).toEqual([waitMs]);
});

test("news that never lets up puts a write off for twice as long as the last one took, and no longer", async () => {
  const { time, change, waits } = await afterWriteOf(1000);
  for (let elapsedMs = 0; elapsedMs < 2500; elapsedMs += 50) {
    change();
    await time.runFor(50);
  }
  expect(waits()).toEqual([2000]);
});
