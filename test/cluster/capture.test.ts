import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { collectOutputs } from "../../src/backends/kubernetes/pods/collect.ts";
import { DEFAULT_HELPER_IMAGE, wrapPod } from "../../src/backends/kubernetes/pods/wrap.ts";
import type { CaptureRequest } from "../../src/model/children/capture.ts";
import { podSchema } from "../../src/model/children/child.ts";
import { hasFinished, mainTermination } from "../../src/model/children/pod-facts.ts";
import type { Container, PodSpec } from "../../src/model/manifest/schema/kubernetes.ts";
import { plainPod } from "../kubernetes/capture/pods.ts";
import { waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { inputs, nodeNamed, parameters, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";

const PATIENCE = { timeoutMs: 150_000, intervalMs: 250 };
const sh = (script: string) => ({ command: ["sh", "-c", script] });
const numbers = (count: number) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");
const whole = (content: string) => ({ result: { content }, files: [] });

describe.concurrent("a wrapped pod", () => {
  const cluster = useCluster({ startController: false });

  async function start(main: Partial<Container>, request?: Partial<CaptureRequest>, spec?: Partial<PodSpec>) {
    const plain = plainPod({ image: SHELL_IMAGE, ...main }, request, { hostname: "step", ...spec });
    const pod = await wrapPod(plain, { helperImage: DEFAULT_HELPER_IMAGE, entrypointOf: () => Promise.reject() });
    const name = `step-${randomUUID()}`;
    const path = cluster.path("pods", name);
    const metadata = { name, annotations: pod.metadata.annotations, finalizers: ["wakeless.dev/result"] };
    await api.create(cluster.path("pods"), { ...pod, metadata });
    const log = (container = "main") => cluster.logOf(name, container);
    const ifEnded = async () => {
      const found = podSchema.parse(await api.get(path));
      // A kubelet that stops a pod can report its final phase a moment before its containers' ends.
      return hasFinished(found) && mainTermination(found) ? found : undefined;
    };
    return {
      path,
      ready: () => waitFor("a first line", () => log().then(Boolean, () => false), PATIENCE),
      /** Waits for the whole pod, which shows that the collector ends by itself. */
      async end() {
        const ended = await waitFor("the pod to end", ifEnded, PATIENCE);
        const { exitCode, reason } = mainTermination(ended)!;
        const seen = { phase: ended.status.phase, exitCode, log: await log().catch(String) };
        return { seen, reason, ...(request && (await collectOutputs(ended, log))) };
      },
    };
  }

  type Started = Awaited<ReturnType<typeof start>>;
  async function sideBySide(main: Partial<Container>, meanwhile?: (pod: Started) => Promise<void>) {
    const run = async (request?: Partial<CaptureRequest>) => {
      const pod = await start(main, request);
      await meanwhile?.(pod);
      return pod.end();
    };
    const [plain, wrapped] = await Promise.all([run(), run({ result: true })]);
    return { plain, wrapped };
  }

  const stop = async (pod: Started) => {
    await pod.ready();
    await api.patch(pod.path, { spec: { activeDeadlineSeconds: 1 } });
  };

  test("gives the step the environment and arguments of a plain one", async () => {
    const env = Object.entries({ A: "$$(B)", B: "b", "dotted.and-dashed": "1", SHLVL: "5" }).map(([name, value]) => ({
      name,
      value,
    }));
    const args = ["ARGS=$(A) $(B) $$(B) $$$$ $(NONE)"];
    const { plain, wrapped } = await sideBySide({ command: ["env"], args, env });
    expect(plain.seen.log).toContain("ARGS=$(B) b $(B) $$ $(NONE)\n");
    expect(wrapped.seen.log.split("\n").sort()).toEqual(plain.seen.log.split("\n").sort());
  });

  test("gives it the same signal handling, and its own exit code although a daemon holds its output", async () => {
    const { plain, wrapped } = await sideBySide(sh("cat; grep SigIgn /proc/self/status; setsid sleep 600 & exit 127"));
    expect(plain.seen).toMatchObject({ phase: "Failed", exitCode: 127 });
    expect(wrapped.seen).toEqual(plain.seen);
    expect(wrapped).toMatchObject({ outputs: whole(plain.seen.log) });
    expect(wrapped.wrapped).toEqual({ terminated: false });
  });

  test("passes SIGTERM on, and delivers what the step prints then", async () => {
    // It lingers, since on a busy node even a plain pod's log can lack the end of a burst just before its exit.
    const script = "trap 'sleep 1; seq 5000; sleep 2; exit 3' TERM; echo ready; sleep 600 & wait";
    const { plain, wrapped } = await sideBySide(sh(script), stop);
    expect(plain.seen).toEqual({ phase: "Failed", exitCode: 3, log: `ready\n${numbers(5000)}` });
    expect(wrapped).toMatchObject({ seen: plain.seen, outputs: whole(plain.seen.log), wrapped: { terminated: true } });
  });

  test("cannot start a program that busybox has and the image has not", async () => {
    const { plain, wrapped } = await sideBySide({ command: ["ls"], env: [{ name: "PATH", value: "/none" }] });
    expect(plain.reason).toBe("StartError");
    expect(wrapped.seen.exitCode).toBe(plain.seen.exitCode);
    expect(wrapped.wrapped?.startError).toBe('exec: "ls": executable file not found in $PATH');
  });

  test("ends when the step runs out of memory", async () => {
    const { plain, wrapped } = await sideBySide({
      command: ["tail", "/dev/zero"],
      resources: { limits: { memory: "32Mi" } },
    });
    expect([plain.seen.exitCode, wrapped.seen.exitCode]).toEqual([137, 137]);
  });

  test("ends when the step is killed after its grace period, and invents no outputs", async () => {
    const pod = await start(
      sh("trap '' TERM; echo ready; sleep 600"),
      { result: true },
      { terminationGracePeriodSeconds: 1 },
    );
    await stop(pod);
    expect(await pod.end()).toMatchObject({ seen: { exitCode: 137 }, outputs: { lost: expect.any(String) } });
  });

  test("records the SIGTERM of a deletion, and keeps small outputs through it", async () => {
    const pod = await start(sh("trap 'echo saved; exit 0' TERM; echo ready; sleep 600 & wait"), { result: true });
    await pod.ready();
    await api.delete(pod.path);
    expect(await pod.end()).toMatchObject({ outputs: whole("ready\nsaved\n"), wrapped: { terminated: true } });
  });

  test("outlasts an output that is larger than the step's memory", async () => {
    const main = {
      ...sh("yes $(printf %0999d 0) | head -c 40000000; seq 60000"),
      resources: { limits: { memory: "24Mi" } },
    };
    const { outputs } = await (await start(main, { result: true })).end();
    expect(outputs).toEqual({ result: { problem: "too-large" }, files: [] });
  });

  test("delivers a message that the kubelet cuts short for the sake of other containers", async () => {
    const initContainers = [{ name: "other", image: SHELL_IMAGE, command: ["true"] }];
    const pod = await start(sh("seq 700"), { result: true }, { initContainers });
    expect((await pod.end()).outputs).toEqual(whole(numbers(700)));
  });

  test("works in a PID namespace that the containers share", async () => {
    const pod = await start(sh("sleep 600 & seq 5000"), { result: true }, { shareProcessNamespace: true });
    expect(await pod.end()).toMatchObject({ seen: { phase: "Succeeded" }, outputs: whole(numbers(5000)) });
  });
});

describe.concurrent(
  "a run in a restricted namespace with a quota, under an account with no rights and no token",
  () => {
    const cluster = useCluster();
    const podSettings = {
      serviceAccountName: "no-rights",
      securityContext: { runAsUser: 1234, runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
      volumes: [{ name: "work", emptyDir: {} }],
    };
    const container = {
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ["ALL"] },
      },
      resources: { requests: { cpu: "10m", memory: "16Mi" }, limits: { cpu: "1", memory: "64Mi" } },
      volumeMounts: [{ name: "work", mountPath: "/work" }],
      workingDir: "/work",
    };
    const fileOutput = { outputs: { parameters: [{ name: "file", valueFrom: { path: "file" } }] } };

    beforeAll(async () => {
      const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
      await api.patch(`/api/v1/namespaces/${cluster.namespace}`, { metadata: { labels } });
      await api.create(cluster.path("serviceaccounts"), {
        metadata: { name: "no-rights" },
        automountServiceAccountToken: false,
      });
      const hard = { "requests.cpu": "9", "requests.memory": "9Gi", "limits.cpu": "99", "limits.memory": "9Gi" };
      await api.create(cluster.path("resourcequotas"), { metadata: { name: "quota" }, spec: { hard } });
      await waitFor(
        "the quota to count",
        async () => (await api.get(cluster.path("resourcequotas", "quota"))).status?.used,
      );
    });

    /** Runs one step. Its result is captured because a later, skipped step refers to it. */
    async function runStep(template: { name: string }) {
      const reader = {
        name: "reader",
        template: "reader",
        when: "false",
        arguments: parameters({ text: "{{steps.step.outputs.result}}" }),
      };
      const steps = [[{ name: "step", template: template.name }], [reader]];
      const templates = [{ name: "main", steps }, template, shell("reader", "true", inputs("text"))];
      const run = await cluster.run(workflow(templates, podSettings));
      // No collector outlives its run.
      for (const pod of await cluster.childrenOf(run.metadata.name))
        expect(pod.status?.phase).toMatch(/Succeeded|Failed/);
      return nodeNamed(run, "step");
    }

    test("gives a plain step one container", async () => {
      const run = await cluster.run(workflow([shell("plain", "true", { container })], podSettings));
      const [pod] = await cluster.childrenOf(run.metadata.name);
      expect(pod).toMatchObject({ spec: { containers: [{ name: "main" }] }, status: { phase: "Succeeded" } });
      expect(pod).not.toHaveProperty("spec.initContainers");
    });

    test("captures in an image with no shell, whose entrypoint the registry knows", async (context) => {
      skipUnlessTestCluster(context, "stand-in images");
      const template = {
        name: "echo",
        container: { ...container, image: "example.test/distroless:1", args: ["no", "shell"] },
      };
      expect(await runStep(template)).toMatchObject({ phase: "Succeeded", outputs: { result: "no shell" } });
    });

    test("asks for a command when the entrypoint cannot be found", async (context) => {
      skipUnlessTestCluster(context, "stand-in images");
      const template = { name: "unknown", container: { ...container, image: "example.test/missing:1" } };
      expect(await runStep(template)).toMatchObject({ phase: "Error", message: expect.stringContaining("`command`") });
    });

    test("delivers 200 KB whole, as a result with no standard error and as a file", async () => {
      const script = "echo noise >&2; seq 36000 | tee file; echo noise >&2";
      const value = numbers(36_000).trimEnd();
      expect(value.length).toBeGreaterThan(200_000);
      const { outputs } = await runStep(shell("large", script, { container, ...fileOutput }));
      expect(outputs).toMatchObject({ result: value, parameters: [{ name: "file", value }] });
    });

    test("withholds a result over 256 KiB, and says so", async () => {
      const node = await runStep(shell("huge", "seq 60000", { container }));
      expect(node).toMatchObject({ phase: "Succeeded", message: expect.stringMatching(/withheld/) });
      expect(node.outputs?.result).toBeUndefined();
    });

    test("keeps the outputs and the termination message of a step that fails", async () => {
      const script = "umask 077; echo partial >file; printf why >/dev/termination-log; exit 127";
      expect(await runStep(shell("failing", script, { container, ...fileOutput }))).toMatchObject({
        phase: "Failed",
        message: expect.stringMatching(/^main: Error \(exit code 127\): why /),
        outputs: { exitCode: "127", parameters: [{ name: "file", value: "partial" }] },
      });
    });

    test.for([
      ["its command does not exist", { command: ["absent"] }],
      ["the runtime cannot even start the wrapper", { workingDir: "/etc/passwd" }],
    ] as const)("ends a step with a start error when %s", async ([, fault]) => {
      const node = await runStep(shell("broken", "true", { container: { ...container, ...fault } }));
      expect(node.message).toMatch(/^main: StartError \(exit code 128\)/);
    });
  },
);
