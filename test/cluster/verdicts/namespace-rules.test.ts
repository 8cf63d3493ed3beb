// The containers that Wakeless adds fit a namespace in which the step's own do.
import { describe, expect, test } from "vitest";
import { outputsOf } from "../../suite/graph.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, type Scene } from "../cleanup/support/scene.ts";
import { inject, INJECTED } from "../company/injector.ts";
import { barePod, denyPods } from "./support.ts";

const ASSIGNED_UID = 1_000_660_000;

/** It has an input artifact and an output, and so gets containers of both kinds. */
const copying = (fields = {}) =>
  shell("main", 'echo "$(cat /tmp/in) $(id -u)" > /tmp/out', {
    inputs: { artifacts: [{ name: "in", path: "/tmp/in", raw: { data: "by" } }] },
    outputs: { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] },
    ...fields,
  });

function untilRefused(scene: Scene, container: object) {
  const create = () => api.create(`${scene.path("pods")}?dryRun=All`, barePod(container));
  return waitFor("the rule to be in force", () => create().then(() => false, Boolean), PATIENCE);
}

describe.runIf(onTestCluster).concurrent("a step runs", () => {
  test("under a LimitRange with a minimum, a maximum and a ratio, unless it breaks that itself", async (context) => {
    const executor = { env: [{ name: "TEAM", value: "a" }] };
    const scene = await ownScene(context, { ownImage: true, config: { executor } });
    const limit = { min: { cpu: "60m", memory: "80Mi" }, max: { cpu: "400m", memory: "300Mi" } };
    const limits = [{ type: "Container", ...limit, maxLimitRequestRatio: { cpu: "3", memory: "1.5" } }];
    const floor = { limits: [{ type: "Container", min: { cpu: "1m" } }] };
    await api.create(scene.path("limitranges"), { metadata: { name: "floor" }, spec: floor });
    await api.create(scene.path("limitranges"), { metadata: { name: "sizes" }, spec: { limits } });
    const sized = (cpu: string) => ({
      resources: { requests: { cpu, memory: "90Mi" }, limits: { cpu: "200m", memory: "100Mi" } },
    });
    await untilRefused(scene, sized("2m"));

    const run = await scene.run(workflow([copying({ container: sized("100m") })]));
    expect(outputsOf(run)).toEqual({ out: "by 0" });
    const [{ spec }] = await scene.childrenOf(run.metadata.name);
    expect(spec.containers[0].resources).toEqual(sized("100m").resources);
    expect(spec.initContainers.find(({ name }) => name === "wakeless-fetch")).toMatchObject({
      env: expect.arrayContaining(executor.env),
      resources: { requests: { cpu: "134m" }, limits: { cpu: "400m" } },
    });
    const { status } = await scene.run(workflow([copying({ container: sized("2m") })]));
    expect(status).toMatchObject({ phase: "Error", message: expect.stringContaining("minimum cpu usage") });
  });

  test("where each pod is given a UID and may name no other, as on OpenShift", async (context) => {
    const scene = await ownScene(context, { ownImage: true });
    const patch = [{ op: "add", path: "/spec/securityContext", value: { runAsUser: ASSIGNED_UID } }];
    await inject(context, scene, patch);
    const all = "object.spec.containers + object.spec.?initContainers.orValue([])";
    await denyPods(scene.namespace, context, {
      expression: `(${all}).all(c, !c.?securityContext.?runAsUser.hasValue() && !c.?securityContext.?capabilities.?add.hasValue())`,
      message: "unable to validate against any security context constraint",
      reason: "Forbidden",
    });
    await untilRefused(scene, { securityContext: { runAsUser: 1 } });

    const run = await scene.run(workflow([copying({ metadata: { labels: INJECTED } })]));
    expect(outputsOf(run)).toEqual({ out: `by ${ASSIGNED_UID}` });
  });
});
