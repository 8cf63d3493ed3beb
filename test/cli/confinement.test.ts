// Every name that becomes part of a path on this machine, set to one that leads out of the run's folder.
import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { claim, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";

const outside = temporaryFolder();
const UP = `a/${"../".repeat(30)}${outside}/escaped`;
/** Validation leaves a name with a tag in it to the run. */
const TAGGED = "{{workflow.parameters.up}}";

const mounting = (source, mount = {}, name = "v") => ({
  volumes: [{ name, ...source }],
  container: { volumeMounts: [{ name, mountPath: "/v", ...mount }] },
});
const saving = (artifact) => ({ outputs: { artifacts: [{ name: "a", path: "file", ...artifact }] } });
const loading = (artifact) => ({ inputs: { artifacts: [{ name: "a", path: "in", raw: { data: "x" }, ...artifact }] } });
const companion = { name: TAGGED, image: SHELL_IMAGE, command: ["true"] };
const items = [{ key: "k", path: TAGGED }];

/** Each becomes a step. With it goes the phase that shows how it was dealt with: refused, or kept inside. */
const STEPS = {
  volume: [mounting({ emptyDir: {} }, {}, TAGGED), "Error"],
  claim: [mounting({ persistentVolumeClaim: { claimName: TAGGED } }), "Failed"],
  "sub-path": [mounting({ emptyDir: {} }, { subPath: TAGGED }), "Failed"],
  "mount-path": [mounting({ emptyDir: {} }, { mountPath: TAGGED }), "Succeeded"],
  "host-path": [mounting({ hostPath: { path: `${outside}/escaped`, type: "DirectoryOrCreate" } }), "Failed"],
  "config-map-item": [mounting({ configMap: { name: "c", items } }), "Failed"],
  "config-map-key": [mounting({ configMap: { name: "keyed" } }), "Failed"],
  "secret-item": [mounting({ secret: { secretName: "s", items } }), "Failed"],
  sidecar: [{ sidecars: [companion] }, "Error"],
  "init-container": [{ initContainers: [companion] }, "Error"],
  "working-dir": [{ container: { workingDir: TAGGED } }, "Succeeded"],
  "message-path": [{ container: { terminationMessagePath: TAGGED } }, "Succeeded"],
  "input-path": [loading({ path: TAGGED }), "Succeeded"],
  "output-key": [saving({ s3: { key: TAGGED } }), "Error"],
  "cache-key": [{ memoize: { key: TAGGED, cache: { configMap: { name: "cache" } } } }, "Error"],
  cache: [{ memoize: { key: "k", cache: { configMap: { name: TAGGED } } } }, "Succeeded"],
  mutex: [{ synchronization: { mutexes: [{ name: TAGGED }] } }, "Succeeded"],
};

const core = (kind, name, fields) => temporaryFile({ apiVersion: "v1", kind, metadata: { name }, ...fields });

async function run(manifest, runtime) {
  const supplied = [
    core("ConfigMap", "c", { data: { k: "x" } }),
    core("ConfigMap", "keyed", { data: { [UP]: "x" } }),
    core("Secret", "s", { stringData: { k: "x" } }),
  ];
  const result = await runCli([
    "run",
    temporaryFile(manifest),
    ...supplied,
    "-p",
    `up=${UP}`,
    "--runtime",
    runtime,
    "-o",
    "json",
  ]);
  expect(readdirSync(outside)).toEqual([]);
  return result;
}

describe.concurrent("no name makes a local run write outside its folder", () => {
  it.for(["host", "sandbox"])("on the %s runtime, a name that shows only at run time", async (runtime, context) => {
    if (runtime === "sandbox") skipUnlessSandbox(context);
    const cases = Object.entries(STEPS).filter(([, [fields]]) => runtime === "sandbox" || !("volumes" in fields));
    const templates = cases.map(([name, [fields]]) => shell(name, "echo x > file", fields));
    const tasks = cases.map(([name]) => ({ name, template: name, withItems: [UP] }));
    const { stdout } = await run(workflow([{ name: "main", dag: { tasks, failFast: false } }, ...templates]), runtime);
    const nodes = Object.values(JSON.parse(stdout).status.nodes).filter(({ type }) => type === "TaskGroup");
    expect(Object.fromEntries(nodes.map(({ displayName, phase }) => [displayName, phase]))).toEqual(
      Object.fromEntries(cases.map(([name, [, phase]]) => [name, phase])),
    );
  });

  it("a claim's name that shows only at run time", async () => {
    const { stdout } = await run(workflow([shell("main", "true")], { volumeClaimTemplates: [claim(TAGGED)] }), "host");
    expect(JSON.parse(stdout).status.message).toContain("invalid");
  });

  it("a name that is written out is refused", async () => {
    const templates = [
      { name: "main", steps: [[{ name: UP, template: UP }]] },
      shell(UP, "true", { ...saving({ name: UP }), ...loading({ name: UP }) }),
    ];
    const { stderr } = await run(workflow(templates, {}, { name: UP, namespace: UP }), "host");
    expect(stderr.match(/(?<=error: )\S+(?=: .* is invalid)/g).sort()).toEqual([
      "metadata.name",
      "metadata.namespace",
      "spec.templates[0].steps[0][0].name",
      "spec.templates[1].inputs.artifacts[0].name",
      "spec.templates[1].name",
      "spec.templates[1].outputs.artifacts[0].name",
    ]);
  });
});
