import { describe, expect, it } from "vitest";
import { runCli, runWorkflow, startCli, temporaryFile } from "../support/cli.ts";
import { container, job, onDisruption, onExit, policy } from "../support/jobs.ts";

const WITH_HOOK = `apiVersion: batch/v1
kind: Job
metadata: { name: hooked }
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox
          lifecycle: { stopSignal: SIGUSR1 }
`;

describe.concurrent("a Job on the command line", () => {
  it("closes with the reason, and with the container's own name", async () => {
    const pod = {
      containers: [
        container("loader", 'echo "$GREETING"; exit 42', { envFrom: [{ configMapRef: { name: "words" } }] }),
      ],
    };
    const words = temporaryFile({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "words" },
      data: { GREETING: "hello" },
    });
    const file = temporaryFile(job(policy(onExit("FailJob", "In", [42], "loader")), pod));
    const { exitCode, stdout } = await runCli(["run", words, file, "--runtime", "host", "--name", "renamed"]);
    expect(stdout).toMatch(
      /hello.*Run renamed Failed.*: PodFailurePolicy: Container loader for pod default\/renamed-\d+ failed with exit code 42/s,
    );
    expect(exitCode).toBe(1);
  });

  it("announces a wait, and ends it on a signal", async () => {
    const cli = startCli([
      "run",
      temporaryFile(job({}, { containers: [container("worker", "exit 1")] })),
      "--runtime",
      "host",
    ]);
    await cli.waitForOutput("test waits: Backoff for 10s after pod(0) failed");
    cli.signal("SIGINT");
    expect(await cli.exit).toMatchObject({
      exitCode: 130,
      stdout: expect.stringContaining("Stopped with strategy 'Stop'"),
    });
  });

  it("meets a disruption with its policy", async () => {
    const sleeper = job(policy(onDisruption("FailJob")), { containers: [container("worker", "exec sleep 50")] });
    const { run } = await runWorkflow(sleeper, "host", { args: ["--disrupt", "test"] });
    expect(run.status.message).toMatch(/^PodFailurePolicy: Pod \S+ has condition DisruptionTarget/);
  });

  it.each([
    [
      ["run", "--runtime", "host"],
      WITH_HOOK,
      "job.yaml:11:24: error: spec.template.spec.containers[0].lifecycle.stopSignal: ",
    ],
    [["run", "--runtime", "host"], `${WITH_HOOK}  managedBy: x\n`, "job.yaml:12:3: error: spec.managedBy: "],
    [["run", "--runtime", "host", "-p", "a=b"], WITH_HOOK, "-p applies to a Workflow, not to a Job"],
    [["submit", "--dry-run"], WITH_HOOK, "kubectl create -f"],
  ])("is refused by %j at its own lines", async (args, text, message) => {
    const { exitCode, stderr } = await runCli([...args, temporaryFile(text, "job.yaml")]);
    expect(stderr).toContain(message);
    expect(exitCode).toBe(2);
  });
});
