import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type LockAnswer, PARALLELISM_LOCK } from "../../src/model/run/locks.ts";
import { type Limit, limitIn } from "../../src/reconciler/locks/limits.ts";
import { LockManager } from "../../src/reconciler/locks/lock-manager.ts";
import type { LockSession } from "../../src/reconciler/ports.ts";
import { VirtualTime } from "../../tools/simulation/virtual-time.ts";

const [A, B] = ["ns/Mutex/a", "ns/Mutex/b"];
const SLOTS = "ns/ConfigMap/limits/slots";

/** A holder is `run` or `run/step`, and a run is `name` or `name@namespace`. */
class Office {
  readonly time = new VirtualTime();
  readonly manager: LockManager;
  readonly answers = new Map<string, LockAnswer>();
  readonly followers = new Set<(limit: Limit) => void>();
  told = 0;
  readonly #sessions = new Map<string, LockSession>();

  constructor({ limit = 2 as Limit, parallelism = {}, isOpen = true } = {}) {
    const followLimit = (_: unknown, onLimit: (limit: Limit) => void) => {
      this.followers.add(onLimit);
      this.time.after(5, () => onLimit(limit));
      return () => void this.followers.delete(onLimit);
    };
    this.manager = new LockManager({ clock: this.time, followLimit, parallelism });
    if (isOpen) this.manager.open();
  }

  session(holder: string, { anew = false } = {}) {
    const [run] = holder.split("/");
    const listen = (name: string, answer: LockAnswer) => {
      this.told++;
      this.answers.set(name === PARALLELISM_LOCK ? run : name, answer);
    };
    if (anew || !this.#sessions.has(run)) this.#sessions.set(run, this.manager.sessionsOf(ownerOf(run))(listen));
    return this.#sessions.get(run)!;
  }

  ask(holder: string, locks: string[], { priority = 0, createdAt = 0 } = {}) {
    this.session(holder).request({
      holder: locks[0] === PARALLELISM_LOCK ? PARALLELISM_LOCK : holder,
      locks,
      priority,
      createdAt,
    });
  }

  release(holder: string) {
    this.session(holder).release(holder);
    this.session(holder).release(PARALLELISM_LOCK);
    this.answers.delete(holder);
  }

  async granted() {
    await this.time.runFor(10);
    return [...this.answers].flatMap(([holder, { type }]) => (type === "granted" ? holder : [])).sort();
  }
}

function ownerOf(run: string) {
  const [name, namespace = "ns"] = run.split("@");
  return { uid: run, name, namespace };
}

test("waiters are served by priority, and then by age", async () => {
  const office = new Office();
  office.ask("holder", [A]);
  await office.granted();
  office.ask("young", [A], { createdAt: 2 });
  office.ask("old", [A], { createdAt: 1 });
  office.ask("urgent", [A], { createdAt: 3, priority: 1 });
  for (const next of ["holder", "urgent", "old", "young"]) {
    expect(await office.granted()).toEqual([next]);
    office.release(next);
  }
});

test("locks are taken together or not at all, and a blocked waiter holds up those behind it", async () => {
  const office = new Office();
  office.ask("first", [A]);
  office.ask("second", [A, B], { createdAt: 1 });
  office.ask("third", [B], { createdAt: 2 });
  expect(await office.granted()).toEqual(["first"]);
  expect(office.answers.get("third")).toEqual({ type: "waiting", lock: B, free: 1, limit: 1 });
  office.release("first");
  expect(await office.granted()).toEqual(["second"]);
});

test("a waiter does not hold up the run that it waits for", async () => {
  const office = new Office();
  office.ask("one", [A], { createdAt: 1 });
  await office.granted();
  office.ask("two", [A, B]);
  office.ask("one/step", [B], { createdAt: 1 });
  expect(await office.granted()).toEqual(["one", "one/step"]);
});

test("a new engine of a run keeps what it holds, and the old one is heard no more", async () => {
  const office = new Office();
  office.ask("run/held", [A]);
  office.ask("run/waiting", [A]);
  await office.granted();
  const old = office.session("run");
  expect(office.session("run", { anew: true }).holders()).toEqual(["run/held"]);
  old.release("run/held");
  office.ask("other", [A]);
  expect(await office.granted()).toEqual(["run/held"]);
  office.manager.dismiss(ownerOf("run"));
  expect(await office.granted()).toContain("other");
});

describe("a semaphore", () => {
  test("follows its limit while it is in use, and takes nothing away when that falls", async () => {
    const office = new Office();
    for (const run of "abcd") office.ask(run, [SLOTS]);
    expect(await office.granted()).toEqual(["a", "b"]);
    for (const tell of office.followers) tell(1);
    office.release("a");
    expect(await office.granted()).toEqual(["b"]);
    expect(office.answers.get("d")).toEqual({ type: "waiting", lock: SLOTS, free: 0, limit: 1 });
    for (const tell of office.followers) tell(3);
    expect(await office.granted()).toEqual(["b", "c", "d"]);
    for (const run of "bcd") office.release(run);
    await office.granted();
    expect(office.followers.size).toBe(0);
  });

  test("with no limit refuses its waiters", async () => {
    const office = new Office({ limit: { problem: "gone" } });
    office.ask("run", [A, SLOTS]);
    office.ask("next", [A], { createdAt: 1 });
    expect(await office.granted()).toEqual(["next"]);
    expect(office.answers.get("run")).toEqual({ type: "invalid", message: "gone" });
  });

  test("tells a long line nothing as it moves", async () => {
    const office = new Office();
    for (let step = 0; step < 1000; step++) office.ask(`run/${step}`, [SLOTS]);
    await office.granted();
    office.release("run/0");
    expect([await office.granted(), office.told]).toEqual([["run/1", "run/2"], 1001]);
  });

  test.each([
    [{ data: { slots: " 3\n" } }, 3],
    [{ data: { slots: "-1" } }, { problem: expect.stringContaining("not a whole number") }],
    [{ data: null }, { problem: expect.stringContaining('has no key "slots"') }],
    [undefined, { problem: expect.stringContaining("does not exist") }],
  ])("reads its limit from %j", (configMap, limit) => {
    expect(limitIn(configMap, { namespace: "ns", name: "limits", key: "slots" })).toEqual(limit);
  });
});

describe("after a restart", () => {
  test("nobody is admitted until every holder is known", async () => {
    const office = new Office({ isOpen: false });
    office.ask("eager", [A]);
    expect(await office.granted()).toEqual([]);
    office.manager.restore(ownerOf("holder"), [{ holder: "holder", locks: [A] }]);
    office.manager.open();
    expect(await office.granted()).toEqual([]);
    office.manager.dismiss(ownerOf("holder"));
    expect(await office.granted()).toEqual(["eager"]);
  });

  test("a waiter keeps its place until it asks again, but not for ever", async () => {
    const office = new Office({ isOpen: false });
    const place = (holder: string, lock: string) => [{ holder, locks: [lock], priority: 1, createdAt: 0 }];
    office.manager.restore(ownerOf("slow"), [], place("slow", A));
    office.manager.restore(ownerOf("silent"), [], place("silent", B));
    office.manager.open();
    office.ask("quick/a", [A]);
    office.ask("quick/b", [B]);
    expect(await office.granted()).toEqual([]);
    office.ask("slow", [A], { priority: 1 });
    await office.time.runFor(5 * 60_000);
    expect(await office.granted()).toEqual(["quick/b", "slow"]);
  });
});

test("runs take turns within both limits, and a full namespace holds up no other", async () => {
  const office = new Office({ parallelism: { total: 3, perNamespace: 2 } });
  ["a@x", "b@x", "c@x", "d@y", "e@y"].forEach((run, createdAt) => office.ask(run, [PARALLELISM_LOCK], { createdAt }));
  expect(await office.granted()).toEqual(["a@x", "b@x", "d@y"]);
  expect([office.answers.get("c@x"), office.answers.get("e@y")]).toMatchObject([{ limit: 2 }, { limit: 3 }]);
  office.ask("f@z", [PARALLELISM_LOCK], { createdAt: 9, priority: 1 });
  office.release("a@x");
  expect(await office.granted()).toEqual(["b@x", "d@y", "f@z"]);
});

test("whatever is asked, no limit is passed and everyone is served in the end", async () => {
  const request = fc.record({
    run: fc.nat(3),
    locks: fc.shuffledSubarray([A, B, SLOTS], { minLength: 1 }),
    priority: fc.nat(2),
  });
  const property = fc.asyncProperty(fc.array(request, { maxLength: 20, size: "max" }), async (requests) => {
    const office = new Office();
    const open = new Map(requests.map((each, index) => [`run${each.run}/${index}`, each]));
    const unasked = [...open];
    while (open.size > 0) {
      for (const [holder, { locks, priority }] of unasked.splice(0, 3)) office.ask(holder, locks, { priority });
      const granted = await office.granted();
      const uses = [A, B, SLOTS].map(
        (lock) => granted.filter((holder) => open.get(holder)!.locks.includes(lock)).length,
      );
      expect(Math.max(uses[0], uses[1], uses[2] / 2)).toBeLessThanOrEqual(1);
      expect(granted).not.toEqual([]);
      office.release(granted.at(-1)!);
      open.delete(granted.at(-1)!);
    }
  });
  await fc.assert(property);
});

test("after a restart nobody is admitted until each run has said what it holds, or is given up on", async () => {
  const office = new Office({ isOpen: false });
  for (const run of ["holder", "unreadable"]) office.manager.awaitSession(ownerOf(run));
  office.manager.open();
  office.ask("first", [A]);
  office.ask("second", [B]);
  await office.time.runFor(60_000);
  office.session("holder").hold({ holder: "holder", locks: [A] });
  await office.time.runFor(60 * 60_000);
  expect(office.answers.get("second")).toEqual({ type: "undecided", unreadRun: expect.stringMatching(/unreadable$/) });
  office.manager.stopAwaiting(ownerOf("unreadable"));
  await office.time.runFor(1);
  expect([office.answers.get("first").type, office.answers.get("second").type]).toEqual(["waiting", "granted"]);
});
