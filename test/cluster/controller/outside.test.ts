// What a run takes from other objects: templates, ConfigMaps, caches, a schedule, a pull secret.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, test } from "vitest";
import { REGISTRY } from "../../../tools/testcluster/stand-ins.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { conditionOf, inputs, nodeNamed, parameters, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, sharedScene } from "../cleanup/support/scene.ts";

const ARGO = "/apis/argoproj.io/v1alpha1";
const NODE_ADDRESS = "10.96.0.1";
const LOGIN = Buffer.from("ci:not-for-anyone-else").toString("base64");

const scene = sharedScene();
const argoPath = (plural: string) => `${ARGO}/namespaces/${scene.namespace}/${plural}`;
const objectOf = (kind: string, name: string, spec: object) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind,
  metadata: { name },
  spec,
});

/** The cluster's registry behind a login. The node itself pulls every name from the open one. */
async function startPrivateRegistry() {
  const server = createServer(({ url: path, headers }, response) => {
    if (headers.authorization !== `Basic ${LOGIN}`)
      return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    const upstream = request({ ...REGISTRY, path, headers: { accept: headers.accept } }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    return upstream.end();
  });
  await once(server.listen(0, NODE_ADDRESS), "listening");
  return { server, host: `${NODE_ADDRESS}:${(server.address() as AddressInfo).port}` };
}

describe.concurrent("a run", () => {
  test("takes its spec, a template and a parameter from other objects, and the next finds its result cached", async ({
    onTestFinished,
  }) => {
    const { namespace } = scene;
    const greet = shell("greet", "echo {{inputs.parameters.word}} {{workflow.name}} > /tmp/out", {
      ...inputs("word"),
      outputs: { parameters: [{ name: "said", valueFrom: { path: "/tmp/out" } }] },
      memoize: { key: "greet-{{inputs.parameters.word}}", cache: { configMap: { name: "results" } } },
    });
    const step = {
      name: "greet",
      templateRef: { name: namespace, template: "greet", clusterScope: true },
      arguments: parameters({ word: "{{workflow.parameters.word}}" }),
    };
    const word = { name: "word", valueFrom: { configMapKeyRef: { name: "words", key: "greeting" } } };
    const { spec } = workflow([{ name: "main", steps: [[step]] }], { arguments: { parameters: [word] } });
    const labels = { "workflows.argoproj.io/configmap-type": "Parameter" };
    onTestFinished(() => api.delete(`${ARGO}/clusterworkflowtemplates/${namespace}`));
    await api.create(
      `${ARGO}/clusterworkflowtemplates`,
      objectOf("ClusterWorkflowTemplate", namespace, { templates: [greet] }),
    );
    await api.create(argoPath("workflowtemplates"), objectOf("WorkflowTemplate", "pipeline", spec));
    await api.create(scene.path("configmaps"), { metadata: { name: "words", labels }, data: { greeting: "hello" } });
    const runOf = (name: string, template = "pipeline") =>
      scene.run(objectOf("Workflow", name, { workflowTemplateRef: { name: template } }));

    const [first, second, third] = [await runOf("first"), await runOf("second"), await runOf("third", "absent")];

    const outputs = { parameters: [{ name: "said", value: "hello first" }] };
    expect(nodeNamed(first, "greet")).toMatchObject({ outputs, memoizationStatus: { hit: false } });
    expect(nodeNamed(second, "greet")).toMatchObject({ outputs, memoizationStatus: { hit: true, key: "greet-hello" } });
    expect([second.status.phase, await scene.history.podsOf("second")]).toEqual(["Succeeded", []]);
    expect(Object.keys(first.status.storedTemplates)).toContain(`cluster/${namespace}/greet`);
    expect([third.status.phase, third.status.message]).toEqual(["Error", expect.stringContaining("absent")]);
  });

  test("that was missed is caught up by its CronWorkflow, counted, and deleted with it", async () => {
    const { spec: workflowSpec } = workflow([shell("main", "test -n '{{workflow.scheduledTime}}'")]);
    const newYear = Date.UTC(new Date().getUTCFullYear(), 0, 1) / 1000;
    const spec = { schedules: ["@yearly"], timezone: "UTC", startingDeadlineSeconds: 367 * 86_400, workflowSpec };
    const annotations = { "cronworkflows.argoproj.io/last-used-schedule": "CRON_TZ=UTC @yearly" };
    const path = `${argoPath("cronworkflows")}/yearly`;
    await api.create(argoPath("cronworkflows"), {
      ...objectOf("CronWorkflow", "yearly", spec),
      metadata: { name: "yearly", annotations },
      status: { lastScheduledTime: "2020-01-01T00:00:00Z" },
    });

    await waitFor("the run to be counted", async () => (await api.get(path)).status.succeeded > 0, PATIENCE);

    const lastScheduledTime = new Date(newYear * 1000).toISOString().replace(".000", "");
    expect((await api.get(path)).status).toEqual({
      active: [],
      conditions: [],
      failed: 0,
      succeeded: 1,
      phase: "Active",
      lastScheduledTime,
    });
    expect(await scene.history.podsOf(`yearly-${newYear}`)).toHaveLength(1);
    await api.delete(path);
    await scene.history.whenGone("workflows", `yearly-${newYear}`);
  });

  test("whose fan-out outgrows its Workflow succeeds, says what it leaves out, and is cleaned up", async () => {
    // Each node holds a copy, and the copies are too far apart for compression to see that.
    const ballast = randomBytes(90_000).toString("hex");
    const call = {
      name: "each",
      template: "pause",
      withSequence: { count: "40" },
      arguments: parameters({ text: "{{workflow.parameters.ballast}}" }),
    };
    const steps = [[{ name: "first", template: "first" }], [call]];
    const templates = [
      { name: "main", steps },
      shell("first", "true"),
      { name: "pause", ...inputs("text"), suspend: { duration: "0" } },
    ];

    const run = await scene.run(
      workflow(templates, { arguments: parameters({ ballast }), podGC: { strategy: "OnWorkflowCompletion" } }),
    );

    expect(run.status.phase, run.status.message).toBe("Succeeded");
    expect(conditionOf(run, "Abridged").message).toContain("leaves out 40 large values");
    expect([conditionOf(run, "CleanedUp").status, await scene.leftOf(run.metadata.name)]).toEqual(["True", []]);
    expect(await scene.history.podsOf(run.metadata.name)).toHaveLength(1);
  });

  test("finds a private image's entrypoint with its pull secret, or its service account's, if that is allowed", async (context) => {
    skipUnlessTestCluster(context, "stand-in images");
    const { server, host } = await startPrivateRegistry();
    context.onTestFinished(() => server.close().closeAllConnections());
    const mirrors = { [host]: `http://${host}` };
    const own = await ownScene(context, { config: { images: { mirrors } } });
    const imagePullSecrets = [{ name: "absent" }, { name: "login" }];
    const stringData = { ".dockerconfigjson": JSON.stringify({ auths: { [host]: { auth: LOGIN } } }) };
    await api.create(own.path("secrets"), {
      metadata: { name: "login" },
      type: "kubernetes.io/dockerconfigjson",
      stringData,
    });
    await api.create(own.path("serviceaccounts"), { metadata: { name: "puller" }, imagePullSecrets });
    const outputs = { parameters: [{ name: "out", valueFrom: { path: "/absent", default: "none" } }] };
    const main = { name: "main", container: { image: `${host}/team/distroless:1`, args: ["private"] }, outputs };
    const runWith = (spec: object) => own.run(workflow([main], spec));
    const refused = { phase: "Error", message: expect.stringContaining("the registry wants credentials") };

    expect((await runWith({ imagePullSecrets })).status).toMatchObject(refused);
    await own.controller.restart({ config: { images: { mirrors, usePullSecrets: true } } });
    const runs = await Promise.all([runWith({ imagePullSecrets }), runWith({ serviceAccountName: "puller" })]);

    for (const { metadata, status } of runs)
      expect([status.phase, await own.logOf(metadata.name)]).toEqual(["Succeeded", "private\n"]);
    expect((await runWith({})).status).toMatchObject(refused);
    expect(JSON.stringify(runs) + own.controller.log()).not.toContain(LOGIN);
  });
});
