// A run whose teardown is blocked, and what every place where runs live must show of it.
import { expect } from "vitest";
import { waitFor } from "./cli.ts";
import { shell, workflow } from "./workflows.ts";

type Cli = (...args: string[]) => Promise<{ exitCode: number; stdout: string; stderr: string }>;

/** Makes a network, a VM and a database. `dropVm` is the teardown of the second. */
export function owingRun(dropVm: string, metadata = {}) {
  const scripts = { network: "echo dropped the network", vm: dropVm, db: "echo dropped the database" };
  const steps = Object.keys(scripts).map((name) => [{ name, template: name }]);
  const templates = Object.entries(scripts).flatMap(([name, script]) => [
    shell(name, "echo made", { teardown: { template: `drop-${name}` } }),
    shell(`drop-${name}`, script),
  ]);
  return workflow([{ name: "main", steps }, ...templates], {}, metadata);
}

export const FAILING = "echo no route to the VM; exit 3";

/** The teardowns in the ledger, by name. */
export async function teardownsOf(cli: Cli, name: string) {
  const { stdout } = await cli("get", name, "--resources", "-o", "json");
  const teardowns = JSON.parse(stdout || "[]").filter(({ kind }) => kind === "Teardown");
  return Object.fromEntries(teardowns.map((entry) => [entry.name, entry]));
}

export async function expectBlockageInSight(cli: Cli, name: string) {
  const way = `wakeless abandon ${name} vm`;
  const [ledger, table, get, why, list, logs] = await Promise.all([
    teardownsOf(cli, name),
    cli("get", name, "--resources"),
    cli("get", name),
    cli("why", name),
    // On a cluster a list goes by the status, which follows the record.
    waitFor("a list to show it", async () => {
      const { stdout } = await cli("list", "--status", "blocked");
      return new RegExp(`${name} .*exit code 3`).test(stdout) && stdout;
    }),
    cli("logs", name, "db.teardown"),
  ]);
  expect(ledger).toMatchObject({ db: { state: "gone" }, vm: { state: "blocked" }, network: { state: "blocked" } });
  expect(Date.parse(ledger.vm.since)).toBeGreaterThanOrEqual(Date.parse(ledger.db.since));
  expect(table.stdout).toMatch(
    /^KIND +NAME +STATE +SINCE +REASON\n.*Teardown +vm +blocked +\d+\w+ +[^\n]*exit code 3/s,
  );
  expect(get.stdout).toMatch(/✓ db .*✓ db\.teardown.* vm\.teardown[^\n]*blocked.*◌ network\.teardown/s);
  expect(get.stdout).toMatch(/Blocked +teardown vm: .*exit code 3.*\(for \w+\)/);
  expect(why.stdout).toMatch(/blocked by teardown vm: .*exit code 3.*\(for \w+\)/);
  for (const { stdout } of [table, get, why]) expect(stdout).toContain(way);
  expect(list).toMatch(new RegExp(`${name} .*cleanup is blocked by .*exit code 3`));
  expect(logs.stdout).toBe("dropped the database\n");
}

export function untilBlocked(cli: Cli, name: string) {
  return waitFor("the blockage", async () => (await teardownsOf(cli, name)).network?.state === "blocked", {
    // Five pods run before it, one after another.
    timeoutMs: 150_000,
    intervalMs: 500,
  });
}
