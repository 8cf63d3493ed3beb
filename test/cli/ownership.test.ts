// What one command or run may do to the data of another run.
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, runWorkflow, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { nodeNamed, shell, workflow } from "../support/workflows.ts";
import { anyCommand, everythingIn, onHost, quickRun, runNamesIn } from "./local-runs.ts";

const AT_ONCE = { WAKELESS_RETAIN: "0s" };
const ON_COMPLETION = { artifactGC: { strategy: "OnWorkflowCompletion" } };
const ON_DELETION = { artifactGC: { strategy: "OnWorkflowDeletion" } };

const producer = (name: string, artifact = {}) => ({
  ...shell(name, "head -c 3000000 /dev/zero > out"),
  outputs: { artifacts: [{ name: "out", path: "out", archive: { none: {} }, ...artifact }] },
});

function produce(home: string, name: string, spec = {}, artifact = {}) {
  return onHost(workflow([producer("main", artifact)], spec, { name }), [], { home });
}

function filesIn(home: string): string[] {
  const entries = readdirSync(join(home, "artifacts"), { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map(({ name }) => name);
}

it("a command that does not concern local runs leaves their home alone", async () => {
  const { home } = await quickRun(temporaryFolder(), "old");
  const file = temporaryFile(workflow([shell("main", "true")]));
  const commands = [
    ["lint", file],
    ["submit", file, "--dry-run"],
    ["list", "-k"],
    ["delete", "old", "-n", "ci"],
  ];
  for (const command of commands) await runCli(command, { home, env: AT_ONCE });
  await anyCommand(home, { ...AT_ONCE, WAKELESS_CONTEXT: "elsewhere" });
  expect(runNamesIn(home)).toEqual(["old"]);

  const unborn = join(home, "unborn");
  const { exitCode } = await runCli(["lint", file], { home: unborn, env: { WAKELESS_RETAIN: "nonsense" } });
  expect([exitCode, existsSync(unborn)]).toEqual([0, false]);
});

it("artifactGC leaves what another run has stored beneath its key, or at it", async () => {
  const home = temporaryFolder();
  const folder = {
    ...shell("main", "mkdir out; touch out/a out/b"),
    outputs: producer("main", { s3: { key: "k" } }).outputs,
  };
  await onHost(workflow([folder], ON_DELETION, { name: "first" }), [], { home });
  await produce(home, "at", {}, { s3: { key: "k/b" } });
  await produce(home, "beneath", ON_DELETION, { s3: { key: "k/deep/c" } });
  await runCli(["delete", "first"], { home });
  expect(filesIn(home).sort()).toEqual(["b", "c"]);
  await runCli(["delete", "beneath"], { home });
  expect(filesIn(home)).toEqual(["b"]);
});

describe("expiry", () => {
  it("leaves the runs whose artifacts nobody asked to have collected, and `list` says how much room they take", async () => {
    const home = temporaryFolder();
    const { stdout } = await produce(home, "brief", { ttlStrategy: { secondsAfterCompletion: 0 } });
    expect(stdout).toContain("kept until it is deleted, since it holds artifacts");
    await produce(home, "never", ON_DELETION, { artifactGC: { strategy: "Never" } });
    await produce(home, "collected", ON_DELETION);
    await produce(home, "keyed", {}, { s3: { key: "shared" } });

    const { stderr } = await runCli(["list"], { home, env: AT_ONCE });
    expect([runNamesIn(home), filesIn(home).sort()]).toEqual([
      ["brief", "never"],
      ["out", "out", "shared"],
    ]);
    expect(stderr).toMatch(/5\.\d MiB in 2 runs\.\nTo free it: wakeless delete/);
    await runCli(["delete", "--older", "0s"], { home });
    expect([everythingIn(home), filesIn(home)]).toEqual([[], ["shared"]]);
  });

  it("leaves such a run although its marker says that it is due", async () => {
    const { home } = await produce(temporaryFolder(), "former");
    const before = everythingIn(home);
    const marker = join(home, "runs", before[1]);
    renameSync(marker, marker.replace(/never$/, "default"));
    await anyCommand(home, AT_ONCE);
    expect([everythingIn(home), filesIn(home)]).toEqual([before, ["out"]]);
  });
});

describe("a memoized artifact", () => {
  const memoize = { key: "k", cache: { configMap: { name: "builds" } } };
  const handOn = (step: string) => [{ name: "out", from: `{{steps.${step}.outputs.artifacts.out}}` }];
  const BUILDS = {
    step: [{ ...producer("build"), memoize }],
    "steps template": [
      { name: "build", memoize, steps: [[{ name: "make", template: "make" }]], outputs: { artifacts: handOn("make") } },
      producer("make"),
    ],
  };
  const pipeline = (name: string, spec: object, { build = BUILDS.step as object[], pauses = false } = {}) => {
    const steps = [
      [{ name: "build", template: "build" }],
      [{ name: "pause", template: "pause", when: String(pauses) }],
      [{ name: "use", template: "use", arguments: { artifacts: handOn("build") } }],
    ];
    const use = { ...shell("use", "test -s out"), inputs: { artifacts: [{ name: "out", path: "out" }] } };
    return workflow([{ name: "main", steps }, ...build, { name: "pause", suspend: {} }, use], spec, { name });
  };
  const outcome = async (home: string, manifest: object) => {
    const { run } = await runWorkflow(manifest, "host", { home });
    return `${run.status.phase}, ${nodeNamed(run, "build").memoizationStatus.hit ? "hit" : "miss"}`;
  };

  it.each(Object.entries(BUILDS))("of a %s is lent until its borrower has ended", async (_, build) => {
    const home = temporaryFolder();
    expect(await outcome(home, pipeline("first", ON_DELETION, { build }))).toBe("Succeeded, miss");
    const file = temporaryFile(pipeline("second", ON_DELETION, { build, pauses: true }));
    const second = startCli(["run", file, "--runtime", "host"], { home });
    await second.waitForOutput(/wakeless resume/);

    const { stderr } = await runCli(["delete", "first"], { home });
    expect(stderr).toContain("the run second has taken it from a cache");
    expect(await outcome(home, pipeline("third", ON_COMPLETION, { build }))).toBe("Succeeded, miss");
    await runCli(["resume", "second"], { home });
    expect((await second.exit).exitCode).toBe(0);
    await anyCommand(home);
    expect([runNamesIn(home), filesIn(home)]).toEqual([["second", "third"], []]);
  });

  it.each(["nothing", "a teardown"])(
    "keeps a run that owes %s from being deleted while another uses it",
    async (owed) => {
      const home = temporaryFolder();
      const first = pipeline("first", {});
      if (owed === "a teardown") {
        first.spec.templates[0].teardown = { template: "undo", strategy: "OnWorkflowDeletion" };
        first.spec.templates.push(shell("undo", "true"));
      }
      await outcome(home, first);
      const second = startCli(["run", temporaryFile(pipeline("second", {}, { pauses: true })), "--runtime", "host"], {
        home,
      });
      await second.waitForOutput(/wakeless resume/);
      expect((await runCli(["delete", "first"], { home })).stderr).toContain("the run second has taken its artifacts");
      await runCli(["resume", "second"], { home });
      expect((await second.exit).exitCode).toBe(0);
      await runCli(["delete", "first"], { home });
      expect(await outcome(home, pipeline("third", {}))).toBe("Succeeded, miss");
    },
  );

  it("that goes when its run completes serves no other run", async () => {
    const home = temporaryFolder();
    const file = temporaryFile(pipeline("first", ON_COMPLETION, { pauses: true }));
    await startCli(["run", file, "--runtime", "host"], { home }).waitForOutput(/wakeless resume/);
    expect(await outcome(home, pipeline("second", {}))).toBe("Succeeded, miss");
    expect(await outcome(home, pipeline("third", ON_COMPLETION))).toBe("Succeeded, hit");
    rmSync(join(home, "artifacts"), { recursive: true });
    expect(await outcome(home, pipeline("fourth", {}))).toBe("Succeeded, miss");
  });
});
