// Follows the how-to as written, against a real PostgreSQL. Each section's `text` block is what its `sh` block counts.
import { readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { type Postgresql, startPostgresql } from "../../tools/testcluster/postgresql.ts";
import { startProcess } from "../../tools/testcluster/process.ts";
import { temporaryFile, temporaryFolder } from "../support/cli.ts";
import { onTestCluster, skipUnlessTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";

const SECTIONS = readFileSync("docs/teardown-how-to.md", "utf8").split(/^## /m);
const PREAMBLE = "set -e; exec 2>&1; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; trap exit TERM";

function blockIn(heading: string, language: string) {
  const section = SECTIONS.find((each) => each.startsWith(heading));
  return new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "ms").exec(section)[1];
}

const cluster = useCluster();
let database: Postgresql;
beforeEach((context) => skipUnlessTestCluster(context, "PostgreSQL server"));
beforeAll(async () => {
  if (onTestCluster) database = await startPostgresql();
});
afterAll(() => database?.stop());

test("the excerpt is the example's", () => {
  const { templates } = parse(readFileSync("examples/postgresql-schema.yaml", "utf8")).spec;
  expect(templates).toContainEqual(expect.objectContaining(parse(blockIn("Say how", "yaml"))[0]));
});

test.for(["On this machine", "On a cluster"])("%s, a run that is deleted halfway leaves no schema", async (heading) => {
  const [folder, bin] = [temporaryFolder(), temporaryFolder()];
  symlinkSync(inject("wakeless"), join(bin, "wakeless"));
  symlinkSync(resolve("examples"), join(folder, "examples"));
  const kubeconfig = parse(readFileSync(testKubeconfig(), "utf8"));
  for (const { context } of kubeconfig.contexts) context.namespace = cluster.namespace;

  const shell = startProcess(
    "bash",
    ["-c", [PREAMBLE, blockIn("Give the run", "sh"), blockIn(heading, "sh")].join("\n")],
    {
      cwd: folder,
      env: {
        ...process.env,
        ...database.variables,
        PATH: [bin, database.programs, process.env.PATH].join(":"),
        KUBECONFIG: temporaryFile(kubeconfig, "kubeconfig"),
        WAKELESS_HOME: temporaryFolder(),
        WAKELESS_CONTEXT: undefined,
      },
    },
  );
  onTestFinished(() => shell.signal("SIGTERM"));
  const { exitCode, stdout } = await shell.exit;
  expect(exitCode, stdout).toBe(0);
  expect(stdout.match(/^schemas: .*\n/gm)?.join(""), stdout).toBe(blockIn(heading, "text"));
  // The query that was under way would have taken a minute.
  expect(
    await database.query("SELECT query FROM pg_stat_activity WHERE application_name ~ '^run_' AND query ~ 'pg_sleep'"),
  ).toEqual([]);
});
