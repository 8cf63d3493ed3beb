// What a step can count on. The tests of each runtime include these.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { reapRun } from "../../../src/backends/local/kubelet/reap.ts";
import { ANNOTATION, SCRIPT_PATH, SCRIPT_VOLUME } from "../../../src/model/keys.ts";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { driverPath, filesHolding, openKubelet, uniqueSleep } from "./fixture.ts";
import { manifestOf, pod, sh, stateOf } from "./harness.ts";

const SECRET = "s3cret-value";
export const supplied = [
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { colour: "blue", "a.b": "dotted" } },
  {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login" },
    data: { password: btoa(SECRET) },
    stringData: { key: `first 'line'\n${SECRET}` },
  },
  { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "existing" } },
];

const LOOP = "echo ready; while :; do sleep 0.05; done";
const secretEnv = (name: string, key: string) => ({ name, valueFrom: { secretKeyRef: { name: "login", key } } });

export function behavesLikeAKubelet(runtime: string) {
  test("reports the exit code, keeps standard error out of the result, and logs both", async () => {
    const kubelet = await openKubelet(runtime);
    const step = await kubelet.run(pod(sh("echo out >/dev/stdout; echo err >/dev/stderr; cat; exit 3")));
    expect(step).toMatchObject({ exitCode: 3, reason: "Error", stdout: "out\n", stderr: "err\n" });
    expect(step.pod.status.phase).toBe("Failed");
    expect((await kubelet.platform.tailLog(step.pod, 5)).split("\n").sort()).toEqual(["", "err", "out"]);
    expect(readdirSync(join(kubelet.folder, "scratch"))).toEqual(["pipes"]);
  });

  test("passes arguments as they are, apart from $(VAR) and $$", async () => {
    const kubelet = await openKubelet(runtime);
    const args = ["[%s]", "$(B)", "$$(A)", "$(NONE)", "", 'it\'s `x` \\ "$HOME"\n', "--help"];
    const env = [
      { name: "A", value: "a" },
      { name: "B", value: "$(A)b" },
    ];
    const { stdout } = await kubelet.run(pod({ command: ["printf"], args, env }));
    expect(stdout).toBe('[ab][$(A)][$(NONE)][][it\'s `x` \\ "$HOME"\n][--help]');
  });

  test("fills the environment from the pod and the supplied objects", async () => {
    const kubelet = await openKubelet(runtime, { supplied });
    const env = [
      { name: "UID", valueFrom: { fieldRef: { fieldPath: "metadata.labels['team']" } } },
      { name: "COLOUR", valueFrom: { configMapKeyRef: { name: "settings", key: "colour" } } },
      { name: "SPARE", valueFrom: { configMapKeyRef: { name: "none", key: "x", optional: true } } },
      secretEnv("KEY", "key"),
    ];
    const envFrom = [{ prefix: "my-", configMapRef: { name: "settings" } }, { secretRef: { name: "login" } }];
    const { stdout } = await kubelet.run(pod({ command: ["env"], env, envFrom }));
    for (const line of [
      "UID=data",
      "COLOUR=blue",
      "my-a.b=dotted",
      `password=${SECRET}`,
      `KEY=first 'line'\n${SECRET}`,
    ]) {
      expect(`\n${stdout}`).toContain(`\n${line}\n`);
    }
    expect(stdout).not.toContain("SPARE");
  });

  test("puts a Secret's value on no command line and in no lasting file", async () => {
    const kubelet = await openKubelet(runtime, { supplied });
    const env = [secretEnv("PASSWORD", "password"), secretEnv("KEY", "key")];
    const running = await kubelet.startUntilReady(pod(sh(LOOP, { env })));
    const ps = spawn("ps", ["-Aww", "-o", "args="]);
    expect((await ps.stdout.toArray()).join("")).not.toContain(SECRET);
    kubelet.platform.killAll();
    expect(stateOf(await kubelet.ended(running)).terminated.exitCode).toBe(137);
    expect(filesHolding(kubelet.folder, SECRET)).toEqual([]);
  });

  test("runs a script from its annotation", async () => {
    const kubelet = await openKubelet(runtime);
    const items = [{ path: "script", fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.script}']` } }];
    const volumeMounts = [{ name: SCRIPT_VOLUME, mountPath: "/argo/staging" }];
    const step = pod(
      { command: ["sh", "-c"], args: [SCRIPT_PATH], volumeMounts },
      {
        annotations: { [ANNOTATION.script]: "echo $((6 * 7))" },
        spec: { volumes: [{ name: SCRIPT_VOLUME, downwardAPI: { items, defaultMode: 0o755 } }] },
      },
    );
    expect(await kubelet.run(step)).toMatchObject({ reason: "Completed", stdout: "42\n" });
  });

  test("captures files from the working directory, and no part of what is too long or not text", async () => {
    const kubelet = await openKubelet(runtime);
    const script = `echo hi >a; ln -s a link; mkdir folder; mkfifo pipe; head -c 1048577 /dev/zero >big
      printf 'caf\\351' >latin
      head -c 2000000 /dev/zero | tr '\\0' x; echo end`;
    const files = ["a", "link", "none", "folder", "pipe", "big", "latin"];
    const { outputs } = await kubelet.run(pod(sh(script, { workingDir: "some/where" }), { files }));
    expect(outputs.result).toEqual({ problem: "too-large" });
    const [hi, unreadable] = [{ content: "hi\n" }, { problem: "unreadable" }];
    expect(outputs.files).toEqual([
      hi,
      hi,
      unreadable,
      unreadable,
      unreadable,
      { problem: "too-large" },
      { problem: "not-utf8" },
    ]);
  });

  test("tells a missing command from an exit with 127", async () => {
    const kubelet = await openKubelet(runtime);
    expect(await kubelet.run(pod({ command: ["no-such-program"] }))).toMatchObject({
      exitCode: 128,
      reason: "StartError",
      message: expect.stringContaining("no-such-program"),
    });
    expect(await kubelet.run(pod(sh("no-such-program")))).toMatchObject({ exitCode: 127, reason: "Error" });
  });

  test("fails a stopped pod although it exits with 0, and still captures its outputs", async () => {
    const kubelet = await openKubelet(runtime);
    const running = await kubelet.startUntilReady(pod(sh(`trap 'echo bye; exit 0' TERM; ${LOOP}`)));
    await kubelet.platform.stop(running, { message: "told to" });
    const ended = await kubelet.ended(running);
    expect(ended.status).toMatchObject({ phase: "Failed", reason: "DeadlineExceeded" });
    expect(ended.metadata.annotations[ANNOTATION.stopped]).toBe("told to");
    expect(stateOf(ended).terminated.exitCode).toBe(0);
    expect(await kubelet.platform.collect(ended)).toMatchObject({ outputs: { result: { content: "ready\nbye\n" } } });
  });

  test("kills a deleted pod after its grace period, keeps the record until it is released, and the log for longer", async () => {
    const kubelet = await openKubelet(runtime);
    const spec = { terminationGracePeriodSeconds: 1 };
    const running = await kubelet.startUntilReady(pod(sh(`trap '' TERM; ${LOOP}`), { spec }));
    const deleted = await kubelet.platform.delete(running, { ifUnchanged: false });
    expect(deleted).toMatchObject({ metadata: { deletionGracePeriodSeconds: 1 }, status: { phase: "Running" } });
    const ended = await kubelet.ended(running);
    expect(stateOf(ended).terminated).toMatchObject({ exitCode: 137, reason: "Error" });
    expect(await kubelet.platform.tailLog(ended, 1)).toBe("ready\n");
    expect(await kubelet.platform.release(ended)).toBeUndefined();
    expect(kubelet.gone).toEqual([running.metadata.name]);
    expect(readFileSync(join(kubelet.folder, "logs", running.metadata.name, "main.log"), "utf8")).toBe("ready\n");
  });

  test("ends a pod that is deleted while it starts", async () => {
    const kubelet = await openKubelet(runtime);
    const sleep = uniqueSleep();
    const started = await kubelet.start(pod(sh(sleep.command), { spec: { terminationGracePeriodSeconds: 0 } }));
    await kubelet.seen(started, ({ status }) => status.phase === "Running");
    await kubelet.platform.delete(started, { ifUnchanged: false });
    expect((await kubelet.ended(started)).status.phase).toBe("Failed");
    expect(sleep.count()).toBe(0);
  });

  test("ends a step's background children with it", async () => {
    const kubelet = await openKubelet(runtime);
    const sleep = uniqueSleep();
    const escape = process.platform === "linux" ? "setsid" : "";
    const script = `trap 'exit 0' TERM; env -i ${sleep.command} & (${escape} ${sleep.command} &); ${LOOP}`;
    const running = await kubelet.startUntilReady(pod(sh(script)));
    await waitFor("both children", () => sleep.count() === 2);
    await kubelet.platform.delete(running, { ifUnchanged: false });
    expect((await kubelet.ended(running)).status.phase).toBe("Succeeded");
    expect(sleep.count()).toBe(0);
  });

  test("shields a step from Ctrl-C, and cleans up after kill -9", async () => {
    const folder = temporaryFolder();
    const sleep = uniqueSleep();
    const escape = process.platform === "linux" ? "setsid" : "";
    const manifests = [
      pod(sh("echo kept"), { name: "first" }),
      pod(sh(`${escape} ${sleep.command} & exec env -i ${sleep.command}`), { name: "second" }),
    ];
    const driver = spawn(process.execPath, [driverPath()], { detached: true });
    onTestFinished(() => (driver.kill("SIGKILL"), reapRun(folder)));
    driver.stdin.end(JSON.stringify({ folder, runtime, manifests }));
    await waitFor("the second step", () => sleep.count() === 2);
    process.kill(-Number(driver.pid), "SIGINT");
    await once(driver.stderr, "data");
    driver.kill("SIGKILL");
    await once(driver, "exit");
    expect(sleep.count()).toBe(2);

    await reapRun(folder);
    expect(sleep.count()).toBe(0);
    expect(readdirSync(folder).sort()).toEqual(["children.jsonl", "logs"]);
    const { platform } = await openKubelet(undefined, {}, folder);
    const [first, second] = await platform.listChildren();
    expect([first.status.phase, await platform.tailLog(first, 1)]).toEqual(["Succeeded", "kept\n"]);
    expect([second.status.phase, stateOf(second).terminated.reason]).toEqual(["Failed", "ContainerStatusUnknown"]);
  });
}

/** A step with these volumes. Each mount also carries its volume's source. */
export function mounting(script: string, mounts, options = {}) {
  const volumes = mounts.map(({ source }, index) => ({ name: `v${index}`, ...source }));
  const volumeMounts = mounts.map(({ source: _source, ...mount }, index) => ({ name: `v${index}`, ...mount }));
  return pod(sh(script, { volumeMounts }), { ...options, spec: { volumes, ...options.spec } });
}

export function mountsVolumes(runtime: string) {
  const claim = { persistentVolumeClaim: { claimName: "work" } };

  test("passes files on through claims, sub-paths and init containers", async () => {
    const kubelet = await openKubelet(runtime, { supplied });
    await kubelet.platform.create(manifestOf("PersistentVolumeClaim", "work"));
    const existing = { source: { persistentVolumeClaim: { claimName: "existing" } }, mountPath: "/existing" };
    await kubelet.run(
      mounting("echo one >/w/f; echo two >/existing/f", [{ source: claim, mountPath: "/w", subPath: "a/b" }, existing]),
    );

    const init = {
      name: "init",
      image: "busybox:1",
      ...sh("echo three >/e/f"),
      volumeMounts: [{ name: "v0", mountPath: "/e" }],
    };
    const mounts = [
      { source: { emptyDir: {} }, mountPath: "/mnt/a b/inner" },
      { source: claim, mountPath: "/mnt/a b" },
      existing,
    ];
    const script = "cd '/mnt/a b'; cat a/b/f /existing/f inner/f; grep -c ' /existing ' /proc/mounts";
    const options = { spec: { initContainers: [init] }, files: ["/mnt/a b/inner/f"] };
    const { stdout, outputs } = await kubelet.run(mounting(script, mounts, options));
    expect([stdout, outputs.files]).toEqual(["one\ntwo\nthree\n1\n", [{ content: "three\n" }]]);

    await kubelet.platform.close();
    expect(readdirSync(join(kubelet.folder, "claims"))).toEqual(["work"]);
    expect(existsSync(join(kubelet.folder, "scratch"))).toBe(false);
  });

  test("projects supplied objects read-only, also into system folders", async () => {
    const kubelet = await openKubelet(runtime, { supplied });
    const sources = [
      { secret: { name: "login", items: [{ key: "password", path: "deep/pw", mode: 0o400 }] } },
      { downwardAPI: { items: [{ path: "labels", fieldRef: { fieldPath: "metadata.labels" } }] } },
    ];
    const mounts = [
      { source: { configMap: { name: "settings" } }, mountPath: "/etc/wakeless/settings" },
      { source: { configMap: { name: "settings" } }, mountPath: "/etc/wakeless-colour", subPath: "colour" },
      { source: { projected: { sources } }, mountPath: "/var/run/all" },
    ];
    const script = `cat /etc/wakeless/settings/a.b /etc/wakeless-colour /var/run/all/labels; wc -c </var/run/all/deep/pw
      stat -Lc %a /var/run/all/deep/pw; touch /etc/wakeless/settings/new || echo refused`;
    expect((await kubelet.run(mounting(script, mounts))).stdout).toBe('dottedblueteam="data"12\n400\nrefused\n');
    expect(filesHolding(kubelet.folder, SECRET)).toEqual([]);
    expect(existsSync("/etc/wakeless")).toBe(false);
  });

  test("mounts a hostPath, read-only if asked, and never creates one", async () => {
    const kubelet = await openKubelet(runtime);
    const path = temporaryFolder();
    const mounts = [
      { source: { hostPath: { path, type: "Directory" } }, mountPath: "/rw" },
      { source: { hostPath: { path } }, mountPath: "/ro", readOnly: true },
    ];
    expect((await kubelet.run(mounting("echo hi >/rw/f; cat /ro/f; touch /ro/g", mounts))).stdout).toBe("hi\n");
    const absent = { hostPath: { path: join(path, "new"), type: "DirectoryOrCreate" } };
    const refused = await kubelet.start(mounting("true", [{ source: absent, mountPath: "/new" }]));
    expect(await kubelet.waiting(refused, "CreateContainerConfigError")).toContain("does not exist");
    expect(readdirSync(path)).toEqual(["f"]);
  });

  test("follows a step's links inside its own file system only", async () => {
    const kubelet = await openKubelet(runtime);
    const outside = temporaryFolder();
    mkdirSync(join(outside, "folder"));
    writeFileSync(join(outside, "file"), "private");
    await kubelet.platform.create(manifestOf("PersistentVolumeClaim", "work"));
    const script = `echo mine >/tmp/real; ln -s /tmp/real /w/inner; ln -s ${outside} /w/outer; ln -s loop /w/loop
      ln -s ../../../../../../../../..${outside}/file /w/up; printf why >/dev/termination-log`;
    const files = ["/w/inner", "/w/outer/file", "/w/up", "/w/loop"];
    const step = await kubelet.run(mounting(script, [{ source: claim, mountPath: "/w" }], { files }));
    expect(step.outputs.files).toEqual([
      { content: "mine\n" },
      ...Array.from({ length: 3 }, () => ({ problem: "unreadable" })),
    ]);
    expect(step.message).toBe("why");

    for (const subPath of ["outer/folder/new", "../x", "/x"]) {
      const refused = await kubelet.start(mounting("true", [{ source: claim, mountPath: "/w", subPath }]));
      expect(await kubelet.waiting(refused, "CreateContainerConfigError")).toContain(`"${subPath}"`);
    }
    expect(readdirSync(join(outside, "folder"))).toEqual([]);
    expect(readFileSync(join(outside, "file"), "utf8")).toBe("private");
  });
}
