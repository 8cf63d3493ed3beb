// What each kind of reader sees of a run that is large.
import { describe, expect, test } from "vitest";
import { runCli } from "../../support/cli.ts";
import { userWithRole } from "../../support/cluster/users.ts";
import { conditionOf, inputs, nodeNamed, nodesOf, parameters, shell, workflow } from "../../support/workflows.ts";
import { sharedScene } from "../cleanup/support/scene.ts";
import { shown } from "./support.ts";

/** Twice what etcd takes of one object, and no compression brings it under. */
const OUTPUTS = { count: 12, length: 250_000 };

const scene = sharedScene({ ownImage: true });

const resultsOf = (run) =>
  nodesOf(run).flatMap(({ templateName, outputs }) => (templateName === "make" ? [outputs?.result] : []));

async function cliOf(role: string, rules: object[]) {
  const kubeconfig = await userWithRole(scene, role, rules);
  return (...args: string[]) => runCli([...args, "-n", scene.namespace, "--kubeconfig", kubeconfig]);
}

const READ_WORKFLOWS = [{ apiGroups: ["argoproj.io"], resources: ["workflows"], verbs: ["get", "list", "watch"] }];

describe.concurrent("a run", () => {
  test("whose outputs outgrow its Workflow reaches its join, and only its status leaves them out", async () => {
    const { count, length } = OUTPUTS;
    const sizes = "{{= toJson(map(fromJSON(steps.make.outputs.result), len(#))) }}";
    const steps = [
      [{ name: "make", template: "make", withSequence: { count: String(count) } }],
      [{ name: "join", template: "join", arguments: parameters({ sizes }) }],
    ];
    // A loop's results are gathered as JSON.
    const source = `printf '"'; head -c ${length} /dev/urandom | base64 | tr -d '\\n' | head -c ${length}; printf '"'`;
    const make = { name: "make", script: { image: "busybox:1.37", command: ["sh"], source } };
    const run = await scene.run(
      workflow([{ name: "main", steps }, make, shell("join", "true", inputs("sizes"))], { parallelism: 8 }),
    );
    const { name } = run.metadata;

    expect(run.status.phase, JSON.stringify(nodesOf(run).map(({ message }) => message))).toBe("Succeeded");
    expect(JSON.parse(nodeNamed(run, "join").inputs.parameters[0].value)).toEqual(Array(count).fill(length));
    expect(resultsOf(run)).toEqual(Array(count).fill(undefined));
    expect(conditionOf(run, "Abridged").message).toMatch(/leaves out \d+ large values.*`wakeless get`/);

    const results = resultsOf(await shown(scene, name));
    expect(results.map((result) => JSON.parse(result).length)).toEqual(Array(count).fill(length));
    expect(new Set(results).size).toBe(count);

    const partial = await (await cliOf("outsider", READ_WORKFLOWS))("get", name);
    expect(partial).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("abridged") });
  });

  test("of over 200 nodes has them plain in `status.nodes` for its exit handler", async () => {
    const items = [[{ name: "item", template: "pass", withSequence: { count: "250" } }]];
    const look = {
      name: "look",
      resource: {
        action: "get",
        manifest: JSON.stringify({ ...workflow([], {}, { name: "{{workflow.name}}" }), spec: undefined }),
      },
      outputs: {
        parameters: [
          {
            name: "passed",
            valueFrom: {
              jqFilter: '[.status.nodes[] | select(.type == "Suspend" and .phase == "Succeeded")] | length',
            },
          },
        ],
      },
    };
    await scene.kubectl(["create", "role", "handler", "--verb=get", "--resource=workflows.argoproj.io"]);
    await scene.kubectl([
      "create",
      "rolebinding",
      "handler",
      "--role=handler",
      `--serviceaccount=${scene.namespace}:default`,
    ]);
    const templates = [{ name: "main", steps: items }, { name: "pass", suspend: { duration: "0" } }, look];
    const run = await scene.run(workflow(templates, { onExit: "look" }));

    expect(nodeNamed(run, `${run.metadata.name}.onExit`)).toMatchObject({ outputs: parameters({ passed: "250" }) });
    expect(run.status).not.toHaveProperty("compressedNodes");
  });

  test("can be got, listed and watched by a user who may not read records", async () => {
    const cli = await cliOf("viewer", READ_WORKFLOWS);
    const name = await scene.create(workflow([shell("main", "exit 3")]));
    expect(await cli("watch", name)).toMatchObject({ exitCode: 1 });
    await scene.waitForCleanup(name);

    const [get, list] = await Promise.all([cli("get", name, "-o", "json"), cli("list")]);
    expect(nodesOf(JSON.parse(get.stdout))).toMatchObject([{ phase: "Failed", outputs: { exitCode: "3" } }]);
    expect(list).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(`${name} +\\W*Failed`) });
  });
});
