import type { Socket } from "node:net";
import { expect, test } from "vitest";
import { runCli, startCli, temporaryFile, waitFor } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import { bench, secret, serve } from "./support.ts";

test("a local run that is killed during a clone leaves no git and no private key", async () => {
  let connection: Socket | undefined;
  const origin = await serve((request) => (connection = request.resume().socket));
  const artifacts = [
    { name: "code", path: "code", git: { repo: `${origin}/app`, sshPrivateKeySecret: secret("key") } },
  ];
  const files = [
    temporaryFile(workflow([shell("main", "true", { inputs: { artifacts } })])),
    temporaryFile({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "credentials" },
      stringData: { key: "hunter2" },
    }),
  ];
  const { at, read, write } = bench();
  write({ "tmp/": "" });
  const options = { home: at("home"), env: { TMPDIR: at("tmp"), no_proxy: "127.0.0.1" } };
  const holders = () => Object.entries(read("")).filter(([, content]) => content.includes("hunter2"));

  const running = startCli(["run", "--runtime", "host", ...files], options);
  await waitFor("git to ask", () => connection);
  running.signal("SIGKILL");
  await running.exit;
  expect(holders()).toHaveLength(1);

  expect((await runCli(["list"], options)).stderr).toContain("was interrupted");
  expect.soft(holders()).toEqual([]);
  await expect.poll(() => connection?.destroyed, { timeout: 10_000 }).toBe(true);
});
