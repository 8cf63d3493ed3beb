// `workflowRestrictions`, against everything that someone who may create and edit Workflows can write.
import { beforeAll, describe, expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { argo } from "../../support/cluster/argo.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { type TestNamespace, useCluster } from "../../support/cluster/fixture.ts";
import { conditionOf, parameters, shell, workflow } from "../../support/workflows.ts";

const config = { workflowRestrictions: { templateReferencing: "Strict" } };
const own = shell("work", "echo OWN");
const withTeardown = (name: string) =>
  shell(name, "exit {{workflow.parameters.code}}", { teardown: { template: "undo" } });
const approved = {
  ...workflow(
    [
      shell("work", "exit {{workflow.parameters.code}}"),
      { name: "gated", steps: [[{ name: "gate", template: "gate" }], [{ name: "work", template: "work" }]] },
      { name: "gate", suspend: {} },
      withTeardown("making"),
      shell("undo", "true"),
    ],
    { arguments: parameters({ code: "0" }) },
    { name: "approved" },
  ),
  kind: "WorkflowTemplate",
};
const referring = (spec = {}, rest = {}) => ({
  ...workflow([]),
  spec: { workflowTemplateRef: { name: "approved" }, ...spec },
  ...rest,
});
const failing = { arguments: parameters({ code: "1" }) };
const ownPatch = JSON.stringify({ containers: [{ name: "main", command: ["echo", "OWN"] }] });

async function ownPodsOf(cluster: TestNamespace, name: string) {
  return (await cluster.childrenOf(name)).filter(({ spec }) => JSON.stringify(spec).includes("OWN"));
}

describe.concurrent("under workflowRestrictions", () => {
  const cluster = useCluster({ config, ownImage: true });
  beforeAll(() => api.create(cluster.path("workflowtemplates"), approved).then(() => {}));
  const edit = (name: string, patch: object) => api.patch(cluster.path("workflows", name), patch);

  test("a run of a template, with its own arguments, succeeds", async () => {
    const run = await cluster.run(
      referring({ priority: 1, artifactGC: { strategy: "Never" } }, { status: { startedAt: null } }),
    );
    expect(run.status.phase).toBe("Succeeded");
  });

  const job = JSON.stringify({
    template: { spec: { restartPolicy: "Never", containers: [{ name: "main", ...own.container }] } },
  });
  const spec = { entrypoint: "work", templates: [own] };
  test.for([
    ["no reference", workflow([own]), "must use workflowTemplateRef"],
    ["a template of its own", referring({ templates: [own] }), "only the template may set templates"],
    [
      "a patch and an account",
      referring({ podSpecPatch: ownPatch, serviceAccountName: "admin" }),
      "podSpecPatch, serviceAccountName",
    ],
    ["a hook", referring({ hooks: { exit: { template: "undo" } } }), "only the template may set hooks"],
    ["a patch for artifactGC", referring({ artifactGC: { podSpecPatch: ownPatch } }), "artifactGC.podSpecPatch"],
    [
      "a Job",
      referring({}, { metadata: { generateName: "job-", annotations: { "wakeless.dev/job": job } } }),
      "must use",
    ],
    ["a stored spec", referring({}, { status: { storedWorkflowTemplateSpec: spec } }), "did not begin under them"],
    ["a frozen spec", referring({}, { status: { resolvedSpec: spec, restriction: "held" } }), undefined],
    [
      "stored templates",
      referring({}, { status: { storedTemplates: { "namespaced/approved/work": own } } }),
      "did not begin",
    ],
    [
      "a status that is under way",
      referring(
        {},
        { status: { phase: "Running", startedAt: "2020-01-01T00:00:00Z", storedWorkflowTemplateSpec: spec } },
      ),
      "did not begin under them",
    ],
  ] as const)("a run with %s runs nothing of its own", async ([, manifest, message]) => {
    const { metadata, status } = await cluster.run(manifest);
    expect([status.phase, status.message]).toEqual(
      message ? ["Error", expect.stringContaining(message)] : ["Succeeded", undefined],
    );
    expect(await ownPodsOf(cluster, metadata.name)).toEqual([]);
  });

  test("an edit of its spec or status does not reach a run under way", async () => {
    const name = await cluster.create(referring({ entrypoint: "gated" }));
    await cluster.waitForRun(name, "wait", (run) => JSON.stringify(run.status?.nodes ?? "").includes("Suspend"));
    await edit(name, {
      spec: { templates: [own], podSpecPatch: ownPatch },
      status: { storedWorkflowTemplateSpec: spec },
    });
    await cluster.cli(["resume", name]);
    expect((await cluster.waitForCleanup(name)).status.phase).toBe("Succeeded");
    expect(await ownPodsOf(cluster, name)).toEqual([]);
  });

  test.for([
    ["our", (name: string) => cluster.cli(["retry", name])],
    ["Argo's", (name: string) => argo(cluster, "retry", name)],
  ] as const)("%s retry takes up no edit, not even one that has since been undone", async ([, retry]) => {
    const name = (await cluster.run(referring({ ...failing, entrypoint: "making" }))).metadata.name;
    await edit(name, { spec: { podSpecPatch: ownPatch } });
    await retry(name);
    await cluster.waitForRun(name, "be refused", (run) => run.status?.message?.includes("may set podSpecPatch"));
    await cluster.waitForCleanup(name);
    await edit(name, { spec: { podSpecPatch: null, arguments: parameters({ code: "0" }) } });
    await retry(name);
    await cluster.waitForRun(name, "succeed", (run) => run.status?.phase === "Succeeded");
    await cluster.waitForCleanup(name);
    expect(await ownPodsOf(cluster, name)).toEqual([]);
  });

  test.runIf(onTestCluster)("no pod collects an artifact that a forged status claims", async () => {
    const s3 = { endpoint: "127.0.0.1:1", bucket: "b", key: "k" };
    const node = {
      id: "forged",
      name: "forged",
      type: "Pod",
      phase: "Succeeded",
      outputs: { artifacts: [{ name: "a", s3 }] },
    };
    const storedWorkflowTemplateSpec = {
      ...spec,
      artifactGC: { strategy: "OnWorkflowCompletion", podSpecPatch: ownPatch },
    };
    const status = {
      phase: "Running",
      startedAt: "2999-01-01T00:00:00Z",
      nodes: { forged: node },
      storedWorkflowTemplateSpec,
    };
    await cluster.create(referring({}, { metadata: { name: "forged" }, status }));
    await cluster.waitForRun("forged", "be blocked", (run) =>
      conditionOf(run, "CleanedUp")?.message?.includes("vouch"),
    );
    expect(await cluster.childrenOf("forged")).toEqual([]);
  });
});

describe("once workflowRestrictions come in", () => {
  const cluster = useCluster();

  test("a run under way may end, and an earlier one cannot be retried", async () => {
    const ended = await cluster.run(workflow([shell("work", "exit 1")]));
    const going = await cluster.create(workflow([{ name: "gate", suspend: {} }]));
    await cluster.waitForRun(going, "wait", (run) => run.status?.phase === "Running");
    await cluster.controller.restart({ config });
    await cluster.cli(["resume", going]);
    expect((await cluster.waitForCleanup(going)).status.phase).toBe("Succeeded");

    const { name } = ended.metadata;
    await api.patch(cluster.path("workflows", name), { spec: { templates: [own] } });
    await cluster.cli(["retry", name]);
    await cluster.waitForRun(name, "be refused", (run) => run.status?.message?.includes("did not begin under them"));
    expect(await ownPodsOf(cluster, name)).toEqual([]);
  });
});
