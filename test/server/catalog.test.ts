// Templates and schedules on a server for this machine, and what becomes of all that it holds when it is killed.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli, temporaryFile, temporaryFolder, waitFor } from "../support/cli.ts";
import { argoObject, GATE, INSTANT, startServer } from "../support/server.ts";
import { parameters, shell, workflow } from "../support/workflows.ts";

const isAlive = (pid: number) =>
  existsSync(`/proc/${pid}`) && !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
const childrenOf = (pid: number) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number);

describe.concurrent("a server for this machine", () => {
  test("keeps templates, lints and runs with them, and has them after a restart", async () => {
    const first = await startServer();
    const library = argoObject("ClusterWorkflowTemplate", "library", {
      templates: [shell("say", "echo {{workflow.parameters.word}}")],
    });
    const steps = [[{ name: "say", templateRef: { name: "library", template: "say", clusterScope: true } }]];
    const template = argoObject("WorkflowTemplate", "greet", {
      entrypoint: "main",
      arguments: parameters({ word: "hi" }),
      templates: [{ name: "main", steps }],
    });
    const lint = () => first.send("POST", "/api/v1/workflow-templates/ci/lint", { template });
    expect(await lint()).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining('ClusterWorkflowTemplate "library"') },
    });
    const stored = await first.ask("POST", "workflow-templates/ci", { template });
    await first.ask("POST", "cluster-workflow-templates", { template: library });
    expect((await lint()).status).toBe(200);
    expect((await first.send("POST", "/api/v1/workflow-templates/ci", { template })).status).toBe(409);

    const changed = { ...stored, spec: { ...stored.spec, arguments: parameters({ word: "hello" }) } };
    await first.ask("PUT", "workflow-templates/ci/greet", { template: changed });
    expect((await first.send("PUT", "/api/v1/workflow-templates/ci/greet", { template: changed })).status).toBe(409);
    first.process.signal("SIGKILL");

    const server = await startServer(undefined, { home: first.process.home });
    const submit = (submitOptions) =>
      server.ask("POST", "workflows/ci/submit", {
        resourceKind: "workflowtemplate",
        resourceName: "greet",
        submitOptions,
      });
    const runs = [
      await submit(null),
      await submit({ name: "named", parameters: ["word=hey"], labels: "a=b,c=d", annotations: "e=f" }),
    ];
    expect(runs[1].metadata).toMatchObject({ name: "named", labels: { a: "b", c: "d" }, annotations: { e: "f" } });
    for (const run of runs) await server.settled(run);
    expect(await Promise.all(runs.map((run) => server.logs(run)))).toEqual([["hello"], ["hey"]]);
    expect((await server.get("workflow-templates/?namePattern=ree")).items).toHaveLength(1);
    expect((await server.get("workflow-templates/other")).items).toEqual([]);
    await server.ask("DELETE", "workflow-templates/ci/greet");
    expect((await server.send("GET", "/api/v1/workflow-templates/ci/greet")).status).toBe(404);
  });

  test("fires a schedule once for each time although two share the home, and takes its runs with it", async () => {
    const spec = {
      schedules: ["@every 1s"],
      stopStrategy: { expression: "cronworkflow.succeeded >= 3" },
      concurrencyPolicy: "Forbid",
      successfulJobsHistoryLimit: 2,
      workflowSpec: INSTANT,
    };
    const server = await startServer([
      "--runtime",
      "host",
      "-f",
      temporaryFile(argoObject("CronWorkflow", "often", { ...spec, suspend: true })),
    ]);
    await startServer(undefined, { home: server.process.home });
    await server.ask("PUT", "cron-workflows/default/often/resume");
    const { status } = await waitFor("the schedule to stop", async () => {
      const cron = await server.get("cron-workflows/default/often");
      return cron.status?.phase === "Stopped" && cron;
    });
    expect(status).toMatchObject({ succeeded: 3, failed: 0, active: [] });
    await waitFor("the history to be cut", async () => (await server.get("workflows/default")).items.length === 2);
    await server.ask("DELETE", "cron-workflows/default/often");
    expect((await server.get("workflows/default")).items).toEqual([]);
  });

  test.runIf(process.platform === "linux")(
    "that is killed loses no run, and leaves no process once they have ended",
    async () => {
      const cue = join(temporaryFolder(), "cue");
      const first = await startServer();
      const working = await first.create(
        "a",
        workflow([shell("main", `echo once; until test -e ${cue}; do sleep 0.1; done`)]),
      );
      await waitFor("the step to start", async () => (await first.logs(working)).length > 0);
      const [runner] = childrenOf(first.process.pid);
      const waiting = await first.create("a", workflow(GATE.templates));
      first.process.signal("SIGKILL");

      const server = await startServer(undefined, { home: first.process.home });
      writeFileSync(cue, "");
      await server.change(await server.suspended(waiting), "resume");
      for (const run of [working, waiting]) expect((await server.settled(run)).status.phase).toBe("Succeeded");
      expect(await server.logs(working)).toEqual(["once"]);
      await waitFor("the runs' process to end", () => !isAlive(runner));
    },
  );

  test.runIf(process.platform === "linux")(
    "that is killed with its runs' process ends them, cleans up, and can retry them",
    async () => {
      const folder = temporaryFolder();
      const step = shell("main", `test -e ${folder}/again || { echo $$$$ > ${folder}/pid; exec sleep 1000; }`, {
        teardown: { template: "undo" },
      });
      const first = await startServer();
      const run = await first.create("a", workflow([step, shell("undo", `touch ${folder}/again`)]));
      const pid = await waitFor(
        "the step to start",
        () => existsSync(`${folder}/pid`) && Number(readFileSync(`${folder}/pid`, "utf8")),
      );
      const [runner] = childrenOf(first.process.pid);
      first.process.signal("SIGKILL");
      process.kill(runner, "SIGKILL");

      const server = await startServer(undefined, { home: first.process.home });
      expect((await server.settled(run)).status).toMatchObject({
        phase: "Error",
        message: expect.stringContaining("interrupted"),
      });
      expect([isAlive(pid), existsSync(`${folder}/again`)]).toEqual([false, true]);
      await waitFor(
        "the retry to be taken",
        async () => (await server.send("PUT", `/api/v1/${server.pathOf(run)}/retry`, {})).status === 200,
      );
      expect((await server.settled(run)).status.phase).toBe("Succeeded");
    },
  );

  test("prints a token of its own if it is given none, and lets anyone in only when that is asked for", async () => {
    const [own, open] = await Promise.all([
      startServer([], { env: { WAKELESS_SERVER_TOKEN: "" } }),
      startServer(["--auth-mode", "server"]),
    ]);
    const token = own.process.stdout().trim().split("#token=")[1];
    const statuses = await Promise.all(
      [own.as(token), own.as(), own, open.as()].map(async ({ send }) => (await send("GET", "/api/v1/info")).status),
    );
    expect(statuses).toEqual([200, 401, 401, 200]);
    await open.process.waitForOutput("whoever can reach this address");
  });

  test("has TLS where it is asked to", async () => {
    const { origin } = await startServer(["--tls-name", "wakeless.test"]);
    const certificate = await new Promise((resolve, reject) =>
      get(`${origin}/openapi.json`, { rejectUnauthorized: false }, (answer) =>
        resolve(answer.resume().socket.getPeerCertificate()),
      ).on("error", reject),
    );
    expect(certificate.subjectaltname).toContain("DNS:wakeless.test");
  });

  test.for([
    [["--tls-cert", "a.pem"], "go together"],
    [["--tls-cert", "absent.pem", "--tls-key", "absent.pem"], "cannot use the certificate"],
    [["--auth-mode", "sso"], "only to a server for a cluster"],
    [["-n", "ci", "--runtime", "host"], "only to a server for this machine"],
    [["-f", temporaryFile(workflow(INSTANT.templates))], "a server takes only"],
  ])("refuses %j", async ([flags, message]) => {
    expect(await runCli(["server", "--port", "0", ...(flags as string[])])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(message),
    });
  });
});
