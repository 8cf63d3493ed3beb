import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const valid = workflow([shell("main", "true")]);
const good = temporaryFile(valid);
const secret = () => temporaryFile("apiVersion: v1\nkind: Secret\nmetadata:\n  name: keys\n");
const run = (...args) => ["run", "--runtime", "host", ...args];

describe.concurrent("bad input exits 2 with its cause, and creates nothing", () => {
  it.each([
    ["a misspelt command", ["rn"], "Did you mean run?"],
    ["a missing file", run("absent.yaml"), "cannot read absent.yaml: there is no such file"],
    ["a folder", run(temporaryFolder()), "it is a folder"],
    ["an empty file", run(temporaryFile("")), "there is no Workflow"],
    ["broken YAML", run(temporaryFile("kind: Workflow\nspec: [\n")), /workflow\.yaml:\d+:\d+/],
    ["two workflows", run(good, temporaryFile(valid)), "second of 2 Workflows"],
    ["a document of another kind", run(good, temporaryFile({ apiVersion: "v1", kind: "Service" })), "Service"],
    ["two Secrets of one name", run(good, secret(), secret()), /:4:\d+: .*Secret "keys" is given twice/],
    ["standard input twice", run("-", "-"), "only once"],
    ["a parameter with no value", run(good, "-p", "size"), "NAME=VALUE"],
    ["a parameter file that is no map", run(good, "--parameter-file", temporaryFile("size=3")), "one map"],
    ["a parameter left blank", run(good, "--parameter-file", temporaryFile("a: 1\nb:\n")), /:2:1: .*b: has no value/],
    ["an unknown entrypoint", run(good, "--entrypoint", "mian"), /^--entrypoint: error: .*mian/],
    ["a name that is a path", run(good, "--name", "../escape"), "--name: error: '../escape'"],
    ["an unknown runtime", ["run", good, "--runtime", "vm"], "container, sandbox, host"],
    ["no pods at all", run(good, "--max-pods", "0"), "1 or more"],
    ["an unknown run", ["stop", "nobody"], 'no local run named "nobody"'],
    ["an empty namespace", ["delete", "@latest", "-n", ""], "must not be empty"],
    ["delete with no target", ["delete"], "name the runs"],
    ["an age with no unit", ["delete", "--older", "7"], "such as 30m"],
    ["an install with no image", ["install"], "give --image"],
    ...["postgres://me:secret@db/runs", "postgres://db/runs?user=me&password=secret"].map((url) => [
      "a password that would go into a ConfigMap",
      ["install", "--image", "wakeless", "--config", temporaryFile({ archive: { url } })],
      "archive.url has a password",
    ]),
    ["a retention for no controller", ["install", "--crds-only", "--retain", "7d"], "cannot be used with"],
    ["a dashboard for one namespace and for all", ["ui", "-A", "-n", "ci"], "cannot be used with"],
    ["an address with no port", ["controller", "--listen", "localhost"], "such as :9090"],
  ])("%s", async (_, args, cause) => {
    const { exitCode, stdout, stderr, home } = await runCli(args);
    expect(stderr).toMatch(cause);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect({ exitCode, stdout, created: readdirSync(home) }).toEqual({ exitCode: 2, stdout: "", created: [] });
  });

  it("a retention that is no age", async () => {
    const { exitCode, stderr } = await runCli(run(good), { env: { WAKELESS_RETAIN: "-1" } });
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('WAKELESS_RETAIN is "-1"')]);
  });
});

it("exits 3 when runs cannot be stored", async () => {
  const { exitCode, stderr } = await runCli(run(good), { home: temporaryFile("a file") });
  expect([exitCode, stderr]).toEqual([3, expect.stringContaining("WAKELESS_HOME can name another folder")]);
});
