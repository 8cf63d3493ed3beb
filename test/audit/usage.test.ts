import { describe, expect, it } from "vitest";
import { runCli } from "../support/cli.ts";

describe.concurrent("audit", () => {
  it.each([
    [["--fix", "--yes"], 2, "--yes needs --rule"],
    [["--rule", "live-pod", "--yes"], 2, "--yes needs --fix"],
    [["--rule", "live-pods"], 2, "The rules are live-pod,"],
    [["-A", "-n", "ci"], 2, "cannot be used with"],
    [[], 3, "there is no kubeconfig"],
  ])("with %j exits %i", async (flags, exitCode, cause) => {
    const stderr = expect.stringContaining(cause);
    expect(await runCli(["audit", ...flags])).toMatchObject({ exitCode, stdout: "", stderr });
  });
});
