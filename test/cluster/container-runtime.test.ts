import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { containerLabelOf } from "../../src/backends/local/runtimes/tracker.ts";
import { behavesLikeAKubelet, mountsVolumes } from "../local/kubelet/behaviour.ts";
import { openKubelet } from "../local/kubelet/fixture.ts";
import { pod, sh } from "../local/kubelet/harness.ts";
import { temporaryFolder } from "../support/cli.ts";
import { skipUnlessTestCluster } from "../support/cluster/environment.ts";

beforeEach((context) => skipUnlessTestCluster(context, "container engine and stand-in images"));

behavesLikeAKubelet("container");
mountsVolumes("container");

test("a step's container is labelled, and is gone when the pod ends", async () => {
  const kubelet = await openKubelet("container");
  const running = await kubelet.startUntilReady(pod(sh("echo ready; sleep 300")));
  const [, token] = /"token":"(\w+)"/.exec(readFileSync(join(kubelet.folder, "traces.jsonl"), "utf8")) ?? [];
  const list = () => execFileSync("docker", ["ps", "-aq", "--filter", `label=${containerLabelOf(token)}`]).toString();
  expect(list()).toMatch(/^\w+\n$/);
  kubelet.platform.killAll();
  await kubelet.ended(running);
  expect(list()).toBe("");
});

test("a step with no command runs its image's entrypoint, which needs no shell", async () => {
  const kubelet = await openKubelet("container");
  expect((await kubelet.run(pod({ image: "distroless:1", args: ["hello"] }))).stdout).toBe("hello\n");
});

test.for([
  [{ image: "127.0.0.1:5000/missing:1" }, "ImagePullBackOff"],
  [{ image: "--Not An Image" }, "InvalidImageName"],
  [{ image: "never-pulled:1", imagePullPolicy: "Never" }, "ErrImageNeverPull"],
] as const)("%o waits with %s until it is deleted", async ([container, reason]) => {
  const kubelet = await openKubelet("container");
  const started = await kubelet.start(pod(container));
  expect(await kubelet.waiting(started, reason)).toContain(container.image);
  await kubelet.platform.delete(started, { ifUnchanged: false });
  expect((await kubelet.ended(started)).status.phase).toBe("Failed");
});

test("the podman command serves as well, also with a working directory that the image lacks", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "docker"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const kubelet = await openKubelet("container");
  const created = await kubelet.run(
    pod(sh("pwd >f; ln -s f link", { workingDir: "/new/folder" }), { files: ["link"] }),
  );
  expect(created.outputs.files).toEqual([{ content: "/new/folder\n" }]);
  expect((await kubelet.run(pod(sh("ls sh", { workingDir: "/bin" })))).stdout).toBe("sh\n");
});

test("a step over its memory limit is OOMKilled", async () => {
  const kubelet = await openKubelet("container");
  const resources = { limits: { memory: "32Mi", cpu: "500m" } };
  const hog = { command: ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"], resources };
  expect(await kubelet.run(pod(hog))).toMatchObject({ exitCode: 137, reason: "OOMKilled" });
});

test("the security context and host aliases apply", async () => {
  const kubelet = await openKubelet("container");
  const spec = {
    securityContext: { runAsUser: 1234, runAsGroup: 99, runAsNonRoot: true },
    hostAliases: [{ ip: "127.0.0.9", hostnames: ["alias.test"] }],
    volumes: [{ name: "v", emptyDir: {} }],
  };
  const container = sh("id -u; id -g; grep -c alias.test /etc/hosts; touch /v/f && hostname", {
    volumeMounts: [{ name: "v", mountPath: "/v" }],
  });
  expect((await kubelet.run(pod(container, { spec, name: "secure" }))).stdout).toBe("1234\n99\n1\nsecure\n");
  const asRoot = await kubelet.run(pod(sh("true", { securityContext: { runAsNonRoot: true } })));
  expect(asRoot).toMatchObject({ reason: "StartError", message: expect.stringContaining("runAsNonRoot") });
});
