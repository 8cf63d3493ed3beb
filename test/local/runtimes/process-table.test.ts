import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { birthWithPs } from "../../../src/backends/local/runtimes/process-table.ts";

test("where there is no /proc, a process is known by its start until it has ended", async () => {
  const child = spawn("sleep", ["100"], { env: { PATH: process.env.PATH } });
  const birth = birthWithPs(child.pid);
  const again = birthWithPs(child.pid);
  await once((child.kill(), child), "exit");
  expect([birth, again, birthWithPs(child.pid)]).toEqual([expect.stringMatching(/\d:\d\d:\d\d/), birth, undefined]);
});
