import { describe, expect, test } from "vitest";
import { transferRequestOf } from "../../src/model/children/transfers.ts";
import { shell } from "../support/workflows.ts";
import { configMap, dag, outcomeOf, step, steps } from "./builders.ts";
import { type Options, play, type Stage } from "./stage.ts";

const settings = { artifactRepository: { s3: { endpoint: "store.test", bucket: "runs", keyFormat: "{{node.name}}" } } };
const make = shell("make", "true", { outputs: { artifacts: [{ name: "out", path: "/out", archive: { none: {} } }] } });
const use = (fields = {}) => shell("use", "true", { inputs: { artifacts: [{ name: "in", path: "/in", ...fields }] } });
const making = (name: string, fields = {}) => step(name, { template: "make", ...fields });
const using = (argument: object, fields = {}) =>
  step("use", { template: "use", arguments: { artifacts: [{ name: "in", ...argument }] }, ...fields });
const fetched = ({ starts }: Stage) => starts.flatMap(({ manifest }) => transferRequestOf(manifest)?.inputs ?? []);
const from = "{{steps.a.outputs.artifacts.out}}";

test("an argument brings the location and packing, and the input keeps its path and mode", () => {
  const spec = steps([[making("a")], [using({ from, subPath: "sub/file" })]], {}, {}, [make, use({ mode: 0o600 })]);
  expect(fetched(play(spec, { settings }))).toMatchObject([
    { path: "/in", mode: 0o600, archive: { none: {} }, s3: { bucket: "runs", key: "wf[0].a/out/sub/file" } },
  ]);
});

test("artifacts go down through inputs, up through outputs, and across by a global name", () => {
  const inner = {
    name: "inner",
    inputs: { artifacts: [{ name: "in" }] },
    steps: [[using({ from: "{{inputs.artifacts.in}}" })], [making("a")]],
    outputs: { artifacts: [{ name: "up", from, globalName: "everywhere" }] },
  };
  const groups = [
    [using({ raw: { data: "of {{workflow.name}}" } }, { name: "inner", template: "inner" })],
    [using({ from: "{{steps.inner.outputs.artifacts.up}}" })],
    [using({ from: "{{workflow.outputs.artifacts.everywhere}}" }, { name: "last" })],
  ];
  const stage = play(steps(groups, {}, {}, [inner, make, use()]), { settings });
  const key = "wf[0].inner[1].a/out";
  expect(fetched(stage).map(({ raw, s3 }) => raw?.data ?? s3?.key)).toEqual(["of wf", key, key]);
  expect(stage.run.status?.outputs?.artifacts).toMatchObject([{ name: "everywhere", s3: { key } }]);
});

test("fromExpression chooses the branch that ran", () => {
  const fromExpression =
    "tasks.a.status == 'Succeeded' ? tasks.a.outputs.artifacts.out : tasks['b'].outputs.artifacts.out";
  const tasks = [making("a", { when: "false" }), making("b"), using({ fromExpression }, { depends: "a && b" })];
  expect(fetched(play(dag(tasks, {}, {}, [make, use()]), { settings }))[0]?.s3?.key).toBe("wf.b/out");
});

test("a skipped step's artifact is left out if the input is optional, and is an error otherwise", () => {
  const after = (input: object) =>
    play(steps([[making("a", { when: "false" })], [using({ from })]], {}, {}, [make, use(input)]), { settings });
  const lenient = after({ optional: true });
  expect([outcomeOf(lenient), fetched(lenient)]).toEqual(["Succeeded", []]);
  expect(after({}).node("[1].use")?.message).toBe(`inputs.artifacts.in was not supplied: ${from} gives no artifact`);
});

test("subPath cannot lead out of an artifact", () => {
  const spec = steps([[making("a")], [using({ from, subPath: "../other" })]], {}, {}, [make, use()]);
  expect(play(spec, { settings }).node("[1].use")?.message).toContain("subPath '../other' leads out of the artifact");
});

describe("the repository", () => {
  const repositories = (name: string, metadata: object) =>
    configMap(
      name,
      { a: "s3: {endpoint: e, bucket: a}", b: "s3: {endpoint: e, bucket: b}", g: "hdfs: {path: g}" },
      undefined,
      metadata,
    );
  const annotations = { "workflows.argoproj.io/default-artifact-repository": "a" };
  const chosen = (artifactRepositoryRef: object | undefined, objects: Options["objects"]) => {
    const options = { objects, settings: { ...settings, controllerNamespace: "system" } };
    const stage = play(steps([[making("a")]], {}, { artifactRepositoryRef }, [make]), options);
    return stage.starts[0] ? transferRequestOf(stage.starts[0].manifest)?.outputs[0]?.s3?.bucket : outcomeOf(stage);
  };

  test("is the run's choice, else its namespace's default, else the controller's", () => {
    const own = repositories("artifact-repositories", { annotations });
    expect(chosen({ key: "b" }, [own])).toBe("b");
    expect(chosen({ configMap: "shared", key: "b" }, [repositories("shared", { namespace: "system" })])).toBe("b");
    expect(chosen(undefined, [own])).toBe("a");
    expect(chosen(undefined, [repositories("artifact-repositories", { annotations, namespace: "system" })])).toBe(
      "runs",
    );
  });

  test("that is asked for and is missing or unsupported is an error, and never another one", () => {
    expect(chosen({ key: "b" }, [])).toBe(
      "Error: artifactRepositoryRef: no ConfigMap 'artifact-repositories' with the key 'b' in ns or system",
    );
    expect(chosen({ key: "g" }, [repositories("artifact-repositories", {})])).toMatch(
      /^Error: .*cannot be used: .*hdfs/,
    );
  });
});
