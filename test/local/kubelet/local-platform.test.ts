import { spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { expand } from "../../../src/backends/local/kubelet/configuration/environment.ts";
import { MAX_LOG_FILE_BYTES } from "../../../src/backends/local/kubelet/logs.ts";
import { reapRun } from "../../../src/backends/local/kubelet/reap.ts";
import { hostRuntime } from "../../../src/backends/local/runtimes/host/host.ts";
import { birthOf } from "../../../src/backends/local/runtimes/process-table.ts";
import { ImageError } from "../../../src/backends/local/runtimes/runtime.ts";
import { LABEL, SCRIPT_VOLUME } from "../../../src/model/keys.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { openKubelet } from "./fixture.ts";
import { manifestOf, pod, sh, stateOf } from "./harness.ts";

const ANYHOW = { ifUnchanged: false };
const idle = (options?) => pod(sh("echo ready; exec sleep 300"), options);

describe("objects", () => {
  test("a pod runs only once its gate is lifted, and only once", async () => {
    const kubelet = await openKubelet("host");
    const file = join(temporaryFolder(), "ran");
    const manifest = pod(sh(`echo x >>${file}`));
    const gated = await kubelet.platform.create(manifest);
    const asCreated = structuredClone(gated);
    await kubelet.run(pod(sh("true")));
    expect([existsSync(file), gated.spec.nodeName]).toEqual([false, undefined]);
    expect(await kubelet.platform.create(manifest)).toBe(gated);

    expect(await kubelet.platform.ungate(gated)).toMatchObject({ spec: { nodeName: "local" } });
    await kubelet.platform.ungate(gated);
    const ended = await kubelet.ended(gated);
    expect(await kubelet.platform.ungate(gated)).toBe(ended);
    expect(readFileSync(file, "utf8")).toBe("x\n");
    expect(gated).toEqual(asCreated);
    const versions = kubelet.changes.map(({ metadata }) => Number(metadata.resourceVersion));
    expect(versions).toEqual([...new Set(versions)].sort((one, other) => one - other));
  });

  test("a call acts only on the UID, and where asked the version, that it names", async () => {
    const kubelet = await openKubelet("host");
    const { platform } = kubelet;
    const first = await platform.create(idle({ name: "same" }));
    await platform.delete(first, ANYHOW);
    expect(await platform.release(first)).toBeUndefined();

    const second = await kubelet.startUntilReady(idle({ name: "same" }));
    const stale = kubelet.changes.find(({ metadata }) => metadata.uid === second.metadata.uid);
    expect(await platform.delete(first, ANYHOW)).toBeUndefined();
    expect(await platform.delete(stale, { ifUnchanged: true })).toBe(second);
    expect(await platform.stop(stale, { message: "late" })).toBe(second);
    expect(await platform.collect(second)).toBeUndefined();
  });

  test("a released pod is retained, and a deleted one goes when it ends", async () => {
    const kubelet = await openKubelet("host");
    const running = await kubelet.startUntilReady(idle());
    const released = await kubelet.platform.release(running);
    expect(released?.metadata).toMatchObject({ finalizers: [], labels: { [LABEL.completed]: "true" } });
    await kubelet.platform.delete(running, ANYHOW);
    await kubelet.until(() => kubelet.gone.length > 0);
    expect(stateOf(await kubelet.ended(running)).terminated.exitCode).toBe(143);
    expect(await kubelet.platform.listChildren()).toEqual([]);
  });

  test("a deleted claim stays for as long as a live pod names it", async () => {
    const kubelet = await openKubelet("host");
    const claim = await kubelet.platform.create(manifestOf("PersistentVolumeClaim", "work"));
    const volumes = [{ name: "work", persistentVolumeClaim: { claimName: "work" } }];
    const user = await kubelet.startUntilReady(idle({ name: "user", spec: { volumes } }));
    expect(await kubelet.platform.delete(claim, ANYHOW)).toBeDefined();
    await expect(kubelet.platform.unprotect(claim)).rejects.toThrow("pod user");
    await kubelet.platform.stop(user, { message: "done" });
    await kubelet.until(() => kubelet.gone.includes("work"));
  });

  test.for([
    ["a pod's name", pod(sh("true"), { name: "../out" })],
    ["a claim's name", manifestOf("PersistentVolumeClaim", "..")],
    ["a container's name", pod(sh("true", { name: "a/../../b" }))],
    ["a volume's name", pod(sh("true"), { spec: { volumes: [{ name: "/../../v", emptyDir: {} }] } })],
    ["a mount with no volume", pod(sh("true", { volumeMounts: [{ name: SCRIPT_VOLUME, mountPath: "/x" }] }))],
    ["a patched-in gRPC probe", pod(sh("true", { readinessProbe: { grpc: { port: 1 } } }))],
  ])("%s can get it denied", async ([, manifest]) => {
    const { platform } = await openKubelet("host");
    await expect(platform.create(manifest)).rejects.toMatchObject({ kind: "denied" });
    expect(await platform.listChildren()).toEqual([]);
  });
});

describe("pods", () => {
  test("those beyond maxPods wait their turn, in order, and can be deleted meanwhile", async () => {
    const kubelet = await openKubelet("host", { maxPods: 1 });
    const file = join(temporaryFolder(), "order");
    const holder = await kubelet.startUntilReady(idle());
    const [a, b, c] = await Promise.all(
      ["a", "b", "c"].map((name) => kubelet.start(pod(sh(`echo ${name} >>${file}`)))),
    );
    expect(a.spec.nodeName).toBeUndefined();
    expect(a.status.conditions).toMatchObject([{ type: "PodScheduled", status: "False", reason: "Unschedulable" }]);
    await kubelet.platform.delete(b, ANYHOW);
    await kubelet.platform.delete(holder, ANYHOW);
    await kubelet.ended(c);
    expect(readFileSync(file, "utf8")).toBe("a\nc\n");
  });

  test("activeDeadlineSeconds fails it in the kubelet's words", async () => {
    const kubelet = await openKubelet("host");
    expect((await kubelet.run(idle({ spec: { activeDeadlineSeconds: 1 } }))).pod.status).toMatchObject({
      phase: "Failed",
      reason: "DeadlineExceeded",
      message: "Pod was active on the node longer than the specified deadline",
    });
  });

  test("a failed init container keeps the rest from starting", async () => {
    const kubelet = await openKubelet("host");
    const initContainers = ["echo 1", "echo 2; exit 4", "echo 3"].map((script, index) =>
      sh(script, { name: `i${index}` }),
    );
    const { pod: ended } = await kubelet.run(pod(sh("echo main"), { spec: { initContainers } }));
    expect([ended.status.phase, kubelet.outputOf(ended)]).toEqual(["Failed", "1\n2\n"]);
    expect(ended.status.initContainerStatuses.map(({ state }) => state.terminated?.exitCode)).toEqual([
      0,
      4,
      undefined,
    ]);
    expect(stateOf(ended)).toEqual({ waiting: { reason: "PodInitializing" } });
  });

  test("main's outputs can be had while another container still runs", async () => {
    const kubelet = await openKubelet("host");
    const containers = [sh("echo done", { name: "main" }), sh("echo other; exec sleep 300", { name: "other" })];
    const started = await kubelet.start(pod({}, { spec: { containers } }));
    const half = await kubelet.seen(started, (seen) => stateOf(seen)?.terminated);
    expect(half.status.phase).toBe("Running");
    expect(await kubelet.platform.collect(half)).toMatchObject({ outputs: { result: { content: "done\n" } } });
  });

  test("a missing Secret makes it wait until it is deleted", async () => {
    const kubelet = await openKubelet("host");
    const started = await kubelet.start(pod(sh("echo ran", { envFrom: [{ secretRef: { name: "absent" } }] })));
    expect(await kubelet.waiting(started, "CreateContainerConfigError")).toContain('secret "absent" not found');
    await kubelet.platform.delete(started, ANYHOW);
    const ended = await kubelet.ended(started);
    expect([stateOf(ended).terminated.reason, kubelet.outputOf(ended)]).toEqual(["ContainerStatusUnknown", ""]);
  });

  test("a projected file cannot be put outside its volume", async () => {
    const kubelet = await openKubelet("host");
    const items = [{ path: "../../../../out", fieldRef: { fieldPath: "metadata.name" } }];
    const spec = { volumes: [{ name: SCRIPT_VOLUME, downwardAPI: { items } }] };
    const volumeMounts = [{ name: SCRIPT_VOLUME, mountPath: "/argo/staging" }];
    const started = await kubelet.start(pod(sh("true", { volumeMounts }), { spec }));
    expect(await kubelet.waiting(started, "CreateContainerConfigError")).toContain("without '..'");
    expect(existsSync(join(kubelet.folder, "../out"))).toBe(false);
  });

  test("a failed pull is tried again", async () => {
    const outcomes = [new ImageError("ErrImagePull", "registry down")];
    const pull = async () => (outcomes.length > 0 ? Promise.reject(outcomes.pop()) : "id");
    const kubelet = await openKubelet({ ...hostRuntime(), pull });
    const step = await kubelet.run(pod(sh("echo recovered")));
    expect(step.stdout).toBe("recovered\n");
    expect(await kubelet.waiting(step.pod, "ErrImagePull")).toBe("registry down");
    expect(await kubelet.waiting(step.pod, "ImagePullBackOff")).toContain("registry down");
  });

  test("it has not ended until its container has been removed", async () => {
    const host = hostRuntime();
    let isRefusing = true;
    const remove = async () => (isRefusing ? Promise.reject(new Error("engine busy")) : undefined);
    const kubelet = await openKubelet({
      ...host,
      start: async (launch) => ({ ...(await host.start(launch)), remove }),
    });
    const started = await kubelet.start(pod(sh("true")));
    expect((await kubelet.until(() => kubelet.events[0])).message).toContain("engine busy");
    expect(await kubelet.platform.refresh(started)).toMatchObject({ status: { phase: "Running" } });
    isRefusing = false;
    expect((await kubelet.ended(started)).status.phase).toBe("Succeeded");
  });

  test("its log is capped, and keeps the end", async () => {
    const kubelet = await openKubelet("host", { onOutput: () => undefined });
    const script = `head -c ${2.5 * MAX_LOG_FILE_BYTES} /dev/zero; printf '\\na\\nb\\nc'; exit 1`;
    const step = await kubelet.run(
      pod(sh(script, { terminationMessagePolicy: "FallbackToLogsOnError" }), { name: "loud" }),
    );
    const logs = join(kubelet.folder, "logs/loud");
    const sizes = readdirSync(logs).map((name) => statSync(join(logs, name)).size);
    expect(sizes.map((size) => size <= MAX_LOG_FILE_BYTES)).toEqual([true, true]);
    expect(await kubelet.platform.tailLog(step.pod, 2)).toBe("b\nc");
    expect(step.message).toMatch(/a\nb\nc$/);
  });

  test("the log of a pod with no main container is that of its first", async () => {
    const kubelet = await openKubelet("host");
    const manifest = pod(sh("echo from the worker"));
    manifest.spec.containers[0].name = "worker";
    const ended = await kubelet.ended(await kubelet.start(manifest));
    expect(await kubelet.platform.tailLog(ended, 1)).toBe("from the worker\n");
  });

  test("it can read its own resources", async () => {
    const kubelet = await openKubelet("host");
    const env = Object.entries({ A: ["limits.cpu", "1m"], B: ["limits.cpu"], C: ["requests.memory", "1Mi"] }).map(
      ([name, [resource, divisor]]) => ({ name, valueFrom: { resourceFieldRef: { resource, divisor } } }),
    );
    const resources = { limits: { cpu: "700m", memory: "1.5Gi" } };
    expect((await kubelet.run(pod(sh("echo $A $B $C", { env, resources })))).stdout).toBe("700 1 1536\n");
  });

  test.for([
    ["$(A)$(A)", "$(B)$(B)"],
    ["$$(A) $$$(B) $$", "$(A) $b $"],
    ["$(unknown$$) $A $(", "$(unknown$$) $A $("],
    ["$(A $$", "$(A $"],
  ])("%s expands to %s", ([text, expected]) => {
    expect(expand(text, new Map(Object.entries({ A: "$(B)", B: "b" })))).toBe(expected);
  });
});

describe("a later process", () => {
  test("finds what is retained despite a torn record, starts nothing, and can delete it all", async () => {
    const first = await openKubelet("host");
    await first.platform.create(manifestOf("PersistentVolumeClaim", "work"));
    await first.platform.create(manifestOf("PodDisruptionBudget", "budget"));
    await first.platform.release((await first.run(pod(sh("echo hi"), { name: "step" }))).pod);
    await first.platform.close();
    mkdirSync(join(first.folder, "claims/work/data"), { recursive: true });
    appendFileSync(join(first.folder, "children.jsonl"), '\n{"child":{"kind":"Po');

    const second = await openKubelet(undefined, {}, first.folder);
    const retained = await second.platform.listChildren();
    expect(retained).toEqual(await first.platform.listChildren());
    await expect(second.platform.create(idle())).rejects.toMatchObject({ kind: "denied" });
    for (const child of retained) await second.platform.delete(child, ANYHOW);
    expect(second.gone).toEqual(["work", "budget", "step"]);
    expect(readdirSync(join(first.folder, "claims"))).toEqual([]);
    expect(await (await openKubelet(undefined, {}, first.folder)).platform.listChildren()).toEqual([]);
  });

  test.runIf(process.platform === "linux")("spares a stranger that has a recorded process ID", async () => {
    const folder = temporaryFolder();
    const stranger = spawn("sleep", ["300"], { detached: true, stdio: "ignore" });
    onTestFinished(() => void stranger.kill());
    const pid = Number(stranger.pid);
    const birth = String(birthOf(pid));
    const reapWith = (...births: string[]) => {
      writeFileSync(join(folder, "traces.jsonl"), births.map((at) => JSON.stringify({ pid, birth: at })).join("\n"));
      return reapRun(folder);
    };
    await reapWith(`${birth}0`, `another-boot${birth}`);
    expect(birthOf(pid)).toBe(birth);
    await reapWith(birth);
    expect(birthOf(pid)).toBeUndefined();
  });
});
