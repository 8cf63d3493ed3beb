// Pods that move files, on a real kubelet and against a real S3 server. test/suite/artifacts.ts has whole workflows.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { collectWithTransfers } from "../../src/backends/kubernetes/pods/collect.ts";
import { mutatePod, withAgentImage } from "../../src/backends/kubernetes/pods/mutate-pod.ts";
import { DEFAULT_HELPER_IMAGE } from "../../src/backends/kubernetes/pods/wrap.ts";
import { podSchema } from "../../src/model/children/child.ts";
import { hasFinished } from "../../src/model/children/pod-facts.ts";
import type { Container, PodSpec } from "../../src/model/manifest/schema/kubernetes.ts";
import { API_ADDRESS } from "../../tools/testcluster/cluster.ts";
import { outputOf } from "../../tools/testcluster/process.ts";
import { transferringPod } from "../kubernetes/capture/pods.ts";
import { temporaryFolder, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { onTestCluster } from "../support/cluster/environment.ts";
import { ownImage, useCluster } from "../support/cluster/fixture.ts";

const PATIENCE = { timeoutMs: 170_000, intervalMs: 250 };
const sh = (script: string) => ({ command: ["sh", "-ec", script] });
const none = { archive: { none: {} } };

describe.skipIf(!onTestCluster).concurrent("a pod that moves files", () => {
  const cluster = useCluster({ objectStore: true, startController: false });
  const at = (key: string) => ({ s3: { ...cluster.store.s3, key } });
  const stored = async (key: string) => String(await cluster.store.get(key));
  const logAt = (key: string, container = "main") => ({ name: `${container}-logs`, container, ...at(key) });
  let image: string;
  beforeAll(async () => {
    image = await ownImage();
    // This waits out the server's warming up, which a pod that is being stopped has no time for.
    await cluster.store.put("a/tree/one", "1\n");
  });

  async function start(main: Partial<Container>, request: object, spec: Partial<PodSpec> = {}) {
    const plain = transferringPod(main, request, { automountServiceAccountToken: false, ...spec });
    const options = { helperImage: DEFAULT_HELPER_IMAGE, entrypointOf: () => Promise.reject() };
    const pod = withAgentImage(await mutatePod(plain, options), image);
    const name = `step-${randomUUID()}`;
    const path = cluster.path("pods", name);
    await api.create(cluster.path("pods"), { ...pod, metadata: { name, annotations: pod.metadata.annotations } });
    const log = (container = "main") => cluster.logOf(name, container);
    const until = (what: string, holds: (pod: ReturnType<typeof podSchema.parse>) => unknown) =>
      waitFor(
        what,
        async () => {
          const found = podSchema.parse(await api.get(path));
          return (await holds(found)) ? found : undefined;
        },
        PATIENCE,
      );
    return {
      path,
      log,
      until,
      /** Waits for the whole pod, which shows that the helpers end by themselves. */
      async end() {
        const ended = await until("the pod to end", hasFinished);
        return { ...ended.status, log: await log().catch(String), ...(await collectWithTransfers(ended, log)) };
      },
    };
  }

  test("gets its inputs wherever they lie, and stores outputs and its log after a failure", async () => {
    const script = `cat /in/one /in/deep/two /work/sub/three '/odd $(HOME) $$'; stat -c %a /tool; echo complaint >&2
      test ! -e /wakeless; mkdir -m 700 /out /work/made; echo secret >/out/private; chmod 600 /out/private
      echo kept >/work/made/file; ln -s /out/private /work/link; echo near >near; ln -s /wakeless/request /out/keys
      exit 3`.replaceAll("$", () => "$$");
    const pod = await start(
      { ...sh(script), workingDir: "/tmp", volumeMounts: [{ name: "work", mountPath: "/work" }] },
      {
        inputs: [
          { name: "inner", path: "/in/deep/two", raw: { data: "2\n" } },
          { name: "outer", path: "/in", ...at("a/tree") },
          { name: "held", path: "/work/sub/three", raw: { data: "3\n" } },
          { name: "odd", path: "/odd $(HOME) $$", raw: { data: "4\n" } },
          { name: "tool", path: "/tool", mode: 0o750, raw: { data: "x" } },
          { name: "spare", path: "/work/spare", optional: true, ...at("a/absent") },
        ],
        outputs: [
          { name: "copied", path: "/out", ...none, ...at("a/out") },
          { name: "in-place", path: "/work/made", ...at("a/made.tgz") },
          { name: "linked", path: "/work/link", ...none, ...at("a/linked") },
          { name: "relative", path: "near", ...none, ...at("a/near") },
          { name: "spare", path: "/work/spare", ...at("a/spare") },
          { name: "refused", path: "/in", s3: { ...at("a/in").s3, secretKeySecret: { name: "absent", key: "k" } } },
        ],
        logs: [logAt("a/main.log")],
      },
      { volumes: [{ name: "work", emptyDir: {} }] },
    );
    const { phase, log, transfers } = await pod.end();
    const lines = ["", "1", "2", "3", "4", "750", "complaint"];
    expect(log.split("\n").sort()).toEqual(lines);
    expect(phase).toBe("Failed");
    expect(transfers).toEqual({
      copied: "saved",
      "in-place": "saved",
      linked: "saved",
      relative: "saved",
      spare: "missing",
      refused: { failed: 'secret "absent" does not exist, or has no key "k"', fault: "User" },
      "main-logs": "saved",
    });
    expect((await stored("a/main.log")).split("\n").sort()).toEqual(lines);
    expect(await cluster.store.keys("a/out")).toEqual(["a/out/keys.wakeless-link", "a/out/private"]);
    expect([await stored("a/linked"), await stored("a/near")]).toEqual(["secret\n", "near\n"]);
    expect(String(gunzipSync(await cluster.store.get("a/made.tgz")))).toMatch(/^made\/.*made\/file.*kept\n/s);
  });

  test("needs no shell and no root, and meets the restricted level of Pod Security", async () => {
    const securityContext = {
      runAsUser: 1234,
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    };
    const main = { image: "distroless", command: ["/echo", "hello"], securityContext };
    const request = {
      inputs: [{ name: "in", path: "/in", mode: 0o600, raw: { data: "mine" } }],
      outputs: [
        { name: "again", path: "/in", ...none, ...at("b/again") },
        { name: "program", path: "/echo", archive: { zip: {} }, ...at("b/echo.zip") },
      ],
      logs: [logAt("b/main.log")],
    };
    const pod = await start(main, request);
    expect(await pod.end()).toMatchObject({ phase: "Succeeded", transfers: { again: "saved", program: "saved" } });
    expect([await stored("b/again"), await stored("b/main.log")]).toEqual(["mine", "hello\n"]);

    const label = ["label", "namespace", cluster.namespace, "pod-security.kubernetes.io/warn=restricted"];
    await cluster.kubectl(label);
    const { spec } = await api.get(pod.path);
    const again = JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "again" }, spec });
    await cluster.kubectl(["create", "--dry-run=server", "--warnings-as-errors", "-f", "-"], again);
  });

  test("clones and downloads for a step of an unknown user, which cannot have the store's keys uploaded", async (context) => {
    const folder = temporaryFolder();
    const git = (...args: string[]) =>
      outputOf("git", ["-c", "user.name=tests", "-c", "user.email=t@example.com", ...args], { cwd: folder });
    await writeFile(join(folder, "file"), "served\n");
    for (const words of ["init -q", "add file", "commit -qm first", "update-server-info"])
      await git(...words.split(" "));
    const server = createServer(({ url = "" }, response) => {
      readFile(join(folder, new URL(url, "http://host").pathname)).then(
        (content) => response.end(content),
        () => response.writeHead(404).end(),
      );
    });
    context.onTestFinished(() => void server.close());
    await once(server.listen(0, API_ADDRESS), "listening");
    const origin = `http://${API_ADDRESS}:${(server.address() as AddressInfo).port}`;

    // Root with no capabilities is as much a stranger to the helpers' files as any other user.
    const script = `umask 077; cat /src/file /download >/src/both
      ln -sf /wakeless/request/secrets/${cluster.store.secret.metadata.name}/secretkey /.wakeless/run/log`;
    const pod = await start(
      { ...sh(script), securityContext: { capabilities: { drop: ["ALL"] } } },
      {
        inputs: [
          { name: "source", path: "/src", git: { repo: `${origin}/.git` } },
          { name: "download", path: "/download", http: { url: `${origin}/file` } },
        ],
        outputs: [{ name: "both", path: "/src/both", ...none, ...at("e/both") }],
        logs: [logAt("e/main.log")],
      },
    );
    const transfers = { both: "saved", "main-logs": { failed: "a link leads out of the step's files", fault: "User" } };
    expect(await pod.end()).toMatchObject({ phase: "Succeeded", transfers });
    expect([await cluster.store.keys("e/"), await stored("e/both")]).toEqual([["e/both"], "served\nserved\n"]);
  });

  test("never starts the step if an input cannot be had, and says why", async () => {
    const pod = await start(sh("echo ran"), { inputs: [{ name: "in", path: "/in", ...at("c/absent") }] });
    const { initContainerStatuses, containerStatuses } = (await pod.until("the pod to end", hasFinished)).status;
    expect(initContainerStatuses?.[0]?.state?.terminated).toMatchObject({
      exitCode: 1,
      message: "artifact in failed to load: nothing is stored at s3://my-bucket/c/absent",
    });
    expect(containerStatuses?.map(({ state }) => Object.keys(state ?? {}))).toEqual([["waiting"]]);
  });

  test("waits for a store that is away, and says why in its log", async (context) => {
    const seen = new Set<string | undefined>();
    const server = createServer((request, response) => {
      request
        .resume()
        .on("end", () => response.writeHead(seen.has(request.method) ? 200 : 503, { "retry-after": "4" }).end());
      response.on("finish", () => seen.add(request.method));
    });
    context.onTestFinished(() => void server.close());
    await once(server.listen(0, API_ADDRESS), "listening");
    const http = { url: `http://${API_ADDRESS}:${(server.address() as AddressInfo).port}/file` };
    const files = [{ name: "file", path: "/file", http }];
    const pod = await start(sh("true"), { inputs: files, outputs: files });
    expect(await pod.end()).toMatchObject({ phase: "Succeeded", transfers: { file: "saved" } });
    for (const helper of ["wakeless-fetch", "wakeless-save"]) {
      expect(await pod.log(helper)).toContain("answered 503 Service Unavailable; trying again in 5s");
    }
  });

  test("stores the logs of containers that are stopped, with no main among them", async () => {
    const member = (name: string, script: string) => ({ name, image: "alpine", ...sh(script) });
    const containers = [
      member("slow", "trap 'echo bye; exit 1' TERM; echo hi; sleep 600 & wait"),
      { name: "broken", image: "alpine", command: ["absent"] },
    ];
    const pod = await start({}, { logs: [logAt("d/slow", "slow"), logAt("d/broken", "broken")] }, { containers });
    await waitFor("the saver to be ready", () => pod.log("wakeless-save").then(Boolean, () => false), PATIENCE);
    await waitFor("a first line", () => pod.log("slow").then(Boolean, () => false), PATIENCE);
    await cluster.kubectl(["patch", "pod", pod.path.split("/").at(-1)!, "-p", '{"spec":{"activeDeadlineSeconds":1}}']);
    await pod.until("all to end", ({ status }) => status.containerStatuses?.every(({ state }) => state?.terminated));
    const { transfers, containerStatuses } = await pod.end();
    expect(transfers).toEqual({ "slow-logs": "saved", "broken-logs": "saved" });
    expect(await stored("d/slow")).toBe("hi\nbye\n");
    expect(containerStatuses?.find(({ name }) => name === "broken")?.state?.terminated).toMatchObject({
      exitCode: 128,
      message: 'exec: "absent": executable file not found in $PATH',
    });
  });
});
