// Runs the real scripts as plain processes, with a folder for the volume. test/cluster/ has what needs a kubelet.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { collectOutputs } from "../../../src/backends/kubernetes/pods/collect.ts";
import { wrapPod } from "../../../src/backends/kubernetes/pods/wrap.ts";
import { type CaptureRequest, MAX_FILE_BYTES, MAX_RESULT_BYTES } from "../../../src/model/children/capture.ts";
import type { Container } from "../../../src/model/manifest/schema/kubernetes.ts";
import { observed, plainPod } from "./pods.ts";

const BUSYBOX = "/bin/busybox";
const hasBusybox = spawnSync(BUSYBOX, ["sh", "-c", "exec 5< <(:)"]).status === 0;
const PATH = "/usr/bin:/bin";

function watch(child: ChildProcess) {
  const seen = { stdout: "", stderr: "", child, exit: once(child, "close").then(([code]) => code as number | null) };
  child.stdout?.setEncoding("utf8").on("data", (text) => (seen.stdout += text));
  child.stderr?.setEncoding("utf8").on("data", (text) => (seen.stderr += text));
  onTestFinished(() => void child.kill("SIGKILL"));
  return seen;
}

interface Options {
  env?: Record<string, string>;
  /** Executable files for the working directory. */
  programs?: Record<string, string>;
  main?: Partial<Container>;
}

async function prepare(command: string[], request: Partial<CaptureRequest>, options: Options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "wakeless-capture-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const cwd = join(folder, "work");
  mkdirSync(cwd);
  for (const [name, text] of Object.entries(options.programs ?? {}))
    writeFileSync(join(cwd, name), text, { mode: 0o755 });
  const messagePath = join(cwd, "message");
  writeFileSync(messagePath, "");

  // As the image's entrypoint, the command is the one part of the pod that the kubelet must leave alone.
  const pod = await wrapPod(plainPod({ terminationMessagePath: messagePath, ...options.main }, request), {
    helperImage: "busybox",
    entrypointOf: async () => ({ entrypoint: command, cmd: [] }),
  });
  const start = (container: Container, env: Record<string, string> = { PATH }) => {
    const [program, ...args] = [...container.command!, ...(container.args ?? [])].map((word) =>
      word
        .replace(/\$\$|\$\([^)]*\)/g, (match) => (match === "$$" ? "$" : "expanded by the kubelet"))
        .replace(/^\/\.wakeless/, join(folder, "volume")),
    );
    return watch(spawn(program!, args, { cwd, env }));
  };
  expect(await start(pod.spec.initContainers![0]!).exit).toBe(0);

  type Process = ReturnType<typeof start>;
  const finish = async (main: Process, collector: Process) => {
    const exitCode = await main.exit;
    expect(await collector.exit).toBe(0);
    const states = {
      main: { terminated: { exitCode: exitCode ?? 137, message: readFileSync(messagePath, "utf8") } },
      "wakeless-collect": { terminated: { exitCode: 0 } },
    };
    const readLog = async (container: string) => (container === "main" ? main.stderr : collector.stdout);
    const capture = await collectOutputs(observed(pod, "Succeeded", states), readLog);
    return { exitCode, stdout: main.stdout, stderr: main.stderr, collectorLog: collector.stdout, ...capture };
  };
  return {
    startMain: () => start(pod.spec.containers[0]!, options.env),
    startCollector: () => start(pod.spec.containers[1]!),
    finish,
  };
}

async function run(...parameters: Parameters<typeof prepare>) {
  const pod = await prepare(...parameters);
  return pod.finish(pod.startMain(), pod.startCollector());
}

const sh = (script: string, ...args: string[]) => ["sh", "-c", script, "sh", ...args];
const until = (condition: () => boolean) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });
const whole = (content: string) => ({ result: { content }, files: [] });

describe.skipIf(!hasBusybox)(`the capture scripts (they need busybox 1.34 or later as ${BUSYBOX})`, () => {
  test("keep the streams apart, and small outputs out of the collector's log", async () => {
    expect(await run(sh("echo out; echo err >&2; echo again >/dev/stdout"), { result: true })).toEqual({
      exitCode: 0,
      stdout: "out\nagain\n",
      stderr: "err\n",
      collectorLog: "",
      outputs: whole("out\nagain\n"),
      wrapped: { terminated: false },
    });
  });

  test("read files after a failure, wherever the step has gone meanwhile", async () => {
    const odd = "-a $(HOME) $$ *\n'b";
    const script = `printf 'a\\0é\\n\\n' >"./$1"; : >empty; mkfifo pipe; head -c ${MAX_FILE_BYTES + 1} /dev/zero >big; cd /; exit 3`;
    const files = [odd, "empty", "absent", "pipe", ".", "/dev/zero", "nul\0", "big"];
    const unreadable = Array.from({ length: 5 }, () => ({ problem: "unreadable" }));
    expect(await run(sh(script, odd), { files })).toMatchObject({
      exitCode: 3,
      outputs: { files: [{ content: "a\0é\n\n" }, { content: "" }, ...unreadable, { problem: "too-large" }] },
    });
  });

  test.each([0, 900, 3_000, MAX_RESULT_BYTES, MAX_RESULT_BYTES + 1, 3_000_000])("deliver %i bytes", async (bytes) => {
    const { stdout, outputs } = await run(sh(`seq 999999 | head -c ${bytes}`), { result: true });
    expect(stdout).toHaveLength(bytes);
    expect(outputs).toEqual({
      result: bytes > MAX_RESULT_BYTES ? { problem: "too-large" } : { content: stdout },
      files: [],
    });
  });

  test("deliver to a collector that starts after the step has ended", async () => {
    const pod = await prepare(sh(`head -c ${MAX_FILE_BYTES} /dev/zero >file`), { files: ["file"] });
    const main = pod.startMain();
    await main.exit;
    expect((await pod.finish(main, pod.startCollector())).outputs).toEqual({
      files: [{ content: "\0".repeat(MAX_FILE_BYTES) }],
    });
  });

  test("pass arguments and standard input on, and stream while the step runs", async () => {
    const args = ["", "a b", "$(HOME)", "$$", "*", "-n", "x\ny"];
    const pod = await prepare(sh(`printf '[%s]' "$@"; cat`, ...args), { result: true });
    const [main, collector] = [pod.startMain(), pod.startCollector()];
    const printed = args.map((arg) => `[${arg}]`).join("");
    await until(() => main.stdout === printed);
    main.child.stdin!.end("input");
    expect((await pod.finish(main, collector)).outputs).toEqual(whole(`${printed}input`));
  });

  test.each<Record<string, string>>([
    { PATH },
    {
      "a.b-c": "1",
      "1st": "2",
      lines: "a\n\\b \n",
      empty: "",
      PWD: "/nowhere",
      OLDPWD: "/gone",
      SHLVL: "7",
      IFS: "e",
      _: "x",
    },
    {
      OPTIND: "x",
      PPID: "x",
      RANDOM: "x",
      LINENO: "x",
      PS1: "x",
      HOSTNAME: "x",
      FUNCNAME: "x",
      EPOCHSECONDS: "x",
      ENV: "/x",
    },
    { home: "x", run: "x", step: "x", tee: "1", status: "x", program: "x", folder: "x", wrapper: "x", signals: "x" },
  ])("leave the environment as it is: %j", async (env) => {
    const { stdout } = await run(["/usr/bin/env", "-0"], { result: true }, { env });
    const entries = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    expect(stdout.split("\0").slice(0, -1).sort()).toEqual(entries.sort());
  });

  test("leave no signal ignored or blocked, no descriptor open, and the command's name as it was", async () => {
    const signals = await run(["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"], { result: true });
    expect(signals.stdout).toMatch(/^SigBlk:\t0+\nSigIgn:\t0+\n$/);
    const descriptors = "ls /proc/$$/fd; :";
    const unwrapped = spawnSync("sh", ["-c", descriptors], { encoding: "utf8" });
    expect((await run(sh(descriptors), { result: true })).stdout).toBe(unwrapped.stdout);
    expect((await run(["cat", "/proc/self/cmdline"], { result: true })).stdout).toBe("cat\0/proc/self/cmdline\0");
  });

  test.each(["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"] as const)("pass SIG%s on", async (signal) => {
    const script = `trap 'seq 2000; exit 0' ${signal}; echo ready >&2; sleep 60 & wait`;
    const pod = await prepare(sh(script), { result: true });
    const [collector, main] = [pod.startCollector(), pod.startMain()];
    await until(() => main.stderr !== "");
    main.child.kill(`SIG${signal}`);
    expect(await pod.finish(main, collector)).toMatchObject({
      exitCode: 0,
      outputs: { result: { content: expect.stringMatching(/^1\n.*\n2000\n$/s) } },
      wrapped: { terminated: signal === "TERM" },
    });
  });

  test.each([
    ["exit 127", 127],
    ["exit 128", 128],
    ["exit 255", 255],
    ["kill -KILL $$", 137],
    ["kill -INT $$", 130],
    ["kill 0", 143],
  ])("give the exit code of %s, and add no remark", async (script, exitCode) => {
    const ending = await run(sh(`echo before; ${script}`), { result: true });
    expect(ending).toMatchObject({ exitCode, stderr: "", outputs: whole("before\n") });
    expect(ending.wrapped).toEqual({ terminated: false });
  });

  test("run the image's own program, not an applet or a built-in of that name", async () => {
    const programs = { echo: "#!/bin/sh\necho own echo", sed: "#!/bin/sh\necho own sed" };
    for (const name of ["echo", "sed"]) {
      expect((await run([name], { result: true }, { programs, env: { PATH: "/none:." } })).stdout).toBe(
        `own ${name}\n`,
      );
    }
  });

  test.each([
    ["ls", "executable file not found in $PATH"],
    ["", "executable file not found in $PATH"],
    ["./absent", "no such file or directory"],
    ["./message", "permission denied"],
    ["/tmp", "permission denied"],
    ["bare", "exec format error"],
    ["orphan", "its interpreter or loader is missing, or may not be run"],
  ])("report that %j cannot be started", async (name, why) => {
    const programs = { bare: "echo ran", orphan: "#!/no/such/shell\n" };
    expect(await run([name], { result: true }, { programs, env: { PATH: "." } })).toMatchObject({
      exitCode: 128,
      stdout: "",
      wrapped: { startError: `exec: "${name}": ${why}` },
    });
  });

  test("end with the step although a child holds its output open", async () => {
    expect((await run(sh("sleep 600 & echo done"), { result: true })).outputs).toEqual(whole("done\n"));
  });

  test("do so even when that child cannot be ended", async () => {
    const script = `mkfifo up; setsid sh -c 'echo $$ >up; exec sleep 100' 2>&- & read pid <up; echo $pid`;
    const { stdout, outputs } = await run(sh(script), { result: true });
    expect(process.kill(Number.parseInt(stdout), "SIGKILL")).toBe(true);
    expect(outputs).toEqual(whole(stdout));
  });

  test("keep the step's own termination message, or the end of its log if it asks for that", async () => {
    const long = await run(sh("seq 5000 | tee message"), { files: [] });
    expect(long.wrapped?.message).toBe(long.stdout.slice(-4096));
    const main = { terminationMessagePolicy: "FallbackToLogsOnError" } as const;
    expect((await run(sh("echo why >&2; exit 1"), {}, { main })).wrapped?.message).toBe("why\n");
    expect((await run(sh("echo why >&2"), {}, { main })).wrapped?.message).toBeUndefined();
  });

  test("end the collector when the wrapper is killed", async () => {
    const pod = await prepare(sh("echo ready; exec cat"), { result: true });
    const [collector, main] = [pod.startCollector(), pod.startMain()];
    await until(() => main.stdout !== "");
    main.child.kill("SIGKILL");
    await collector.exit;
    main.child.stdin!.end();
    expect((await pod.finish(main, collector)).outputs).toEqual({
      lost: "the container ended before its outputs were saved",
    });
  });

  test("let SIGTERM end the collector only if the step has not started", async () => {
    const catchesTerm = ({ pid }: ChildProcess) =>
      /SigCgt:\t\w*4\w{3}\n/.test(readFileSync(`/proc/${pid}/status`, "utf8"));
    const pod = await prepare(sh("echo ready >&2; cat; seq 2000"), { result: true });
    const early = pod.startCollector();
    await until(() => catchesTerm(early.child));
    early.child.kill("SIGTERM");
    expect(await early.exit).toBe(0);

    const [collector, main] = [pod.startCollector(), pod.startMain()];
    await until(() => main.stderr !== "" && catchesTerm(collector.child));
    collector.child.kill("SIGTERM");
    main.child.stdin!.end();
    const { outputs, stdout } = await pod.finish(main, collector);
    expect(outputs).toEqual(whole(stdout));
  });
});
