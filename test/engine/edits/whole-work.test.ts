// However a run ended, and whoever takes it up again, it never succeeds on part of its work.
import { describe, expect, test } from "vitest";
import { describeLosses } from "../../../src/engine/edits/retry-plan.ts";
import { retryRun } from "../../../src/engine/edits/retry.ts";
import { Engine } from "../../../src/engine/engine.ts";
import { toArgoRun } from "../../../src/model/record/argo-status.ts";
import { importStatus } from "../../../src/model/record/import-status.ts";
import { whyStepsAreRepeated } from "../../../src/model/run/generation.ts";
import { DEFAULT_SETTINGS } from "../../../src/model/run/settings.ts";
import { retryAsArgo } from "../../../tools/simulation/argo-retry.ts";
import { claim, nodesOf, shell, workflow } from "../../support/workflows.ts";
import { echo, say, scriptsOf, work } from "../builders.ts";
import { type Options, Stage } from "../stage.ts";

const call = (name: string, template = "work", more = {}) => ({ name, template, ...more });
const steps = (...groups: object[][]) => ({ name: "main", steps: groups });
const dag = (...tasks: object[]) => ({ name: "main", dag: { tasks } });

/** Each way to take up a run that has ended. It gives what its user is told. */
const CLIENTS = {
  "wakeless retry"(stage: Stage) {
    const { run, losses } = retryRun(stage.run, { parameters: new Map() }, Date.parse(stage.run.status.finishedAt));
    stage.run = run;
    return describeLosses(losses).join();
  },
  "argo retry": (stage: Stage) => importEdited(stage, retryAsArgo(stage.run, stage.run.status.finishedAt)),
  "argo resubmit --memoized"(stage: Stage) {
    for (const child of Array.from(stage.cache.present())) stage.cache.remove(child);
    stage.run = toArgoRun(stage.run);
    for (const node of nodesOf(stage.run)) {
      const isKept = node.type === "Pod" && node.phase === "Succeeded";
      const kept = { type: "Skipped", phase: "Skipped", message: `original pod: ${node.id}` };
      Object.assign(node, isKept ? kept : { phase: "Pending", message: undefined });
    }
    stage.run.metadata.labels = { "workflows.argoproj.io/resubmitted-from-workflow": "earlier" };
    const status = { nodes: stage.run.status.nodes, conditions: [{ type: "Completed", status: "False" }] };
    stage.run.status = importStatus(status, stage.run.metadata);
  },
};

/** As when the run has no record. Argo deletes the pods of the nodes that it takes out. */
function importEdited(stage: Stage, run): void {
  for (const pod of stage.cache.present()) {
    const id = pod.metadata.annotations?.["workflows.argoproj.io/node-id"];
    if (id && !run.status.nodes[id]) stage.cache.remove(pod);
  }
  stage.run = run;
}

/** Ends the run from outside its graph, as a recovery or a limit does, just after its pods but `.slow` have succeeded. */
function abandoned(manifest, options: Options = {}) {
  const abandon = (run) => {
    const containerStatuses = [{ name: "main", state: { terminated: { exitCode: 0 } } }];
    for (const pod of stage.cache.present()) {
      const isSlow = Object.values(pod.metadata.annotations).includes("wf.slow");
      if (!isSlow) pod.status = { phase: "Succeeded", containerStatuses };
    }
    const now = Date.parse(run.status.startedAt) + 500;
    const input = { run, cache: stage.cache, settings: DEFAULT_SETTINGS, now, random: Math.random };
    new Engine({ ...input, abandonment: { message: "interrupted" } }).advance(now);
  };
  const stage: Stage = new Stage(manifest, { ...options, edits: { 0.5: abandon } });
  return stage.finish();
}

describe.each(Object.entries(CLIENTS))("%s", (_, takeUp) => {
  /** The step `last` fails in the first pass. */
  function twice(manifest, between = (_stage: Stage) => {}, settings = {}) {
    let isMended = false;
    const behave = (step: string) => ({ exitCode: step.endsWith("last") && !isMended ? 1 : 0 });
    const stage = new Stage(manifest, { behave, settings }).finish();
    const count = stage.starts.length;
    isMended = true;
    between(stage);
    const told = takeUp(stage);
    stage.finish(true);
    expect(stage.run.status.phase).toBe("Succeeded");
    const again = stage.steps.slice(count).filter((step) => /^[.[]/.test(step));
    return { again, notice: told || whyStepsAreRepeated(stage.run.status) };
  }

  const items = { withSequence: { count: "6" } };
  const out = (parameter: object) => ({ ...work, outputs: { parameters: [{ name: "out", ...parameter }] } });

  test.each([
    ["results", work, "result", "[0,1,2,3,4,5]"],
    ["files", out({ valueFrom: { path: "/out" } }), "parameters.out", '["0","1","2","3","4","5"]'],
    ["constants", out({ value: "x" }), "parameters.out", '["x","x","x","x","x","x"]'],
  ])("joins the %s of the items whose end the run did not live to see", (_kind, part, output, joined) => {
    const groups = [[call("part", "work", items)], [say("join", `{{steps.part.outputs.${output}}}`)]];
    const behave = (step: string) => {
      const index = /\((\d+):/.exec(step)?.[1] ?? "";
      return { stdout: index, files: { "/out": index } };
    };
    const stage = abandoned(workflow([steps(...groups), part, echo], { parallelism: 3 }), { behave });
    expect(stage.node("[0].part(0:0)")).toMatchObject({
      phase: "Error",
      message: expect.stringContaining("OutputsLost"),
    });
    takeUp(stage);
    expect(scriptsOf(stage.finish()).at(-1)).toBe(joined);
  });

  test.each([
    ["a loop", call("part", "work", items)],
    ["a template", call("part", "inner")],
  ])("finishes %s that was cut short with no step failed, although its failure would be forgiven", (_kind, part) => {
    const inner = { name: "inner", steps: [[call("a")], [call("b", "work", { withSequence: { count: "5" } })]] };
    const tasks = [call("slow"), { ...part, continueOn: { failed: true } }];
    const main = dag(...tasks, call("join", "work", { dependencies: ["slow", "part"] }));
    const stage = abandoned(workflow([main, inner, work], { parallelism: 2 }));
    takeUp(stage);
    stage.finish();
    expect(stage.run.status.phase).toBe("Succeeded");
    expect(stage.steps.filter((step) => step.startsWith(".part"))).toHaveLength(6);
    expect(stage.steps.at(-1)).toBe(".join");
  });

  const mount = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
  const write = shell("write", "true", { container: mount });
  const volumeClaimTemplates = [claim("data")];
  const COLLECTED = { volumeClaimTemplates, volumeClaimGC: { strategy: "OnWorkflowCompletion" } };
  const around = (writer: object) => steps([call("first")], [writer, call("beside")], [call("next")], [call("last")]);

  test.each([
    ["by name", call("w", "write"), [write]],
    ["inline", { name: "w", inline: { container: write.container } }, []],
    ["in a sidecar", call("w", "write"), [shell("write", "true", { sidecars: [{ ...write.container, name: "s" }] })]],
    [
      "through a volume of its own",
      call("w", "write"),
      [
        shell("write", "true", {
          container: { volumeMounts: [{ name: "own", mountPath: "/data" }] },
          volumes: [{ name: "own", persistentVolumeClaim: { claimName: "{{workflow.name}}-data" } }],
        }),
      ],
    ],
  ])("repeats a step that mounted a collected claim %s, and what follows it", (_how, writer, templates) => {
    expect(twice(workflow([around(writer), work, ...templates], COLLECTED))).toEqual({
      again: ["[1].w", "[2].next", "[3].last"],
      notice: "w and the steps that follow run again, because the claim data is gone",
    });
  });

  test("repeats a step whose claim someone has deleted", () => {
    const manifest = workflow([around(call("w", "write")), work, write], { volumeClaimTemplates });
    const { again, notice } = twice(manifest, ({ cache }) => cache.remove(cache.get("PersistentVolumeClaim/wf-data")));
    expect(again).toEqual(["[1].w", "[2].next", "[3].last"]);
    expect(notice).toContain("the claim data is gone");
  });

  test.each([
    ["OnWorkflowCompletion", ["[1].w", "[2].next", "[3].last"], expect.stringMatching(/^w .* artifactGC/)],
    ["OnWorkflowDeletion", ["[3].last"], undefined],
  ])("repeats a step only if its artifacts are gone, under %s", (strategy, again, notice) => {
    const saves = shell("write", "true", { outputs: { artifacts: [{ name: "out", path: "/out" }] } });
    const manifest = workflow([around(call("w", "write")), work, saves], { artifactGC: { strategy } });
    const artifactRepository = { s3: { endpoint: "store", bucket: "runs" } };
    expect(twice(manifest, undefined, { artifactRepository })).toEqual({ again, notice });
  });

  test("repeats a step that lacks an output of its template", () => {
    const manifest = workflow([around(call("w", "write")), work, { ...out({ value: "x" }), name: "write" }]);
    expect(twice(manifest, (stage) => delete stage.node("[1].w").outputs)).toEqual({
      again: ["[1].w", "[2].next", "[3].last"],
      notice: "w and the steps that follow run again, because outputs are missing",
    });
  });

  test("runs a task that depends on the success of one that stays", () => {
    const tasks = [call("a"), call("each", "work", items), call("last")];
    const join = call("join", "work", { depends: "a.Succeeded && each.AnySucceeded && last" });
    expect(twice(workflow([dag(...tasks, join), work])).again).toEqual([".last", ".join"]);
  });
});

test("a step that owes no outputs keeps a success that the run did not live to see", () => {
  const stage = abandoned(workflow([steps([call("a")], [call("b")]), work]));
  CLIENTS["wakeless retry"](stage);
  expect(stage.finish().steps).toEqual(["[0].a", "[1].b"]);
});

test.each(["wakeless retry", "argo retry"])("%s keeps the steps whose claim was retained", (client) => {
  const write = shell("write", "true", { container: { volumeMounts: [{ name: "data", mountPath: "/data" }] } });
  const manifest = workflow([steps([call("w", "write")], [call("b")]), work, write], {
    volumeClaimTemplates: [claim("data")],
  });
  const stage: Stage = new Stage(manifest, { behave: () => ({ exitCode: stage.starts.length === 1 ? 1 : 0 }) });
  CLIENTS[client](stage.finish());
  expect(stage.finish().steps).toEqual(["[0].w", "[1].b", "[1].b"]);
});

test("a memoized resubmission joins anew once an item whose failure was forgiven has succeeded", () => {
  const part = call("part", "work", { withItems: [1, 2], continueOn: { failed: true } });
  const groups = [[part], [say("join", "{{steps.part.outputs.result}}")], [call("last")]];
  let failing = /:2\)|last/;
  const behave = (step: string) => ({ stdout: "7", exitCode: failing.test(step) ? 1 : 0 });
  const stage = new Stage(workflow([steps(...groups), work, echo]), { behave }).finish();
  failing = /nothing/;
  CLIENTS["argo resubmit --memoized"](stage);
  expect(scriptsOf(stage.finish()).filter((script) => script !== "true")).toEqual(["[7]", "[7,7]"]);
});

test.each(["result", "parameters.out"])("a loop's %s is not gathered without that of an item", (output) => {
  const part = { ...work, outputs: { parameters: [{ name: "out", value: "x" }] } };
  const groups = [[call("part", "work", { withItems: [1, 2] })], [call("wait")]];
  const main = steps(...groups, [say("join", `{{steps.part.outputs.${output}}}`)]);
  const edits = { 1.5: (run) => delete nodesOf(run).find(({ name }) => name.endsWith("(1:2)")).outputs };
  const stage = new Stage(workflow([main, part, echo]), { behave: () => ({ stdout: "7" }), edits }).finish();
  expect(stage.node("[2].join").message).toContain("part(1:2) has succeeded without");
});

test("a step that a memoized resubmission keeps still has the status Succeeded", () => {
  const groups = [[call("a")], [call("last")], [say("b", "{{steps.a.status}}")]];
  const behave = () => ({ exitCode: stage.starts.length === 1 ? 1 : 0 });
  const stage: Stage = new Stage(workflow([steps(...groups), work, echo]), { behave });
  CLIENTS["argo resubmit --memoized"](stage.finish());
  expect(scriptsOf(stage.finish()).at(-1)).toBe("Succeeded");
});
