import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, inject, it } from "vitest";
import { parseArgoResults } from "../../tools/conformance/argo-results.ts";
import { openJobs } from "../../tools/conformance/jobs.ts";
import { judge } from "../../tools/conformance/judge.ts";
import { lintRows } from "../../tools/conformance/lint.ts";
import { openLocalPlace } from "../../tools/conformance/local-place.ts";
import type { Place } from "../../tools/conformance/place.ts";
import { formatSummary } from "../../tools/conformance/report.ts";
import { parseIndex, reasonToSkip, selectRows, withArgoResults } from "../../tools/conformance/rows.ts";
import { forEachRow } from "../../tools/conformance/schedule.ts";
import { startProcess } from "../../tools/testcluster/process.ts";
import { fromFiles } from "../suite/templates.ts";
import { temporaryFolder, waitFor } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const PLAIN_ROW = {
  path: "a.json",
  runs: "anywhere",
  expected_phase: "Succeeded",
  needs: "-",
  why_not: "-",
  kinds: "Workflow",
  notes: "-",
  core: "-",
};

function indexOf(...rows: object[]) {
  const lines = [Object.keys(PLAIN_ROW), ...rows.map((row) => Object.values({ ...PLAIN_ROW, ...row }))];
  return lines.map((cells) => `${cells.join("\t")}\n`).join("");
}

const rowOf = (row: object) => parseIndex(indexOf(row))[0]!;

describe("the index", () => {
  it("is narrowed by --core, --quick and --only", () => {
    const rows = parseIndex(
      indexOf({ path: "a", core: "core" }, { path: "b", core: "core", notes: "SLOW 9s" }, { path: "c" }),
    );
    const paths = (selection: object) => selectRows(rows, selection).map(({ path }) => path);
    expect(paths({ core: true })).toEqual(["a", "b"]);
    expect(paths({ quick: true })).toEqual(["a", "c"]);
    expect(paths({ core: true, only: /[bc]/ })).toEqual(["b"]);
  });

  it("is refused with the line and column at fault", () => {
    expect(() => parseIndex(indexOf({}, { runs: "sometimes" }))).toThrow("line 3, column runs");
  });

  it("says where a row cannot be judged", () => {
    expect(reasonToSkip(rowOf({ runs: "image" }), "sandbox")).toBe("needs its images");
    expect(reasonToSkip(rowOf({ runs: "image", needs: "b.yaml; c/d.yaml" }), "cluster")).toBeUndefined();
    expect(reasonToSkip(rowOf({ runs: "no", why_not: "network" }), "cluster")).toContain("network");
  });
});

it("starts slow rows first, and gives them none of the slots", async () => {
  const rows = parseIndex(indexOf({ path: "a" }, { path: "b" }, { path: "slow", notes: "SLOW 1000s" }));
  const events: string[] = [];
  await forEachRow(rows, 1, async ({ path }) => {
    events.push(`start ${path}`);
    await waitFor("the quick rows", () => path !== "slow" || events.includes("end b"));
    events.push(`end ${path}`);
  });
  expect(events).toEqual(["start slow", "start a", "end a", "start b", "end b", "end slow"]);
});

describe.concurrent("judging a row", async () => {
  const host = await openLocalPlace("host", inject("wakeless"));
  afterAll(() => host.close());

  /** With `twin`, a second place runs that workflow instead, as a place that misbehaves would seem to. */
  async function judged(
    manifest: object,
    {
      twin = undefined as object | undefined,
      row = {},
      timeoutSeconds = 50,
      argo = undefined as object | undefined,
    } = {},
  ) {
    const folder = temporaryFolder();
    writeFileSync(join(folder, "a.json"), JSON.stringify(manifest));
    writeFileSync(join(folder, "twin.json"), JSON.stringify(twin ?? {}));
    const other: Place = {
      ...host,
      name: "cluster",
      run: (job) => host.run({ ...job, file: join(folder, "twin.json") }),
    };
    const places = twin ? [host, other] : [host];
    const jobs = await openJobs(folder, () => Promise.reject(new Error("no store")));
    const interrupted = new AbortController().signal;
    const results = parseArgoResults(argo ? JSON.stringify({ id: "a.json", ...argo }) : "");
    return judge(withArgoResults([rowOf(row)], results)[0]!, { jobs, places, timeoutSeconds, interrupted }).finally(
      () => jobs.close(),
    );
  }

  const writing = (text: string) => workflow([shell("main", `echo ${text} > out`, fromFiles("out"))]);

  it("passes places that agree but for the run's name", async () => {
    const verdict = await judged(writing("{{workflow.name}}"), { twin: writing("{{workflow.name}}") });
    expect(verdict).toMatchObject({ result: "passed", agreed: true, remarks: [] });
    expect(formatSummary([verdict], ["host", "cluster"])).toMatch(/each place: 1\n1 passed, 0 failed, 0 skipped$/);
  });

  it("fails places whose outputs differ, unless the index says that the row is random", async () => {
    expect(await judged(writing("a"), { twin: writing("b") })).toMatchObject({
      result: "failed",
      remarks: ['differs: <run> output parameter out: host has "a", cluster has "b"'],
    });
    const random = await judged(writing("a"), { twin: writing("b"), row: { notes: "random output" } });
    expect(random).toMatchObject({ result: "passed", agreed: false });
  });

  const written = { type: "Pod", phase: "Succeeded", exitCode: "0", outputs: { out: "a" } };
  it.for([
    ["the same", {}, undefined],
    ["another phase", { phase: "Failed" }, "Succeeded, not Failed"],
    ["another output", { nodes: { "": { ...written, outputs: { out: "b" } } } }, 'output out: Argo has "b", not "a"'],
    ["an edge", { nodes: { "": { ...written, children: ["[0]"] } } }, 'children: Argo has "[0]", not nothing'],
    ["a node", { nodes: { "": written, ".onExit": written } }, 'node <run>.onExit: Argo has "Pod Succeeded"'],
    ["another value by chance", { varies: true, nodes: { "": { ...written, outputs: { out: "b" } } } }, undefined],
    ["a node, whatever the chance", { varies: true, nodes: { "": written, ".onExit": written } }, "node <run>.onExit"],
    ["an input, whatever the chance", { varies: true, nodes: { "": { ...written, inputs: { x: "" } } } }, "shape of"],
  ] as const)("compares with a result of Argo's that has %s", async ([, changes, reason]) => {
    const verdict = await judged(writing("a"), { argo: { phase: "Succeeded", nodes: { "": written }, ...changes } });
    expect(verdict.remarks).toEqual(reason ? [expect.stringContaining(reason)] : []);
    expect(verdict.result).toBe(reason ? "failed" : "passed");
  });

  it("makes up the Secret, the parameter and the name that a row lacks", async () => {
    const env = [{ name: "WORD", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }];
    const nameless = {
      ...workflow([shell("main", 'test "$WORD" = {{workflow.parameters.p}}', { container: { env } })]),
      metadata: {},
    };
    const needs = "Secret s key k (not here); parameter p";
    expect(await judged(nameless, { row: { needs } })).toMatchObject({ result: "passed", remarks: [] });
  });

  it("fails places whose nodes differ", async () => {
    const twin = workflow([shell("main", "true")], { onExit: "main" });
    const { result, remarks } = await judged(workflow([shell("main", "true")]), { twin });
    expect(result).toBe("failed");
    expect(remarks).toContain('differs: node <run>.onExit: host has nothing, cluster has "Pod Succeeded"');
  });

  it("runs a row again until it takes the other place's path", async () => {
    const tossing = (toss: string) => {
      const steps = [
        [{ name: "toss", template: "toss" }],
        [{ name: "a", template: "toss", when: "{{steps.toss.outputs.result}} == heads" }],
      ];
      return workflow([{ name: "main", steps }, shell("toss", toss)]);
    };
    const mark = join(temporaryFolder(), "tossed");
    const tailsAtFirst = tossing(`if test -e ${mark}; then echo heads; else touch ${mark}; echo tails; fi`);
    expect(await judged(tailsAtFirst, { twin: tossing("echo heads") })).toMatchObject({
      result: "passed",
      agreed: true,
    });
  });

  it("excuses a value that varies within one place, and says so", async () => {
    expect(await judged(writing("{{workflow.uid}}"), { twin: writing("{{workflow.uid}}") })).toMatchObject({
      result: "passed",
      remarks: ["not compared, since it varies in host alone: <run> output parameter out"],
    });
  });

  it.for([
    ["a wrong phase", workflow([shell("main", "exit 4")]), {}, /^host: Failed, not Succeeded: .*exit code 4/],
    [
      "a refusal, although failure was expected",
      workflow([shell("main", "true")], { entrypoint: "absent" }),
      { row: { expected_phase: "Failed" } },
      /^host: refused: .*'absent'/,
    ],
    ["a need that it cannot meet", writing("a"), { row: { needs: "a moon" } }, /"a moon", which is not understood/],
    ["a time-out", workflow([shell("main", "exec sleep 600")]), { timeoutSeconds: 1 }, /^host: timed out after 1 s/],
  ] as const)("fails %s with the reason", async ([, manifest, options, reason]) => {
    expect(await judged(manifest, options)).toMatchObject({
      result: "failed",
      remarks: [expect.stringMatching(reason)],
    });
  });
});

it("lets lint refuse only a row that is not to run, and only for a reason in the manual", async () => {
  const folder = temporaryFolder();
  const files = {
    fine: workflow([shell("main", "true")]),
    refused: workflow([shell("main", "true")], { executorPlugins: [{}] }),
    runnable: workflow([shell("main", "true")], { executorPlugins: [{}] }),
    wrong: workflow([shell("main", "true")], { entrypoint: "absent" }),
  };
  for (const [name, object] of Object.entries(files))
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(object));
  const rows = [...Object.keys(files), "gone"].map((name) =>
    rowOf({ path: `${name}.json`, runs: name === "runnable" ? "anywhere" : "no" }),
  );
  expect(await lintRows(folder, rows, inject("wakeless"))).toEqual({
    accepted: 1,
    refused: 1,
    failures: [
      { path: "runnable.json", reason: expect.stringContaining("executor plugins") },
      { path: "wrong.json", reason: expect.stringContaining("'absent' undefined") },
      { path: "gone.json", reason: "lint did not find it" },
    ],
  });
});

describe.concurrent("the command", () => {
  function conformance(...args: string[]) {
    const folder = temporaryFolder();
    writeFileSync(join(folder, "index.tsv"), indexOf({}));
    const env = {
      ...process.env,
      WAKELESS_TEST_KUBECONFIG: join(folder, "kubeconfig"),
      WAKELESS_TESTCLUSTER: undefined,
    };
    return startProcess(process.execPath, ["--import", "tsx", "tools/conformance/main.ts", folder, ...args], { env })
      .exit;
  }

  it.for([
    [["--on", "sandbox"], "only inside the test cluster's network"],
    [["--on", "moon"], '"moon" is not one of'],
    [["--on", "sandbox", "--core"], "no row of"],
  ] as const)("refuses %j", async ([args, reason]) => {
    expect(await conformance(...args)).toMatchObject({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringContaining(reason),
    });
  });
});
