import { describe, expect, it } from "vitest";
import { expectEnding, fnv1a, outputsOf } from "../suite/graph.ts";
import { localPlace } from "../suite/place.ts";
import { behaviourSuite } from "../suite/suite.ts";
import { helping } from "../suite/templates.ts";
import { api } from "../support/cluster/api.ts";
import { onTestCluster, skipUnlessTestCluster } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { shell, workflow } from "../support/workflows.ts";

describe("on the cluster", () => {
  const cluster = useCluster({ objectStore: true });

  async function refusalOf(invalid: object) {
    const run = await cluster.run(invalid);
    expectEnding(run, "Failed");
    expect(run.status?.message).toMatch(/^invalid spec: /);
    expect(await cluster.childrenOf(run.metadata.name)).toEqual([]);
    return run.status?.message ?? "";
  }

  behaviourSuite({
    isolated: true,
    hasRepository: onTestCluster,
    skipIfUnavailable() {},
    run: (valid) => cluster.run(valid),
    refusalOf,
  });

  it.concurrent("saves outputs and logs through a sidecar before it stops that sidecar", async (context) => {
    skipUnlessTestCluster(context, "S3 server");
    const [host, port] = cluster.store.s3.endpoint.split(":");
    const forward = `trap 'exit 143' TERM; nc -ll -p 9000 -e nc ${host} ${port} & wait`;
    const s3 = { ...cluster.store.s3, endpoint: "127.0.0.1:9000", key: "through-proxy" };
    const script = "until netstat -ltn | grep -q :9000; do sleep 0.1; done; echo said; echo kept > /tmp/file";
    const step = shell("main", script, {
      sidecars: [helping("proxy", forward)],
      archiveLocation: { s3, archiveLogs: true },
      outputs: { artifacts: [{ name: "file", path: "/tmp/file", archive: { none: {} } }] },
    });
    expectEnding(await cluster.run(workflow([step])), "Succeeded");
    const stored = ["main.log", "file"].map(async (name) => String(await cluster.store.get(`${s3.key}/${name}`)));
    expect(await Promise.all(stored)).toEqual(["said\n", "kept\n"]);
  });

  it.concurrent("runs an unchanged manifest given to kubectl create", async () => {
    const name = await cluster.kubectl([
      "create",
      "-f",
      "examples/shared-volume.yaml",
      "-o",
      "jsonpath={.metadata.name}",
    ]);
    const run = await cluster.waitForCleanup(name);
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ lines: "2" });
  });

  it.concurrent("fails malformed workflows with the reason, while a neighbour succeeds", async () => {
    const neighbour = cluster.run(workflow([shell("main", "true")]));
    const loop = { name: "main", dag: { tasks: [{ name: "a", template: "main", depends: "a" }] } };
    expect(await refusalOf(workflow([loop]))).toContain("cycle");
    expect(await refusalOf(workflow([shell("main", "true")], { entrypoint: undefined }))).toContain("spec.entrypoint");
    expectEnding(await neighbour, "Succeeded");
  });

  it.concurrent("gives a plain step one container, Argo's pod name, and the pod settings", async () => {
    await api.create(cluster.path("serviceaccounts"), { metadata: { name: "worker" } });
    const forAll = {
      serviceAccountName: "worker",
      automountServiceAccountToken: false,
      securityContext: { runAsUser: 1234 },
      hostAliases: [{ ip: "192.0.2.1", hostnames: ["example.test"] }],
      imagePullSecrets: [{ name: "registry" }],
      dnsConfig: { options: [{ name: "ndots", value: "2" }] },
    };
    const nodeSelector = { "kubernetes.io/os": "linux" };
    const toleration = { key: "spot", operator: "Exists" };
    const step = shell("step", "id -u", {
      nodeSelector,
      tolerations: [toleration],
      metadata: { labels: { tier: "template" }, annotations: { run: "{{workflow.name}}" } },
      container: { resources: { requests: { cpu: "10m" } } },
      podSpecPatch: '{"containers": [{"name": "main", "resources": {"limits": {"memory": "64Mi"}}}]}',
    });
    const run = await cluster.run(
      workflow([{ name: "main", steps: [[{ name: "a", template: "step" }]] }, step], {
        ...forAll,
        nodeSelector: { overridden: "yes" },
        podMetadata: { labels: { tier: "workflow", team: "data" } },
      }),
    );
    expectEnding(run, "Succeeded");

    const { name } = run.metadata;
    const podName = `${name}-step-${fnv1a(`${name}[0].a`)}`;
    const [pod, ...others] = await cluster.childrenOf(name);
    expect(others).toEqual([]);
    expect(pod).toMatchObject({
      metadata: { name: podName, labels: { tier: "template", team: "data" }, annotations: { run: name } },
      spec: {
        ...forAll,
        nodeSelector,
        tolerations: expect.arrayContaining([toleration]),
        containers: [{ name: "main", resources: { requests: { cpu: "10m" }, limits: { memory: "64Mi" } } }],
      },
    });
    expect(pod?.spec).not.toHaveProperty("initContainers");
    expect(await cluster.logOf(podName)).toBe("1234\n");
  });
});

describe("in containers", () => {
  behaviourSuite(localPlace("container", (context) => skipUnlessTestCluster(context, "container engine")));
});
