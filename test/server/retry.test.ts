import { join } from "node:path";
import { expect, it } from "vitest";
import { runCli, temporaryFolder } from "../support/cli.ts";
import { startUi } from "../support/dashboard.ts";
import { shell, workflow } from "../support/workflows.ts";

it("retries a local run in a process that outlives the dashboard", async () => {
  const mark = join(temporaryFolder(), "tried");
  const main = { name: "main", steps: ["flaky", "gate"].map((name) => [{ name, template: name }]) };
  const flaky = shell("flaky", `test -e ${mark} || { touch ${mark}; exit 1; }`);
  const ui = await startUi();
  const cli = (...args: string[]) => runCli(args, { home: ui.home });
  await ui.run(workflow([main, flaky, { name: "gate", suspend: {} }], {}, { name: "again" })).exit;
  const [{ uid }] = await ui.first("/runs");

  const answer = await ui.act("/runs/default/again", { action: "retry", uid });
  expect(await answer.json()).toEqual({ message: "again is running again" });
  await ui.first("/runs/default/again", ({ header }) => header.state === "Suspended");
  ui.signal("SIGKILL");
  await ui.exit;

  expect((await cli("resume", "again")).stdout).toBe("again resumed\n");
  expect((await cli("watch", "again")).exitCode).toBe(0);
  expect((await cli("delete", "again")).exitCode).toBe(0);
});
