import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, inject, it, onTestFinished } from "vitest";
import { temporaryFile, temporaryFolder, waitFor } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import { everythingIn, storedRun } from "./local-runs.ts";

function runOf(script: string, ...flags: string[]) {
  const file = temporaryFile(workflow([shell("main", script)], {}, { name: "talk" }));
  const home = temporaryFolder();
  return {
    args: [inject("wakeless"), "run", file, "--runtime", "host", ...flags],
    options: { cwd: home, env: { ...process.env, WAKELESS_HOME: home } },
  };
}

it("a signal ends a finished run whose output nobody takes", async () => {
  // This notice is the last thing that the command says.
  const { args, options } = runOf("seq 200000", "--disrupt", "main:2");
  const child = spawn(process.execPath, args, options);
  onTestFinished(() => void child.kill("SIGKILL"));
  let said = "";
  child.stderr.on("data", (chunk) => (said += chunk));
  await waitFor("the run to end", async () => said.includes("only 1 of the 2"));
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([143, null]);
});

it.for([
  ["a full device", 'exec "$@" >/dev/full', "ENOSPC"],
  // The limit leaves room for the journal, and for only the start of the output.
  ["a file that fills up", 'head -c 102300 /dev/zero >out; ulimit -f 100; exec "$@" >>out', "EFBIG"],
])("output that is lost to %s is an error", ([, script, code], { skip }) => {
  if (!existsSync("/dev/full")) skip("needs Linux");
  const { args, options } = runOf("true", "-o", "json");
  const { status, stderr } = spawnSync("bash", ["-c", script, "bash", process.execPath, ...args], options);
  expect([status, String(stderr)]).toEqual([3, expect.stringContaining(`cannot write to standard output: ${code}`)]);
});

it("a reader that leaves early, as head does, costs neither the run nor its log", async () => {
  // Far more than a pipe holds, so writes must meet its closed end.
  const { args, options } = runOf("seq 200000");
  const logs = [inject("wakeless"), "logs", "talk"];
  const piped = (command: string[], reader: string) =>
    spawnSync("bash", ["-o", "pipefail", "-c", `"$@" | ${reader}`, "bash", process.execPath, ...command], {
      ...options,
      encoding: "utf8",
    });
  const run = piped(args, "head -1");
  expect(run.status).toBe(0);
  expect(run.stderr).not.toMatch(/EPIPE|^\s+at /m);
  expect((await storedRun(options.cwd, "talk")).status.phase).toBe("Succeeded");
  expect(everythingIn(options.cwd)).toContainEqual(expect.stringContaining(".ended-"));
  expect(piped(logs, "head -1")).toMatchObject({ status: 0, stderr: "", stdout: expect.stringMatching(/\b1\n$/) });
  expect(piped(logs, "wc -l").stdout.trim()).toBe("200000");
});
