import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { chooseRuntime } from "../../../src/backends/local/runtimes/choose.ts";
import { RuntimeUnavailableError } from "../../../src/backends/local/runtimes/runtime.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { skipUnlessSandbox } from "../../support/runtimes.ts";

const DOWN = "echo 'Cannot connect to the daemon' >&2; exit 1";

/** Leaves only these stand-ins on PATH, so that no real engine is asked. */
function install(programs: Record<string, string>, ci = "") {
  const folder = temporaryFolder();
  for (const [name, script] of Object.entries(programs)) {
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  vi.stubEnv("PATH", folder);
  vi.stubEnv("CI", ci);
}

afterEach(() => void vi.unstubAllEnvs());

test("auto takes the first engine that answers", async () => {
  install({ docker: DOWN, podman: "exit 0" });
  expect(await chooseRuntime("auto")).toMatchObject({
    name: "container",
    description: expect.stringContaining("podman"),
  });
});

test("auto falls back on the sandbox", async (context) => {
  skipUnlessSandbox(context);
  install({ docker: DOWN });
  expect((await chooseRuntime("auto")).name).toBe("sandbox");
});

test("where CI is set, auto means containers only", async () => {
  install({ docker: DOWN }, "true");
  const choice = chooseRuntime("auto");
  await expect(choice).rejects.toThrow(RuntimeUnavailableError);
  await expect(choice).rejects.toThrow(/Cannot connect to the daemon; podman is not installed\nCI is set/);
  expect((await chooseRuntime("host")).name).toBe("host");
});

test("a runtime that was asked for is never swapped for another", async () => {
  install({});
  await expect(chooseRuntime("container")).rejects.toThrow(/docker is not installed.*\n--runtime host/);
});
