import { expect, test } from "vitest";
import { Pacer } from "../../src/reconciler/pacer.ts";
import type { Clock } from "../../src/util/clock.ts";

/** One thread, on which work takes time and holds up whatever else is due. */
class Thread implements Clock {
  time = 0;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  now(): number {
    return this.time;
  }

  random(): number {
    return 0;
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer = { at: this.time + delayMs, callback };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  runUntil(end: number): void {
    while (this.#timers.size > 0 && this.time < end) {
      const next = [...this.#timers].reduce((a, b) => (b.at < a.at ? b : a));
      this.#timers.delete(next);
      this.time = Math.max(this.time, next.at);
      next.callback();
    }
  }
}

/** Works again and again. Gives the times at which it started. */
function keepWorking(thread: Thread, clock: Clock, workMs: number, everyMs = 0): number[] {
  const starts: number[] = [];
  const work = (): void => {
    starts.push(thread.time);
    thread.time += workMs;
    clock.after(everyMs, work);
  };
  clock.after(0, work);
  return starts;
}

const longestGap = (starts: number[]): number => Math.max(...starts.slice(1).map((at, index) => at - starts[index]));

test("ordinary work is never held back", () => {
  const thread = new Thread();
  const starts = keepWorking(thread, new Pacer(thread).newClock(), 10);
  thread.runUntil(5000);
  expect(longestGap(starts)).toBe(10);
});

test.each([50, 1000])("the lease is renewed among 50 runs that each work for %d ms at a time", (workMs) => {
  const thread = new Thread();
  const pacer = new Pacer(thread);
  const renewals = keepWorking(thread, thread, 0, 10);
  for (let run = 0; run < 50; run++) keepWorking(thread, pacer.newClock(), workMs);
  thread.runUntil(120_000);
  expect(longestGap(renewals)).toBeLessThanOrEqual(Math.max(workMs, 200) + 10);
});

test("runs that work long share half of the thread, and another waits for one of them at most", () => {
  const thread = new Thread();
  const pacer = new Pacer(thread);
  const costly = Array.from({ length: 10 }, () => keepWorking(thread, pacer.newClock(), 1000));
  thread.runUntil(60_000);
  const light = keepWorking(thread, pacer.newClock(), 1, 10);
  thread.runUntil(260_000);
  expect(costly.map((starts) => starts.filter((at) => at > 60_000).length)).toEqual(costly.map(() => 10));
  expect(longestGap(light)).toBeLessThan(1200);
});

test("a timer that is held back can still be cancelled", () => {
  const thread = new Thread();
  const clock = new Pacer(thread).newClock();
  const rung: string[] = [];
  clock.after(0, () => (thread.time += 1000));
  const cancel = clock.after(0, () => rung.push("cancelled"));
  clock.after(0, () => rung.push("kept"));
  thread.after(1050, cancel);
  thread.runUntil(Infinity);
  expect(rung).toEqual(["kept"]);
});

test("setting the clock back does not draw a rest out", () => {
  const thread = new Thread();
  const clock = new Pacer(thread).newClock();
  clock.after(0, () => (thread.time += 1000));
  thread.runUntil(Infinity);
  thread.time = -3_600_000;
  clock.after(0, () => undefined);
  thread.runUntil(Infinity);
  expect(thread.time).toBe(-3_600_000);
});
