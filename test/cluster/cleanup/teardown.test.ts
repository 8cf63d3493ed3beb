// The outside world is a folder of the node, in which steps and teardowns note what they do.
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { argo } from "../../support/cluster/argo.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { inputs, shell, workflow } from "../../support/workflows.ts";

const mounted = { volumeMounts: [{ name: "world", mountPath: "/world" }] };

function world(after: string, { image = "busybox", spec = {} } = {}) {
  const folder = temporaryFolder();
  chmodSync(folder, 0o777);
  const make = (name: string, then: string, container = {}) =>
    shell(name, `trap 'exit 1' TERM; echo ${name}-id > /tmp/id; echo make ${name} >> /world/log; ${then}`, {
      container: { ...mounted, ...container },
      outputs: { parameters: [{ name: "id", valueFrom: { path: "/tmp/id" } }] },
      teardown: {
        template: "drop",
        arguments: { parameters: [{ name: "id", value: "{{outputs.parameters.id}}", default: "unknown" }] },
      },
    });
  const templates = [
    { name: "main", steps: ["net", "vm"].map((name) => [{ name, template: name }]) },
    make("net", "true"),
    make("vm", after, image === "busybox" ? {} : { image }),
    shell("drop", "echo drop {{inputs.parameters.id}} >> /world/log", { container: mounted, ...inputs("id") }),
  ];
  const path = join(folder, "log");
  return {
    manifest: workflow(templates, { volumes: [{ name: "world", hostPath: { path: folder } }], ...spec }),
    log: () => (existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : []),
    mend: () => writeFileSync(join(folder, "mended"), ""),
  };
}

describe.runIf(onTestCluster).concurrent("teardowns", () => {
  const cluster = useCluster();

  test("run latest first, with the outputs of a step that the run's deletion cut short", async () => {
    const { manifest, log } = world("sleep 300 & wait");
    const name = await cluster.create(manifest);
    await waitFor("the second step", () => log().length === 2, { timeoutMs: 120_000 });
    await cluster.kubectl(["delete", "workflow", name]);
    expect(log()).toEqual(["make net", "make vm", "drop vm-id", "drop net-id"]);
    await waitFor("its pods to go", async () => (await cluster.childrenOf(name)).length === 0);
  });

  test("are not owed for a step whose image never came", async () => {
    const { manifest, log } = world("true", { image: "Not An Image" });
    const run = await cluster.run(manifest);
    expect([run.status.phase, log()]).toEqual(["Failed", ["make net", "drop net-id"]]);
  });

  test("have argo retry make again what they removed", async () => {
    const { manifest, log, mend } = world("test -e /world/mended");
    const { name } = (await cluster.run(manifest)).metadata;
    mend();
    await argo(cluster, "retry", name);
    await cluster.waitForRun(name, "succeed", (run) => run.status.phase === "Succeeded");
    await cluster.waitForCleanup(name);
    const once = ["make net", "make vm", "drop vm-id", "drop net-id"];
    expect(log()).toEqual([...once, ...once]);
  });
});
