// `why`, `logs` and `watch` against a real scheduler, kubelet and API server.
import { describe, expect, test } from "vitest";
import { RunService } from "../../src/service/run-service.ts";
import type { Explanation } from "../../src/views/why/parts.ts";
import { REGISTRY } from "../../tools/testcluster/stand-ins.ts";
import { disruptable } from "../support/attempts.ts";
import { temporaryFile, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { nodeNamed, nodesOf, shell, workflow } from "../support/workflows.ts";
import { PATIENCE } from "./cleanup/support/history.ts";
import { barePod, evict, readyPod } from "./verdicts/support.ts";

const FOREIGN = "example.com/backup";
const COLLECTED = { podGC: { strategy: "OnPodCompletion" } };

const cluster = useCluster({
  objectStore: true,
  args: ["--leader-elect=true"],
  config: { podDeleteDelay: 0, keptLogs: { lines: 2 } },
});

async function read(name: string) {
  const source = new RunService({ backend: "kubernetes", namespace: cluster.namespace, kubeconfig: testKubeconfig() });
  return { source, run: await source.get({ namespace: cluster.namespace, name }) };
}

/** Asks until the answer has the pattern, since Events and statuses arrive in their own time. */
async function why(name: string, pattern: RegExp) {
  let last: Explanation | undefined;
  const ask = async () => {
    const { source, run } = await read(name);
    last = await source.why(run);
    const text = last.sentences.join("\n");
    return pattern.test(text) && { ...last, text };
  };
  return waitFor(`an answer with ${pattern}`, ask, {
    ...PATIENCE,
    intervalMs: 1000,
    explain: () => JSON.stringify(last),
  });
}

describe.concurrent("why", () => {
  test("quotes the scheduler on an unschedulable pod", async () => {
    const name = await cluster.create(
      workflow([shell("main", "true", { nodeSelector: { "example.com/gpu": "yes" } })]),
    );

    const { text, next } = await why(name, /for a node to run on/);

    expect(text).toMatch(/The scheduler says: 0\/\d+ nodes are available: .*node affinity\/selector\.$/);
    expect(next.command).toContain(`kubectl describe pod ${name} -n ${cluster.namespace}`);
  });

  test("finds a missing Secret volume in the pod's Events", async () => {
    const container = { volumeMounts: [{ name: "keys", mountPath: "/keys" }] };
    const volumes = [{ name: "keys", secret: { secretName: "absent" } }];
    const name = await cluster.create(workflow([shell("main", "true", { container, volumes })]));

    const { text, next } = await why(name, /for a volume/);

    expect(text).toMatch(/Event FailedMount: .*secret "absent" not found/);
    expect(next.advice).toContain(`Create the Secret absent in namespace ${cluster.namespace}`);
  });

  test("names a full quota", async () => {
    // A resource of its own, so that the quota holds up no other test.
    const container = { resources: { limits: { "example.com/licence": "1" } } };
    const hard = { "requests.example.com/licence": "1" };
    await api.create(cluster.path("resourcequotas"), { metadata: { name: "licences" }, spec: { hard } });
    await waitFor(
      "the quota",
      async () => (await api.get(cluster.path("resourcequotas", "licences"))).status?.used,
      PATIENCE,
    );
    await api.create(cluster.path("pods"), barePod(container));
    const name = await cluster.create(workflow([shell("main", "true", { container })]));

    const { text, next } = await why(name, /for room in the quota licences/);

    expect(text).toContain("limited: requests.example.com/licence=1");
    expect(next.command).toContain("kubectl describe resourcequota licences");
  });

  test("names the step of another run that holds a lock", async () => {
    const locked = { name: "gate", suspend: {}, synchronization: { mutexes: [{ name: "db" }] } };
    const manifest = workflow([{ name: "main", steps: [[{ name: "migrate", template: "gate" }]] }, locked]);
    const holder = await cluster.create(manifest);
    await why(holder, /someone to resume it/);
    // A list, and the search for a lock's holders, go by the status, which follows the record.
    await cluster.waitForRun(holder, "show its gate", (run) =>
      nodesOf(run).some(({ type, phase }) => type === "Suspend" && phase === "Running"),
    );

    const { text, next } = await why(await cluster.create(manifest), /for the mutex db/);

    expect(text).toContain(`It is held by step migrate of run ${holder}.`);
    expect(next.command).toMatch(new RegExp(`^wakeless why ${holder} \\S+ -n ${cluster.namespace}`));
    const listed = await cluster.cli(["list", "--status", "suspended", "-o", "name"]);
    expect(listed.stdout).toBe(`${holder}\n`);
  });

  test("tells of an image that cannot be pulled, while it waits and once it has failed", async (context) => {
    skipUnlessTestCluster(context, "registry");
    const container = { image: `${REGISTRY.host}:${REGISTRY.port}/missing:1` };
    const [waiting, failed] = await Promise.all(
      ["5m", "1s"].map((startGracePeriod) =>
        cluster.create(workflow([shell("main", "true", { container, startGracePeriod })])),
      ),
    );

    expect((await why(waiting, /unable to pull its image for \d+s/)).text).toMatch(/missing:1.*startGracePeriod/s);
    const { text, next } = await why(failed, /^Run \S+ failed/);
    expect(text).toContain("(fault: User, reason: ImagePullBackOff)");
    expect(next.advice).toContain("Check the image's name and tag");
  });

  test("puts an eviction down to the infrastructure, and says why nothing replaced it", async () => {
    const name = await cluster.create(workflow([disruptable("main", 1)]));
    await evict(cluster, await readyPod(cluster, name, ""));

    const { text, next } = await why(name, /^Run \S+ failed/);

    expect(text).toContain("not the step's (fault: System, reason: EvictionByEvictionAPI).\nIt may have begun");
    expect(next.command).toContain(`wakeless retry ${name}`);
  });

  test("names a foreign finalizer, and its command frees the run", async () => {
    const name = await cluster.create(workflow([disruptable("main", 1)]));
    const pod = await readyPod(cluster, name, "");
    await api.patch(cluster.path("pods", pod), { metadata: { finalizers: ["wakeless.dev/result", FOREIGN] } });
    await api.delete(cluster.path("workflows", name));
    await waitFor(
      "our finalizer to go",
      async () => (await api.get(cluster.path("pods", pod))).metadata.finalizers.length === 1,
      PATIENCE,
    );

    const { text, next } = await why(name, /cleanup is blocked/);

    expect(text).toContain(`pod ${pod}: held by the finalizer ${FOREIGN}`);
    const { source, run } = await read(name);
    expect(await source.resources(run)).toEqual([
      { kind: "Pod", name: pod, state: "blocked", since: expect.any(String), reason: expect.stringContaining(FOREIGN) },
    ]);
    const words = next.command.split(" -n ")[0].replaceAll("'", "").split(" ").slice(1);
    await cluster.kubectl(words);
    await waitFor("the run to go", async () => !(await cluster.find(name)), PATIENCE);
  });

  test("says that no controller serves a run, by the Leases of its instance", async () => {
    const labels = { "workflows.argoproj.io/controller-instanceid": cluster.namespace };
    const { next } = await why(
      await cluster.create(workflow([shell("main", "true")], {}, { labels })),
      /No controller's Lease/,
    );
    expect(next.advice).toContain(`wakeless install --instance-id ${cluster.namespace}`);

    const { source, run } = await read(
      await cluster.create(workflow([{ name: "main", suspend: {} }], { shutdown: "Terminate" })),
    );
    await cluster.waitForEnd(run.metadata.name);
    const untouched = await source.why({ ...run, status: undefined });
    expect(untouched.sentences).toContain(`A controller is alive, and holds the Lease ${cluster.namespace}/wakeless.`);
  });
});

describe.concurrent("logs", () => {
  test("come from the archive or the kept lines once the pod is gone, or say how to have them kept", async (context) => {
    skipUnlessTestCluster(context, "object store");
    const templates = [
      shell("archived", "seq 3", { archiveLocation: { archiveLogs: true } }),
      shell("failed", "seq 4 6; exit 1"),
      shell("lost", "echo gone"),
    ];
    const main = { name: "main", dag: { tasks: templates.map(({ name }) => ({ name, template: name })) } };
    const ended = await cluster.run(workflow([main, ...templates], COLLECTED));

    const { stdout, stderr } = await cluster.cli(["logs", ended.metadata.name]);

    expect(stdout).toBe("archived | 1\narchived | 2\narchived | 3\nfailed | 5\nfailed | 6\n");
    expect(stderr).toMatch(/archived: .*its archived log.*\nfailed: .*its last lines.*\nlost: .*set archiveLogs: true/);
    const { source, run } = await read(ended.metadata.name);
    expect(await source.why(run)).toMatchObject({
      nodeId: nodeNamed(run, "failed").id,
      logLines: ["5", "6"],
    });
  });

  test("are followed from before the pod starts, beside submit --watch", async () => {
    const manifest = workflow([shell("main", "echo one; sleep 1; echo two; exit 2")], {}, { name: "followed" });
    const submitted = cluster.cli(["submit", temporaryFile(manifest), "--watch"]);
    await waitFor("the run", () => cluster.find("followed"), PATIENCE);

    const [logs, watch] = await Promise.all([cluster.cli(["logs", "followed", "--follow"]), submitted]);

    expect([logs.exitCode, logs.stdout, logs.stderr]).toEqual([0, "main | one\nmain | two\n", ""]);
    expect(watch.exitCode).toBe(1);
    expect(watch.stderr).toContain(`Follow it: wakeless watch followed -n ${cluster.namespace}`);
    expect(watch.stdout).toMatch(/✗ Run followed Failed.*exit code 2.*\| two\n\nNext: /s);
  });
});
