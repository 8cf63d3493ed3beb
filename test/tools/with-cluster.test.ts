import { describe, expect, it } from "vitest";
import { startProcess } from "../../tools/testcluster/process.ts";

function withCluster(...command: string[]) {
  const env = { ...process.env, WAKELESS_TEST_KUBECONFIG: "given.kubeconfig", WAKELESS_TESTCLUSTER: undefined };
  return startProcess(process.execPath, ["--import", "tsx", "tools/testcluster/with-cluster.ts", ...command], { env });
}

describe.concurrent("with-cluster, given a kubeconfig", () => {
  it("runs the command against that cluster, and exits as it does", async () => {
    const script = 'echo "$WAKELESS_TEST_KUBECONFIG ${WAKELESS_TESTCLUSTER:-not ours}"; exit 7';
    expect(await withCluster("sh", "-c", script).exit).toMatchObject({
      exitCode: 7,
      stdout: "given.kubeconfig not ours\n",
    });
  });

  it("passes a signal on", async () => {
    const running = withCluster("sh", "-c", "echo started; exec sleep 600");
    await running.waitForOutput("started");
    running.signal("SIGTERM");
    expect(await running.exit).toMatchObject({ exitCode: 143 });
  });

  it("names a command that does not exist", async () => {
    const stderr = expect.stringContaining("Cannot run no-such-program");
    expect(await withCluster("no-such-program").exit).toMatchObject({ exitCode: 127, stderr });
  });
});
