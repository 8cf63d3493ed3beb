// Whatever is written over a Workflow, its run goes on from its record.
import { beforeAll, describe, expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { conditionOf, nodeNamed, parameters, shell, workflow } from "../../support/workflows.ts";
import { type Scene, sharedScene } from "../cleanup/support/scene.ts";
import { COLLECT_PODS, held, NOTHING_LEFT, sequence } from "../cleanup/support/steps.ts";
import { reach, stepsRunBy } from "./support.ts";

function manifestOf(name: string, word = "original") {
  const say = {
    name: "say",
    suspend: { duration: "0" },
    inputs: parameters({ word: "{{workflow.parameters.word}}" }),
  };
  const templates = [sequence("main", "first", "second", "say"), shell("first", `echo ${word}`), held("second"), say];
  return workflow(templates, { ...COLLECT_PODS, arguments: parameters({ word }) }, { name });
}

const replace = (scene: Scene, manifest: object) => scene.kubectl(["replace", "-f", "-"], JSON.stringify(manifest));

const EDITS: Record<string, (scene: Scene, name: string) => Promise<unknown>> = {
  replaced: (scene, name) => replace(scene, manifestOf(name)),
  "replaced-by-another": (scene, name) => replace(scene, manifestOf(name, "changed")),
  applied: (scene, name) =>
    scene.kubectl(
      ["apply", "--server-side", "--force-conflicts", "-f", "-"],
      JSON.stringify({ ...manifestOf(name), status: {} }),
    ),
  wiped: (scene, name) => api.patch(scene.path("workflows", name), { status: null }),
  async rewound(scene, name) {
    const early = await scene.history.first("workflows", name, ({ status }) => status?.phase === "Running");
    await replace(scene, { ...early, metadata: { ...early.metadata, resourceVersion: undefined } });
  },
};

describe.each(["up", "down"])("with the controller %s, a Workflow that is", (state) => {
  const scene = sharedScene();
  const edits = Object.keys(EDITS);
  const before = new Map();

  async function finish(name: string) {
    const pods = await scene.childrenOf(name);
    await scene.cue(pods.find(({ metadata }) => metadata.name.includes("-second-")).metadata.name);
    return scene.waitForCleanup(name);
  }

  async function expectUndisturbed(run) {
    const { name } = run.metadata;
    expect(run.status.phase, run.status.message).toBe("Succeeded");
    expect(nodeNamed(run, "first")).toEqual(nodeNamed(before.get(name), "first"));
    expect(nodeNamed(run, "say").inputs).toEqual(parameters({ word: "original" }));
    expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(await stepsRunBy(scene, name)).toEqual(["first", "second"]);
  }

  // The runs share one outage.
  beforeAll(async () => {
    const runs = edits.flatMap((edit) =>
      ["live", "ended"].map((moment) => ({ edit, moment, name: `${moment}-${edit}` })),
    );
    await Promise.all(
      runs.map(async ({ name, moment }) => {
        const live = await reach(scene, await scene.create(manifestOf(name)), "second");
        before.set(name, moment === "live" ? live : await finish(name));
      }),
    );
    if (state === "down") await scene.controller.kill();
    await Promise.all(runs.map(({ edit, name }) => EDITS[edit](scene, name)));
    if (state === "down") scene.controller.start();
    await scene.settle();
  });

  test.concurrent.each(edits)("%s in mid-flight goes on, and repeats no step", async (edit) => {
    const name = `live-${edit}`;
    expect((await reach(scene, name, "second")).metadata.finalizers).toContain("wakeless.dev/cleanup");
    await expectUndisturbed(await finish(name));
  });

  test.concurrent.each(edits)("%s after its end shows that end again, and runs nothing", async (edit) => {
    const run = await scene.waitForCleanup(`ended-${edit}`);
    const { metadata, status } = before.get(run.metadata.name);
    await expectUndisturbed(run);
    expect(run.status.nodes).toEqual(status.nodes);
    expect(run.status.finishedAt).toBe(status.finishedAt);
    expect(run.metadata.labels).toEqual(metadata.labels);
  });
});
