// Two controllers, with the real election, term and fence.
import { afterEach, describe, expect, it, vi } from "vitest";
import { fenced } from "../../src/backends/kubernetes/lease/fence.ts";
import { MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

vi.mock("../../src/backends/kubernetes/lease/fence.ts", { spy: true });
afterEach(() => void vi.mocked(fenced).mockReset());

const MUTEX = { synchronization: { mutexes: [{ name: "m" }] } };

async function withLeader(config = {}) {
  const world = new Scenario({ replicas: 2, config });
  await world.time.runFor(MINUTE_MS);
  const submit = (name: string, spec: object) =>
    world.user.create(workflow([shell("step", "sleep 600")], spec, { name }));
  return { world, leader: world.leader!, submit };
}

it.each([
  ["stop", 0, 1],
  ["crash", 13, 16],
] as const)("after a %s of the leader, the standby leads within %i to %i s", async (end, least, most) => {
  const { world, leader, submit } = await withLeader();
  for (const name of ["one", "two"]) submit(name, MUTEX);
  await world.until(() => world.started.length > 0);
  const endedAt = world.time.now();
  leader[end]();
  await world.until(() => world.leader);
  expect((world.time.now() - endedAt) / SECOND_MS).toSatisfy((seconds: number) => least <= seconds && seconds <= most);
  await world.finish();
  expect(world.started.sort()).toEqual(["one", "two"]);
});

it("a new leader that cannot read a lock's holder grants it to nobody, however long that lasts, and says why", async () => {
  const { world, leader, submit } = await withLeader();
  const mendStatus = world.failAll({ kind: "Workflow", verb: "update" }, { lands: "never", hears: "reset" });
  const holder = submit("one", MUTEX).metadata.uid;
  await world.until(() => world.evidence.runs.get(holder)!.view.holdings.length > 0);
  leader.crash();
  mendStatus();
  const mend = world.network.intercept((call) =>
    call.kind === "RunRecord" && call.name === holder ? { lands: "never", hears: "Forbidden" } : undefined,
  );
  const waiter = submit("two", MUTEX).metadata.uid;
  await world.time.runFor(30 * MINUTE_MS);
  expect(world.evidence.runs.get(waiter)!.view.message).toContain("which locks the run default/one holds");
  mend();
  await world.finish();
  expect(world.started).toEqual(["one", "two"]);
});

it("a standby that was cut off when the leader died takes over afterwards", async () => {
  for (const outageSeconds of [30, 32, 34, 36]) {
    const { world, leader } = await withLeader();
    const mend = world.network.intercept((_, actor) =>
      actor === leader.name ? undefined : { lands: "never", hears: "silence" },
    );
    await world.time.runFor(5 * SECOND_MS);
    leader.crash();
    await world.time.runFor(outageSeconds * SECOND_MS);
    mend();
    expect(await world.until(() => world.leader)).not.toBe(leader);
  }
});

describe.each([
  ["a mutex", {}, MUTEX],
  ["the only turn", { parallelism: 1 }, {}],
])("with %s", (_, config, spec) => {
  function submitByTemplate(world: Scenario) {
    const own = workflow([shell("step", "sleep 600")], spec, { name: "one" });
    world.user.create({ ...own, kind: "WorkflowTemplate" });
    world.user.create({ ...own, spec: { workflowTemplateRef: { name: "one" } } });
  }

  /** The successor can neither prepare nor store `one`, and gives the lock to `two`, which goes ahead of it in line. */
  async function handOver({ world, leader, submit }: Awaited<ReturnType<typeof withLeader>>) {
    const mend = world.network.intercept(({ kind, body }, actor) =>
      (kind === "WorkflowTemplate" || body?.includes('"one"')) && actor !== leader.name
        ? { lands: "never", hears: "reset" }
        : undefined,
    );
    submit("two", { ...spec, priority: 1 });
    await world.time.runFor(2 * MINUTE_MS);
    mend();
  }

  /** Freezes the leader beyond its term, at each moment in turn on its way to giving `one` the lock. */
  async function violationsOfFrozenLeaders() {
    const violations = [];
    for (let moment = 0; ; moment++) {
      const scene = await withLeader(config);
      const { world } = scene;
      let hasWritten = false;
      world.network.intercept(({ kind, verb }) => void (hasWritten ||= kind === "RunRecord" && verb === "create"));
      submitByTemplate(world);
      let timersLeft = moment;
      await world.until(() => timersLeft-- <= 0);
      if (hasWritten) return violations;
      scene.leader.freeze(MINUTE_MS);
      await handOver(scene);
      violations.push(...(await world.settle()));
      expect([world.started.length, [...world.journal.exemptions]]).toEqual([2, []]);
    }
  }

  it("a leader that wakes after its term hands out nothing", async () => {
    expect(await violationsOfFrozenLeaders()).toEqual([]);
  });

  it("the checks notice that it does, once the fence is gone", async () => {
    vi.mocked(fenced).mockImplementation((transport) => transport);
    expect(await violationsOfFrozenLeaders()).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^one leader: controller-\d sent create RunRecord in the term of controller-\d/),
        expect.stringMatching(/^locks: .* are recorded as holding/),
        expect.stringMatching(/^locks: .* run at once/),
      ]),
    );
  });

  it("a write that lands after the lease has passed on makes one holder too many", async () => {
    const scene = await withLeader(config);
    const { world } = scene;
    world.failNext({ kind: "RunRecord", verb: "create" }, { crashes: true, lands: MINUTE_MS });
    submitByTemplate(world);
    await world.until(() => !scene.leader.alive);
    await handOver(scene);
    await world.finish();
    expect([...world.journal.exemptions]).toEqual(["lock taken by a late write"]);
  });
});
