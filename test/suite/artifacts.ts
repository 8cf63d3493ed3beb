// Files that pass between steps, through whichever repository the place has.
import { expect, it } from "vitest";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { nodeNamed, shell, workflow } from "../support/workflows.ts";
import { expectEnding, outputsOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { exporting, FOR_EVER, helping, sideBySide } from "./templates.ts";

const keysOf = (run: StoredRun, step: string) =>
  Object.fromEntries((nodeNamed(run, step).outputs?.artifacts ?? []).map(({ name, s3 }) => [name, s3?.key]));

export function artifactBehaviour(place: Place) {
  // The host has no root of its own, so there a step keeps to its working folder.
  const at = (name: string) => (place.isolated ? `/tmp/${name}` : name);
  const file = (name: string, fields = {}) => ({ name, path: at(name), ...fields });
  const inFolder = (script: string) => `set -e; cd ${at(".")}; ${script}`;
  const from = (step: string, name: string, fields = {}) => ({
    name,
    from: `{{steps.${step}.outputs.artifacts.${name}}}`,
    ...fields,
  });

  /** Runs `producer`, then `consumer`, whose standard output becomes the run's output `seen`. */
  const handOver = (producer: object, artifacts: object[], consumer: object, fields = {}) => [
    {
      name: "main",
      steps: [
        [{ name: "producer", template: "producer", ...fields }],
        [{ name: "consumer", template: "consumer", arguments: { artifacts } }],
      ],
      ...exporting({ seen: "{{steps.consumer.outputs.result}}" }),
    },
    { ...producer, name: "producer" },
    { ...consumer, name: "consumer" },
  ];

  it("passes files and folders in each kind of archive, under Argo's keys", async () => {
    const make = `
      echo one > plain; echo 'echo two' > program; echo five > keyed
      mkdir -p tree/deep zipped loose; echo three > tree/deep/leaf; echo four > loose/part; echo six > zipped/entry`;
    const outputs = [
      file("plain"),
      file("program"),
      file("tree", { archive: { tar: { compressionLevel: 1 } } }),
      file("zipped", { archive: { zip: {} } }),
      file("loose", { archive: { none: {} } }),
      file("keyed", { s3: { key: "{{workflow.uid}}/chosen.tgz" } }),
      file("absent", { optional: true }),
    ];
    const wanted = [
      file("plain"),
      file("program", { mode: 0o755 }),
      file("tree"),
      file("zipped"),
      file("loose"),
      file("keyed", { s3: { key: "{{workflow.uid}}/chosen.tgz" } }),
      file("absent", { optional: true }),
      file("written", { raw: { data: "in {{pod.name}}\n" } }),
    ];
    const passed = [
      ...["plain", "program", "tree", "zipped", "absent"].map((name) => from("producer", name)),
      from("producer", "loose", { subPath: "part" }),
    ];
    const read = "cat plain; ./program; cat tree/deep/leaf loose keyed zipped/entry written; [ ! -e absent ]";
    const run = await place.run(
      workflow(
        handOver(
          shell("", inFolder(make), { outputs: { artifacts: outputs } }),
          passed,
          shell("", inFolder(read), { inputs: { artifacts: wanted } }),
        ),
      ),
    );
    expectEnding(run, "Succeeded");
    const podOf = (step: string) => nodeNamed(run, step).id.replace(/-(\d+)$/, `-${step}-$1`);
    expect(outputsOf(run).seen).toBe(`one\ntwo\nthree\nfour\nfive\nsix\nin ${podOf("consumer")}`);
    const stored = (name: string) => expect.stringMatching(`^[^/]+/${podOf("producer")}/${name}$`);
    expect(keysOf(run, "producer")).toEqual({
      plain: stored("plain.tgz"),
      program: stored("program.tgz"),
      tree: stored("tree.tgz"),
      zipped: stored("zipped.zip"),
      loose: stored("loose"),
      keyed: `${run.metadata.uid}/chosen.tgz`,
      absent: undefined,
    });
  });

  it("saves the files and log of a step that fails beside a sidecar, and hands them to a container set", async () => {
    const producer = shell("", inFolder("echo evidence > report; echo complaint >&2; exit 3"), {
      sidecars: [helping("proxy", FOR_EVER)],
      archiveLocation: { archiveLogs: true },
      outputs: { artifacts: [file("report")] },
    });
    const consumer = {
      inputs: { artifacts: [file("report"), file("main-logs")] },
      archiveLocation: { archiveLogs: true },
      containerSet: {
        containers: [
          helping("check", inFolder("grep evidence report")),
          helping("main", inFolder("cat report main-logs"), { dependencies: ["check"] }),
        ],
      },
    };
    const passed = [
      from("producer", "report"),
      { name: "main-logs", fromExpression: "steps.producer.outputs.artifacts['main-logs']" },
    ];
    const run = await place.run(workflow(handOver(producer, passed, consumer, { continueOn: { failed: true } })));
    expectEnding(run, "Succeeded");
    expect(nodeNamed(run, "producer").message).toMatch(/^main: Error \(exit code 3\)/);
    expect(outputsOf(run).seen).toBe("evidence\ncomplaint");
    expect(keysOf(run, "consumer")).toEqual({
      "check-logs": expect.stringMatching(/\/check\.log$/),
      "main-logs": expect.stringMatching(/\/main\.log$/),
    });
  });

  it("ends a step as Error when a required artifact is missing, and does not start it without its input", async () => {
    const unwritten = shell("unwritten", "true", { outputs: { artifacts: [file("report")] } });
    const wanted = file("data", { s3: { key: "{{workflow.uid}}/never-stored" } });
    const unfed = shell("unfed", "true", { inputs: { artifacts: [wanted] } });
    const run = await place.run(workflow(sideBySide(unwritten, unfed)));
    expectEnding(run, "Failed");
    expect(nodeNamed(run, "unwritten")).toMatchObject({
      phase: "Error",
      message: `outputs.artifacts.report: nothing is at ${at("report")} [fault: User, reason: OutputMissing]`,
    });
    const { phase, message, outputs } = nodeNamed(run, "unfed");
    expect([phase, outputs]).toEqual(["Error", undefined]);
    expect(message).toMatch(/data.*never-stored.*reason: FetchFailed\]$/s);
  });
}
