// The installed package, as its user meets it. Run it with `npm run test:package`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { outputOf, startProcess } from "../../tools/testcluster/process.ts";
import { api } from "../support/cluster/api.ts";
import { kubectl } from "../support/cluster/environment.ts";
import { expectCompleteSbom } from "../support/sbom.ts";

const ROOT = process.env.WAKELESS_TEST_PACKAGES;
const INSTALLATIONS = readdirSync(join(ROOT, "installations"));
const PACKAGE = "node_modules/wakeless";
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DEFINITIONS = readdirSync("charts/wakeless/crds").map((file) =>
  parse(readFileSync(join("charts/wakeless/crds", file), "utf8")),
);

test("a global install from git that npm would break is refused, with the way out", () => {
  expect(readFileSync(join(ROOT, "without-install-links.log"), "utf8")).toContain("add --install-links");
});

describe.each(INSTALLATIONS)("%s", (name) => {
  const enter = join(ROOT, "installations", name, "enter");
  const installed = join(ROOT, "installations", name, "lib", PACKAGE);
  const run = (...command: string[]) => startProcess(enter, command).exit;
  const lts = /^ordinary-user-on-node-(\d+)$/.exec(name)?.[1];

  if (lts) {
    test("is what its name says", async () => {
      const { stdout } = await run("node", "-p", "`${process.version} ${process.getuid()}`");
      expect(stdout).toMatch(new RegExp(`^v${lts}\\.\\S+ [1-9]`));
    });
  }

  test("runs a workflow, with no warning from Node", async () => {
    const example = `${PACKAGE}/examples/word-count.yaml`;
    const { exitCode, stdout, stderr } = await run("wakeless", "run", example, "--runtime", "host");
    expect(exitCode, stderr).toBe(0);
    expect(stdout).toContain("7 + 5 + 6 = 18 words");
    expect(stderr).not.toContain("(node:");
  });

  test("runs one in the sandbox", async ({ skip }) => {
    const probe = await run(
      "unshare",
      "--user",
      "--map-root-user",
      "--mount",
      "--pid",
      "--fork",
      "--mount-proc",
      "true",
    );
    skip(probe.exitCode !== 0, "needs the right to create namespaces");
    const result = await run("wakeless", "run", `${PACKAGE}/examples/shared-volume.yaml`, "--runtime", "sandbox");
    expect(result.exitCode, result.stderr).toBe(0);
    expect(result.stdout).toMatch(/report from the north.*report from the south/s);
  });

  test("serves the dashboard, and all that its page names", async () => {
    const ui = startProcess(enter, ["wakeless", "ui", "--port", "0"]);
    onTestFinished(async () => {
      ui.signal("SIGTERM");
      await ui.exit;
    });
    await ui.waitForOutput(/http:\S+\s/);
    const [address] = /http:\S+/.exec(ui.output());
    const page = await (await fetch(address)).text();
    const assets = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => new URL(path, address));
    const types = [];
    for (const asset of assets) {
      const response = await fetch(asset);
      expect(await response.text()).toBe(readFileSync(join(installed, "dist/dashboard", asset.pathname), "utf8"));
      types.push(response.headers.get("content-type").split(";")[0]);
    }
    expect(types.sort()).toEqual(["image/svg+xml", "text/css", "text/javascript"]);
  });

  test("is a library", async () => {
    const program = `
      import { readFileSync } from "node:fs";
      import { lint, run } from "wakeless";
      const manifest = readFileSync("${PACKAGE}/examples/korifi-task.yaml", "utf8");
      const { phase } = await run(manifest, { runtime: "host", onOutput: (_, chunk) => process.stdout.write(chunk) });
      console.log(phase, await lint(manifest));`;
    expect(await run("node", "--input-type=module", "-e", program)).toMatchObject({
      stdout: "migrated orders\nSucceeded []\n",
      stderr: "",
    });
    expect(readFileSync(join(installed, "dist/index.d.ts"), "utf8")).toContain("function run(");
  });

  test("writes its definitions to the cluster", async () => {
    // Those that are there already lose a field, since deleting them would delete every run.
    for (const { metadata } of DEFINITIONS) {
      const path = `${CRDS}/${metadata.name}`;
      if (await api.find(path)) await api.patch(path, { spec: { names: { shortNames: null } } });
    }
    const input = await kubectl(["config", "view", "--raw", "--flatten", "--minify"]);
    await outputOf(enter, ["sh", "-c", "umask 077 && mkdir ~/.kube && cat >~/.kube/config"], { input });

    const { exitCode, stderr } = await run("wakeless", "install", "--crds-only");
    expect(exitCode, stderr).toBe(0);
    expect(DEFINITIONS.flatMap(({ spec }) => spec.names.shortNames ?? [])).toContain("wf");
    for (const { metadata, spec } of DEFINITIONS) {
      const stored = await api.get(`${CRDS}/${metadata.name}`);
      expect(stored.spec.names).toMatchObject(spec.names);
      expect(stored.status.conditions).toContainEqual(expect.objectContaining({ type: "Established", status: "True" }));
    }
  });

  test("carries a valid SBOM of all that is bundled", async () => {
    await expectCompleteSbom(readFileSync(join(installed, "dist/wakeless.cdx.json"), "utf8"));
  });

  test("carries its licence and those of the libraries in it, and depends on nothing", () => {
    expect(readFileSync(join(installed, "LICENSE"), "utf8")).toContain("Apache License");
    const notices = readFileSync(join(installed, "dist/THIRD-PARTY-NOTICES.txt"), "utf8");
    for (const library of ["yaml", "react", "@aws-sdk/client-s3", "jq-wasm", "jq"])
      expect(notices).toContain(`\n${library} `);
    expect(JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).dependencies).toBeUndefined();
  });
});
