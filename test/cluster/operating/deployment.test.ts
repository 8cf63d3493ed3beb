// One installation for the whole cluster, from `install` to `uninstall`. Its instance ID keeps it from other tests' runs.
import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pathOf } from "../../../tools/testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../../../tools/testcluster/namespaces.ts";
import { runCli, temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { deploymentPath, logOfReplica, replicasIn, scaleToNothing } from "../../support/cluster/deployed.ts";
import { onTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { ownImage } from "../../support/cluster/fixture.ts";
import { conditionOf, nodeNamed, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { Scene } from "../cleanup/support/scene.ts";
import {
  held,
  KEEP_NOTHING,
  NOTHING_LEFT,
  podNodesOf,
  sequence,
  usingClaim,
  WORK_MOUNT,
} from "../cleanup/support/steps.ts";

const INSTANCE_LABEL = "workflows.argoproj.io/controller-instanceid";
const RBAC = "/apis/rbac.authorization.k8s.io/v1";

/** The container's first process, by the ID that its runtime gave it. A pod's own first process cannot be killed from inside. */
function processOf({ status }) {
  const id = status.containerStatuses[0].containerID.split("//")[1];
  const isInside = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cgroup`, "utf8").includes(id);
    } catch {
      return false;
    }
  };
  const [pid, ...others] = readdirSync("/proc").filter((entry) => /^\d+$/.test(entry) && isInside(entry));
  expect({ pid, others }).toEqual({ pid: expect.any(String), others: [] });
  return Number(pid);
}

describe.skipIf(!onTestCluster)("a controller that `install` deployed", () => {
  const scene = new Scene();
  let home, instanceId, name, installArgs, installed, theirs, ledger, bystanders;

  const cli = (...args) => runCli([...args, "--instance-id", instanceId, "--kubeconfig", testKubeconfig()]);
  const ours = (templates, spec) => workflow(templates, spec, { labels: { [INSTANCE_LABEL]: instanceId } });
  const clusterParts = () =>
    [`clusterroles/${name}`, `clusterroles/${name}:reader`, `clusterrolebindings/${name}`].map(
      (path) => `${RBAC}/${path}`,
    );
  const ask = async ({ status }, path) => (await fetch(`http://${status.podIP}:9090${path}`)).text();
  const holder = async () => (await api.get(pathOf(home, "leases", name))).spec.holderIdentity;
  const leader = () =>
    waitFor(
      "a leader",
      async () => {
        const identity = await holder();
        return (await replicasIn(home)).find(({ metadata }) => identity.startsWith(`${metadata.name}_`));
      },
      PATIENCE,
    );

  /** An active run and its pod, as another instance's controller would have left them. */
  async function plantForeign(labels) {
    const status = { phase: "Running", startedAt: "2020-01-01T00:00:00Z" };
    const manifest = workflow([shell("main", "true")], {}, { labels, finalizers: ["wakeless.dev/cleanup"] });
    const run = await api.create(scene.path("workflows"), { ...manifest, status });
    const pod = await api.create(scene.path("pods"), {
      metadata: {
        generateName: "theirs-",
        labels: { ...labels, "wakeless.dev/run-uid": run.metadata.uid },
        finalizers: ["wakeless.dev/result"],
      },
      spec: { schedulingGates: [{ name: "wakeless.dev/recorded" }], containers: [{ name: "main", image: "busybox" }] },
    });
    return [
      [scene.path("workflows", run.metadata.name), run.metadata.resourceVersion],
      [scene.path("pods", pod.metadata.name), pod.metadata.resourceVersion],
    ];
  }

  /** Three steps that each note on a claim that they ran. The first waits for its cue. */
  function ledgerWorkflow() {
    const note = (step) => usingClaim(step, `echo ${step} >> /work/ledger`);
    const last = {
      ...usingClaim("last", "true"),
      outputs: { parameters: [{ name: "ledger", valueFrom: { path: "/work/ledger" } }] },
    };
    const first = held("first", { mounts: [WORK_MOUNT] });
    first.container.command[2] = `echo first >> /work/ledger; ${first.container.command[2]}`;
    return ours([sequence("main", "first", "second", "last"), first, note("second"), last], KEEP_NOTHING);
  }

  /** Starts a run that a later test needs. That test awaits it, and so reports its failure. */
  function beginAhead(manifest) {
    const beginning = scene.begin(manifest);
    beginning.catch(() => {});
    return beginning;
  }

  beforeAll(async () => {
    const [image] = await Promise.all([ownImage(), scene.open({ startController: false })]);
    instanceId = home = await createNamespace(api, "operator");
    name = `wakeless-${instanceId}`;
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await api.patch(`/api/v1/namespaces/${home}`, { metadata: { labels } });
    theirs = [...(await plantForeign({})), ...(await plantForeign({ [INSTANCE_LABEL]: "other" }))];
    const config = temporaryFile({ podDeleteDelay: 0, api: { retryMaxDelay: "1s" } });
    installArgs = ["install", "--image", image, "--controller-namespace", home, "--retain", "7d", "--config", config];
    installArgs.push("--lease-duration", "8s");
    installed = await cli(...installArgs, "--wait", "--timeout", "2m");
    expect(installed.exitCode, installed.stderr).toBe(0);
    ledger = beginAhead(ledgerWorkflow());
    bystanders = [1, 2, 3].map(() => beginAhead(ours([held("main", { mounts: [WORK_MOUNT] })], KEEP_NOTHING)));
  });

  afterAll(async () => {
    for (const path of clusterParts()) await api.delete(path);
    await Promise.all([scene.close(), home && removeNamespace(api, home)]);
  });

  test.concurrent(
    "is two replicas that are not root, of which one leads, and a second `install` changes nothing",
    async () => {
      const replicas = await replicasIn(home);
      expect((await Promise.all(replicas.map((pod) => ask(pod, "/readyz")))).sort()).toEqual([
        "leading\n",
        "standing by\n",
      ]);
      for (const pod of replicas)
        expect(readFileSync(`/proc/${processOf(pod)}/status`, "utf8")).toMatch(/^Uid:\s+65532\s/m);

      const [again, elsewhere, tooNarrow] = await Promise.all([
        cli(...installArgs),
        cli("install", "--image", "any", "-n", scene.namespace),
        cli("uninstall", "--yes", "-n", home),
      ]);
      const outcomes = ({ stdout }) =>
        stdout
          .split("\n")
          .filter((line) => line.includes(name))
          .map((line) => line.split(" ").at(-1));
      expect(outcomes(installed)).toEqual(Array(9).fill("created"));
      expect(outcomes(again)).toEqual(Array(9).fill("unchanged"));
      expect(elsewhere).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`in namespace ${home} already`) });
      expect(tooNarrow).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Leave out -n") });
    },
  );

  test.concurrent("shows a step that waits, a verdict, and a cleanup that is blocked, in its metrics", async () => {
    const pod = await leader();
    const until = (line) => waitFor(line, async () => (await ask(pod, "/metrics")).includes(line), PATIENCE);
    const metrics = {
      prometheus: [
        { name: "tries", help: "Tries", labels: [{ key: "status", value: "{{status}}" }], counter: { value: "1" } },
      ],
    };
    const steps = [
      shell("stuck", "true", { container: { image: "127.0.0.1:5000/missing" } }),
      shell("failing", "exit 1", { metrics }),
    ];
    const main = { name: "main", steps: [steps.map((step) => ({ name: step.name, template: step.name }))] };
    const run = await scene.create(ours([main, ...steps], KEEP_NOTHING));
    await until('wakeless_waiting_steps{reason="ImagePull"} 1');
    await until('wakeless_verdicts_total{fault="User"} 1');
    await until('argo_workflows_tries{status="Failed"} 1');

    const [claim] = await scene.childrenOf(run, "persistentvolumeclaims");
    const hold = (finalizers) =>
      api.patch(scene.path("persistentvolumeclaims", claim.metadata.name), { metadata: { finalizers } });
    await hold(["example.com/hold"]);
    await api.patch(scene.path("workflows", run), { spec: { shutdown: "Terminate" } });
    await until(`wakeless_blocked_cleanups{run_namespace="${scene.namespace}",kind="PersistentVolumeClaim"} 1`);

    await hold(null);
    const ended = await scene.waitForCleanup(run);
    expect(conditionOf(ended, "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(ended.spec.ttlStrategy).toEqual({ secondsAfterCompletion: 604_800 });
    expect(await ask(pod, "/metrics")).not.toMatch(/^wakeless_blocked_\w+\{/m);
  });

  test("loses nothing and repeats nothing when its leader is killed, and hands over on SIGTERM", async () => {
    const { name: run, pod } = await ledger;
    expect((await api.get(pathOf(home, "leases", name))).spec.leaseDurationSeconds).toBe(8);

    const [killed, identity] = [await leader(), await holder()];
    expect(await logOfReplica(killed)).not.toContain("forbidden");
    process.kill(processOf(killed), "SIGKILL");
    // It ends while nobody leads.
    await scene.cue(pod);
    await scene.waitForRun(run, "reach its second step", (current) => podNodesOf(current)[1]);
    expect(await holder()).not.toBe(identity);

    const successor = await leader();
    const { resourceVersion } = (await api.get(pathOf(home, "leases", name))).metadata;
    const changes = await api.open(
      "GET",
      `${pathOf(home, "leases")}?watch=true&resourceVersion=${String(resourceVersion)}`,
    );
    let leases = "";
    changes.on("data", (chunk) => (leases += chunk));
    await api.delete(pathOf(home, "pods", successor.metadata.name));
    const ended = await scene.waitForCleanup(run);
    // The run may end before a busy kubelet has signalled the leader.
    await waitFor("the leader to give up its lease", () => leases.includes('"holderIdentity":""'));
    changes.destroy();

    expect(ended.status.phase).toBe("Succeeded");
    expect(nodeNamed(ended, "last").outputs.parameters[0].value).toBe("first\nsecond");
    expect(await scene.history.startedPodsOf(run)).toHaveLength(3);
    expect(await scene.leftOf(run)).toEqual([]);
    expect(await logOfReplica(await leader())).not.toContain("forbidden");
  });

  test("is removed by `uninstall` while it is dead and runs are active, and leaves no finalizer", async () => {
    const [active, deleted, stripped] = await Promise.all(bystanders);
    await scaleToNothing(home, name);
    await api.patch(scene.path("workflows", stripped.name), { metadata: { finalizers: null } });
    for (const run of [deleted, stripped]) await api.delete(scene.path("workflows", run.name));
    const unstarted = await api.create(scene.path("workflows"), ours([shell("main", "true")]));

    const unconfirmed = await cli("uninstall");
    expect(unconfirmed).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--yes") });
    expect(unconfirmed.stderr).toContain(`Workflow ${scene.namespace}/${active.name}: Running`);
    expect(await api.find(deploymentPath(home, name))).toBeDefined();

    const { exitCode, stderr } = await cli("uninstall", "--yes");
    expect(exitCode, stderr).toBe(0);
    const ended = await scene.find(active.name);
    expect(ended.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Terminate'" });
    expect(await scene.leftOf(active.name)).toEqual([]);
    expect(await scene.find(deleted.name)).toBeUndefined();
    expect(await scene.find(unstarted.metadata.name)).toEqual(unstarted);
    const lists = ["workflows", "runrecords", "runrecordpages", "pods"].map((plural) =>
      api.list(`${scene.path(plural)}?labelSelector=${INSTANCE_LABEL}=${instanceId}`),
    );
    expect((await Promise.all(lists)).flat().flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);

    const inHome = ["configmaps", "serviceaccounts", "roles", "rolebindings", "poddisruptionbudgets", "leases"];
    const paths = [deploymentPath(home, name), ...clusterParts()];
    for (const path of [...paths, ...inHome.map((plural) => pathOf(home, plural, name))])
      expect(await api.find(path), path).toBeUndefined();
  });

  test("has written nothing, in all that time, to other instances' runs or their pods", async () => {
    for (const [path, version] of theirs) expect((await api.get(path)).metadata.resourceVersion, path).toBe(version);
  });
});
