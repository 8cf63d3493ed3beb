// The built package, as a program that depends on it meets it.
import { join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { startProcess } from "../../tools/testcluster/process.ts";
import { runCli } from "../support/cli.ts";
import { answerIn, boxesIn, exampleProject } from "./program.ts";

const QUESTION = "What shall release 1.4 be called?";

function node(project: string, ...args: string[]) {
  const env = { ...process.env, WAKELESS_HOME: join(project, "home") };
  const running = startProcess(process.execPath, args, { cwd: project, env });
  onTestFinished(() => running.signal("SIGKILL"));
  return running;
}

it("runs the plugin example, and first winds up the task of a program that was killed", async () => {
  const project = exampleProject();
  const killed = node(project, "run.mjs");
  await answerIn(project, QUESTION);
  const [abandoned] = boxesIn(project);
  killed.signal("SIGKILL");
  await killed.exit;

  // A command has no plugins, so it neither ends the run nor lets go of it.
  const command = (verb: string) => runCli([verb, "@latest"], { home: join(project, "home") });
  const [stop, deletion] = [await command("stop"), await command("delete")];
  expect(stop.stderr).toMatch(
    /was interrupted.* waits for a program with the plugin "mailbox"[^]*no process is running it/,
  );
  expect(deletion.stderr).toMatch(/only the plugin "mailbox" can end its task.*--force/);
  expect([stop.exitCode, deletion.exitCode, boxesIn(project)]).toEqual([2, 3, [abandoned]]);

  const program = node(project, "run.mjs");
  await expect.poll(() => boxesIn(project), { timeout: 60_000 }).not.toContain(abandoned);
  await answerIn(project, QUESTION, "Heron\n");
  expect(await program.exit).toMatchObject({ exitCode: 0, stdout: "It is called Heron\nSucceeded \n", stderr: "" });
  expect(boxesIn(project)).toEqual([]);
});

it("has declarations that fit the example, and exports three functions", async () => {
  const project = exampleProject();
  const flags = ["--noEmit", "--strict", "--allowJs", "--checkJs", "--module", "nodenext", "--types", "node"];
  const types = ["--typeRoots", resolve("node_modules/@types")];
  const check = node(project, resolve("node_modules/typescript/bin/tsc"), ...flags, ...types, "run.mjs", "serve.mjs");
  const names = node(project, "-e", "console.log(...Object.keys(require('wakeless')).sort())", "--input-type=commonjs");
  expect(await check.exit).toMatchObject({ exitCode: 0, stdout: "" });
  expect((await names.exit).stdout).toBe("lint run serve\n");
});
