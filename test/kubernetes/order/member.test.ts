// Runs the real scripts as plain processes, with a folder for the volume. test/suite/company.ts runs them in pods.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { orderPod } from "../../../src/backends/kubernetes/pods/container-order.ts";
import type { PodManifest } from "../../../src/model/children/manifests.ts";
import type { Container } from "../../../src/model/manifest/schema/kubernetes.ts";

const hasBusybox = spawnSync("/bin/busybox", ["sh", "-c", "exec 5< <(:)"]).status === 0;
const sh = (script: string) => ["sh", "-c", script];

type Members = Record<string, { command: string[]; after?: string[] }>;

/** Each command is its image's entrypoint, which is the one part of a pod that the kubelet leaves alone. */
function orderedPod(members: Members, { tries = 1, pauseMs = 0, folder = "/" } = {}) {
  const after = Object.fromEntries(Object.entries(members).map(([name, member]) => [name, member.after ?? []]));
  const annotations = { "wakeless.dev/order": JSON.stringify({ after, tries, pauseMs }) };
  const containers = Object.keys(members).map((name) => ({
    name,
    image: name,
    terminationMessagePath: join(folder, `${name}.message`),
  }));
  const pod: PodManifest = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "step", namespace: "default", labels: {}, annotations, ownerReferences: [] },
    spec: { containers },
  };
  return orderPod(pod, {
    helperImage: "busybox",
    entrypointOf: async (name) => ({ entrypoint: members[name]!.command, cmd: [] }),
  });
}

async function prepare(members: Members, retry = {}) {
  const folder = mkdtempSync(join(tmpdir(), "wakeless-order-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const { spec } = await orderedPod(members, { ...retry, folder });
  const launch = ({ command = [], args = [] }: Container) => {
    const [program, ...rest] = [...command, ...args].map((word) =>
      word.replaceAll("$$", () => "$").replace(/^\/\.wakeless-order/, join(folder, "volume")),
    );
    const child = spawn(program!, rest, { cwd: folder, env: { PATH: "/usr/bin:/bin", name: "the step's own" } });
    const seen = { child, stdout: "", exit: once(child, "exit").then(([code]) => code as number | null) };
    child.stdout.setEncoding("utf8").on("data", (text) => (seen.stdout += text));
    onTestFinished(() => void child.kill("SIGKILL"));
    return seen;
  };
  expect(await launch(spec.initContainers![0]!).exit).toBe(0);
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  const start = async (name: string) => {
    const member = launch(spec.containers.find((container) => container.name === name)!);
    await vi.waitFor(() => read(`volume/members/${name}/run/started`), 20_000);
    return member;
  };
  return { start, read };
}

test("a set with nothing to wait for or to try again is left alone", async () => {
  const { spec } = await orderedPod({ a: { command: ["true"] }, b: { command: ["true"] } });
  expect(spec.initContainers).toBeUndefined();
  expect(spec.containers.map(({ command }) => command)).toEqual([undefined, undefined]);
});

describe.skipIf(!hasBusybox)("the members of a container set", () => {
  const noting = (name: string, ...after: string[]) => ({ command: sh(`echo ${name} >> journal`), after });

  test.each([
    ["d", "c", "b", "a"],
    ["a", "b", "c", "d"],
  ])("keep their order when they are started as %s, %s, %s, %s", async (...names) => {
    const { start, read } = await prepare({
      a: noting("a"),
      b: noting("b", "a"),
      c: noting("c", "a"),
      d: noting("d", "b", "c"),
    });
    const members = [];
    for (const name of names) members.push(await start(name));
    expect(await Promise.all(members.map(({ exit }) => exit))).toEqual([0, 0, 0, 0]);
    expect(read("journal")).toMatch(/^a\n(b\nc|c\nb)\nd\n$/);
  });

  test("pass on their exit code, and strand all that depends on a failure", async () => {
    const { start, read } = await prepare({ a: { command: sh("exit 3") }, b: noting("b", "a"), c: noting("c", "b") });
    const members = [await start("c"), await start("a"), await start("b")];
    expect(await Promise.all(members.map(({ exit }) => exit))).toEqual([64, 3, 64]);
    expect(read("b.message")).toBe("its dependency a failed");
    expect(() => read("journal")).toThrow(/ENOENT/);
  });

  test("do not wait for a dependency that got SIGKILL", async () => {
    const { start } = await prepare({ a: { command: sh("echo up; read -r line") }, b: noting("b", "a") });
    const [b, a] = [await start("b"), await start("a")];
    await vi.waitFor(() => expect(a.stdout).toBe("up\n"), 20_000);
    a.child.kill("SIGKILL");
    expect(await b.exit).toBe(64);
  });

  test("pass SIGTERM on, end at it while they wait, and try nothing again after it", async () => {
    const command = sh('trap "exit 7" TERM; echo "$name"; while :; do sleep 0.05; done');
    const { start } = await prepare({ a: { command }, b: noting("b", "a") }, { tries: 3 });
    const [a, b] = [await start("a"), await start("b")];
    await vi.waitFor(() => expect(a.stdout).toBe("the step's own\n"), 20_000);
    b.child.kill("SIGTERM");
    expect(await b.exit).toBe(143);
    a.child.kill("SIGTERM");
    expect(await a.exit).toBe(7);
  });

  test("are tried until they succeed or have no tries left, unless they cannot be started", async () => {
    const { start, read } = await prepare(
      {
        second: { command: sh("echo >> second; [ $(wc -l < second) = 2 ]") },
        never: { command: sh("echo >> never; exit 5") },
        absent: { command: ["no-such-program"] },
      },
      { tries: 3, pauseMs: 10 },
    );
    const members = [await start("second"), await start("never"), await start("absent")];
    expect(await Promise.all(members.map(({ exit }) => exit))).toEqual([0, 5, 128]);
    expect([read("second"), read("never")]).toEqual(["\n\n", "\n\n\n"]);
    expect(read("absent.message")).toBe('exec: "no-such-program": executable file not found in $PATH');
  });

  test("cannot pass for one that was never started, whatever they write", async () => {
    const { start, read } = await prepare(
      { liar: { command: sh(`printf 'exec: "x": not found' > liar.message; exit 128`) } },
      { tries: 2, pauseMs: 10 },
    );
    expect(await (await start("liar")).exit).toBe(128);
    expect(read("liar.message")).toBe(' exec: "x": not found');
  });
});
