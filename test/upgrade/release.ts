// The release that is upgraded from, as tools/fixtures/build-release built it.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startProcess } from "../../tools/testcluster/process.ts";

export function releaseBundle(): string {
  const folder = process.env.WAKELESS_TEST_RELEASE;
  if (!folder) throw new Error("WAKELESS_TEST_RELEASE is not set. Run these tests with `npm run test:upgrade`.");
  return folder;
}

export function startRelease(args: readonly string[], home: string) {
  const env = { PATH: process.env.PATH, WAKELESS_HOME: home };
  const running = startProcess(process.execPath, [join(releaseBundle(), "wakeless.js"), ...args], { env });
  onTestFinished(() => running.signal("SIGKILL"));
  return running;
}
