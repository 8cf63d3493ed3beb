// Plants a marker in a Secret, and looks for it in all that the command stores and says.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { runCli, startCli, temporaryFile } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { markedSecret, MARKER, quotingSteps, spellingsIn, withMarkedSecret } from "../support/secrets.ts";
import { claim, nodeNamed, shell, workflow } from "../support/workflows.ts";
import { anyCommand } from "./local-runs.ts";

function markedFilesIn(
  home: string,
  isMarked = (text: string, _path: string) => spellingsIn(text).length > 0,
): string[] {
  return readdirSync(home, { recursive: true, withFileTypes: true }).flatMap((entry) => {
    const path = join(entry.parentPath, entry.name);
    return isMarked(path + (entry.isFile() ? readFileSync(path, "latin1") : ""), path) ? [path] : [];
  });
}

it("no failure quotes it, in a run or in its retry", async (context) => {
  const [manifest, secret] = [
    temporaryFile(workflow(await quotingSteps("127.0.0.1", context))),
    temporaryFile(markedSecret),
  ];

  const first = await runCli(["run", manifest, secret, "--runtime", "host", "-o", "json"]);
  const second = await runCli(["retry", "@latest", "-f", secret], { home: first.home });
  expect([first.exitCode, second.exitCode]).toEqual([1, 1]);
  expect(spellingsIn(first.stdout + first.stderr + second.stdout + second.stderr)).toEqual([]);
  expect(markedFilesIn(first.home)).toEqual([]);
  expect(nodeNamed(JSON.parse(first.stdout), "program").message).toContain('cannot start "psql $(TOKEN)"');
  for (const name of ["s3", "git", "upload"]) {
    expect(nodeNamed(JSON.parse(first.stdout), name).message).toContain("<secret marked/token>");
  }
});

it("no failure quotes one that is too short to conceal", async (context) => {
  const value = "q~Z";
  const secret = temporaryFile({ ...markedSecret, data: { token: btoa(value) } });
  const manifest = temporaryFile(workflow(await quotingSteps("127.0.0.1", context)));
  const { stdout, stderr, home } = await runCli(["run", manifest, secret, "--runtime", "host", "-o", "json"]);
  expect(stdout + stderr).not.toContain(value);
  expect(markedFilesIn(home, (text, path) => !path.endsWith(".v8") && text.includes(value))).toEqual([]);
  expect(nodeNamed(JSON.parse(stdout), "s3").message).toMatch(/s3:..b.k: status 403 .*too short to conceal/);
});

it("a volume holds it only until the next command after a crash", async (context) => {
  skipUnlessSandbox(context);
  const volumeMounts = ["secret", "kept"].map((name) => ({ name, mountPath: `/${name}` }));
  const step = shell("main", "echo ready; sleep 300", { container: { ...withMarkedSecret, volumeMounts } });
  const volumes = [{ name: "secret", secret: { secretName: markedSecret.metadata.name } }];
  const files = [workflow([step], { volumes, volumeClaimTemplates: [claim("kept")] }), markedSecret];
  const run = startCli(["run", ...files.map((each) => temporaryFile(each)), "--runtime", "sandbox"]);
  await run.waitForOutput(/\| ready/);
  run.signal("SIGKILL");
  await run.exit;
  expect(markedFilesIn(run.home)).toEqual([expect.stringMatching(/\/scratch\/.*\/volume-secret\/token$/)]);
  await anyCommand(run.home);
  expect(markedFilesIn(run.home)).toEqual([]);
});

it.for([
  ["a value that is not base64", `data: { token: "${MARKER}!" }`],
  ["no key", `stringData: ${MARKER}`],
  ["a value that reads as an alias", `stringData:\n  token: *${MARKER}`],
  ["a value that reads as a tag", `stringData:\n  token: !${MARKER}`],
  ["a value that reads as a block", `stringData:\n  token: |${MARKER}`],
  ["a value that reads as a map", `stringData:\n  token: {{${MARKER}}}`],
  ["a bad escape", `stringData:\n  token: "\\U${MARKER}"`],
])("the complaint about a Secret with %s does not quote it", async ([, body]) => {
  const secret = temporaryFile(`apiVersion: v1\nkind: Secret\nmetadata: { name: marked }\n${body}\n`, "secret.yaml");
  const manifest = temporaryFile(workflow([shell("main", "true")]));
  const { stderr } = await runCli(["run", manifest, secret, "--runtime", "host"]);
  expect(stderr).toMatch(/secret.yaml:\d+:\d+: (error|warning)/);
  expect(stderr).not.toContain(MARKER.slice(0, 6));
});
