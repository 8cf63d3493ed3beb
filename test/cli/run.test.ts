import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, inject, it } from "vitest";
import { parse } from "yaml";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import { runCli, runWorkflow, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { claim, parameters, shell, workflow } from "../support/workflows.ts";
import { journalOf, living, onHost, quickRun, runIdsIn, storedRun } from "./local-runs.ts";

const steps = (...groups) => ({ name: "main", steps: groups.map((step) => [step]) });

describe("wakeless run", () => {
  it("shows each step's lines under its name, then how it ended", async () => {
    const { exitCode, stdout, stderr } = await onHost(
      workflow([
        steps(
          { name: "first", template: "talk" },
          { name: "never", template: "talk", when: "1 == 2" },
          { name: "last", template: "fail" },
        ),
        shell("talk", "echo one; echo grumble >&2; printf 'no newline'"),
        shell("fail", "exit 7"),
      ]),
    );
    expect(stdout).toContain("first | one\nfirst | no newline\n");
    expect(stderr).toMatch(/host runtime[^]*first \| grumble[^]*first Succeeded[^]*last Failed.*exit code 7/);
    expect(stderr).toContain("never Skipped");
    expect(stderr).not.toContain("waits");
    expect(stdout).toMatch(/Run test-\w{5} Failed/);
    expect(stdout).not.toContain("child '");
    expect(exitCode).toBe(1);
  });

  it("takes a workflow from standard input, with parameters, another entrypoint and a Secret", async () => {
    const env = [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: "keys", key: "token" } } }];
    const script = `echo '{{workflow.parameters.a}} {{workflow.parameters.b}} {{workflow.parameters.c}}' \${#TOKEN}`;
    const manifest = workflow([shell("main", "false"), shell("other", script, { container: { env } })], {
      arguments: parameters({ a: "default", b: "default", c: "default" }),
    });
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "keys", creationTimestamp: null },
      stringData: { token: "hunter2" },
    };
    const flags = ["--parameter-file", temporaryFile("a: file\nb: [1, two]\n"), "-p", "a=x=1", "--entrypoint", "other"];
    flags.push("-p", "typo=1");
    const { exitCode, stdout, stderr } = await runCli(
      ["run", "-", temporaryFile(secret), "--runtime", "host", ...flags],
      {
        input: JSON.stringify(manifest),
      },
    );
    expect(stdout).toContain('other | x=1 [1,"two"] default 7\n');
    expect(stderr.match(/^warning: .*/gm)).toEqual([expect.stringContaining('parameter "typo"')]);
    expect(exitCode).toBe(0);
  });

  it.each(["json", "yaml"])("puts the stored Workflow, and nothing else, on standard output as %s", async (format) => {
    const manifest = workflow([shell("main", "echo yes")], {}, { name: "shown" });
    const { stdout, stderr, home } = await onHost(manifest, ["-o", format]);
    const printed = format === "json" ? JSON.parse(stdout) : parse(stdout);
    expect(printed.status.phase).toBe("Succeeded");
    expect(printed).toEqual(toArgoRun(await storedRun(home, "shown"), { milliseconds: true }));
    expect(stderr).toContain("main | yes");
  });

  it("closes with the outputs, what is retained and where, and a command that removes it", async () => {
    const file = join(temporaryFolder(), "answer");
    const outputs = { parameters: [{ name: "answer", globalName: "answer", valueFrom: { path: file } }] };
    const { stdout, home } = await onHost(
      workflow(
        [
          steps({ name: "a", template: "answer" }, { name: "b", template: "fail" }),
          shell("answer", `printf 42 > ${file}`, { outputs }),
          shell("fail", "echo broken; false"),
        ],
        { podGC: { strategy: "OnPodSuccess" }, volumeClaimTemplates: [claim("data")] },
      ),
    );
    expect(stdout).toMatch(/Outputs +answer = 42\n +Removed +1 pod\n +Retained +1 pod: .*podGC/);
    expect(stdout).toMatch(/claim test-\w+-data: .*volumeClaimGC/);
    expect(readdirSync(/logs in (.*)/.exec(stdout)[1])).toEqual([expect.stringContaining("-fail-")]);

    const command = /^ {2}wakeless (delete .*)\n$/m.exec(stdout)[1];
    expect((await runCli(command.split(" "), { home })).exitCode).toBe(0);
    expect(runIdsIn(home)).toEqual([]);
  });

  it("closes a failed DAG with the steps that failed for good, and the lines that were kept", async () => {
    const tasks = [
      { name: "flaky", template: "flaky" },
      { name: "bad", template: "fail", depends: "flaky", withSequence: { count: "6" } },
    ];
    const flaky = shell("flaky", "test {{retries}} = 1", { retryStrategy: { limit: 1 } });
    const { stdout } = await onHost(
      workflow([{ name: "main", dag: { tasks } }, flaky, shell("fail", "echo the clue; exit 7")], {
        podGC: { strategy: "OnPodCompletion" },
      }),
    );
    const summary = stdout.slice(stdout.indexOf("✗ Run"));
    expect(summary).toMatch(/\n +Failed( +bad\(\d:\d\): .*exit code 7.*\n +\| the clue\n){5} +and 1 more\n/);
    expect(readFileSync(/Logs .*6 failed pods.*\n +in (.*)/.exec(summary)[1], "utf8")).toContain("the clue");
  });

  it("says where a retained claim's files are", async (context) => {
    skipUnlessSandbox(context);
    const container = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
    const manifest = workflow([shell("main", "echo clue > /data/note; false", { container })], {
      volumeClaimTemplates: [claim("data")],
    });
    const { stderr } = await runWorkflow(manifest, "sandbox");
    expect(readFileSync(join(/files in (.*)/.exec(stderr)[1], "note"), "utf8")).toBe("clue\n");
  });

  it("says why steps wait, and not once for each item of a loop", async () => {
    const loop = steps({ name: "item", template: "nap", withSequence: { count: "7" } });
    const { stderr } = await onHost(workflow([loop, shell("nap", "sleep 0.1")]), ["--max-pods", "1"]);
    expect(stderr).toMatch(/item\(\d:\d\) waits: .*at most 1 /);
    expect(stderr.match(/ waits: /g)).toHaveLength(3);
    expect(stderr.match(/Succeeded/g)).toHaveLength(7);
  });

  it("prints YAML in which kubectl takes no text for a number or a line end", async () => {
    const values = parameters({ mode: "0o17", text: "a\u2028b" });
    const file = temporaryFile(workflow([shell("main", "true")], { arguments: values }));
    const { stdout } = await runCli(["run", file, "--runtime", "host", "-o", "yaml"]);
    expect(stdout).toContain('value: "0o17"');
    expect(stdout).toContain('value: "a\\u2028b"');
  });

  it("names a field that has no meaning here once", async () => {
    const template = (name) => shell(name, "true", { nodeSelector: { disk: "ssd" } });
    const { stderr } = await onHost(
      workflow([steps({ name: "a", template: "a" }, { name: "b", template: "b" }), template("a"), template("b")]),
    );
    expect(stderr.match(/^notice: .*nodeSelector/gm)).toHaveLength(1);
  });

  it("does not wait out a delay that is meant for a cluster's log collectors", async () => {
    const podGC = { strategy: "OnPodCompletion", deleteDelayDuration: "24h" };
    const { stdout, stderr } = await onHost(workflow([shell("main", "true")], { podGC }));
    expect(stderr).toContain("notice: podGC.deleteDelayDuration has no effect");
    expect(stdout).toMatch(/Removed +1 pod\n +Retained +nothing/);
  });

  it("ends a step's background children with it", async () => {
    const { exitCode, stdout } = await onHost(workflow([shell("main", 'sleep 300 & echo "child $!"')]));
    expect(exitCode).toBe(0);
    expect(living([/child (\d+)/.exec(stdout)[1]])).toEqual([]);
  });

  it("runs a manifest with a fixed name again, and keeps both runs to their owner", async () => {
    const home = join(temporaryFolder(), "new");
    expect((await quickRun(home, "nightly")).exitCode).toBe(0);
    expect((await quickRun(home, "nightly")).exitCode).toBe(0);
    expect(runIdsIn(home)).toHaveLength(2);
    const journal = journalOf(home, "nightly");
    expect([home, dirname(journal), journal].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0, 0]);
    expect(readFileSync(journal, "utf8")).toMatch(/^\{"format":2\}\n/);
  });

  it("finishes although nobody reads its output", async () => {
    const home = temporaryFolder();
    const file = temporaryFile(workflow([shell("main", "seq 50000; seq 50000 >&2")], {}, { name: "unread" }));
    const child = spawn(process.execPath, [inject("wakeless"), "run", file, "--runtime", "host"], {
      env: { ...process.env, WAKELESS_HOME: home },
    });
    child.stdout.destroy();
    child.stderr.destroy();
    expect(await once(child, "exit")).toEqual([0, null]);
    expect((await storedRun(home, "unread")).status.phase).toBe("Succeeded");
  });
});
