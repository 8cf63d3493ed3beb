// Faults around a run from code: in the program's own listeners, and in the disk.
import { rename } from "node:fs/promises";
import { afterEach, expect, it, vi } from "vitest";
import { listHome } from "../../src/backends/local/home.ts";
import { JournalWriter } from "../../src/backends/local/store/journal.ts";
import { run } from "../../src/library/index.ts";
import { removeRun } from "../../src/backends/local/removal.ts";
import { temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

vi.mock("node:fs/promises", async (original) => {
  const real = await original<typeof import("node:fs/promises")>();
  return { ...real, rename: vi.fn(real.rename) };
});
afterEach(() => void vi.restoreAllMocks());

const DISK_FULL = Object.assign(new Error("no space left"), { code: "ENOSPC" });
const here = (options = {}) => ({ runtime: "host" as const, home: temporaryFolder(), ...options });

it.for([
  [
    "throws",
    () => {
      throw new Error("deaf");
    },
  ],
  ["rejects", () => Promise.reject(new Error("deaf"))],
])("a listener that %s becomes a warning, and the run goes on", async ([, onOutput]) => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const result = await run(workflow([shell("main", "echo hi")]), here({ onOutput }));
  expect(result).toMatchObject({ phase: "Succeeded", isCleanedUp: true });
  expect(warn).toHaveBeenCalledWith(new Error("deaf"));
});

it("a run that is left because its stop cannot be stored is not said to be deleted", async () => {
  const stopping = new AbortController();
  const onOutput = () => {
    vi.spyOn(JournalWriter.prototype, "append").mockRejectedValue(DISK_FULL);
    stopping.abort();
  };
  const result = await run(
    workflow([shell("main", "echo hi; sleep 300")]),
    here({ onOutput, signal: stopping.signal }),
  );
  expect(result).toMatchObject({ phase: "Error", message: "the run was left before it ended", isCleanedUp: false });
});

it("a removal that meets a full disk does not take itself for the run's owner", async () => {
  const options = here();
  await run(workflow([shell("main", "true")]), options);
  vi.mocked(rename).mockRejectedValueOnce(DISK_FULL);
  expect(await removeRun((await listHome(options.home)).runs[0], {})).toBe(true);
  expect((await listHome(options.home)).runs).toEqual([]);
});
