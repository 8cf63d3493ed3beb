import { afterAll, beforeAll, beforeEach, type TestContext } from "vitest";
import { waitFor } from "../../../support/cli.ts";
import { api } from "../../../support/cluster/api.ts";
import { type ClusterOptions, TestNamespace } from "../../../support/cluster/fixture.ts";
import { conditionOf, shell, workflow } from "../../../support/workflows.ts";
import { History, PATIENCE } from "./history.ts";
import { CUE_ANNOTATION, held, podNodesOf, READY_LINE, sequence } from "./steps.ts";

const CHILD_RESOURCES = ["pods", "persistentvolumeclaims", "poddisruptionbudgets"];
const PROMPT_SETTINGS = { podDeleteDelay: 0, api: { retryMaxDelay: "1s" } };

/** A namespace and its controller, with a history of what happens there. */
export class Scene extends TestNamespace {
  history!: History;
  readonly #recording = new AbortController();

  override async open(options: ClusterOptions = {}) {
    await super.open({ ...options, config: { ...PROMPT_SETTINGS, ...options.config } });
    this.history = new History(this.namespace);
    await this.history.record(this.#recording.signal);
    return this;
  }

  override async close() {
    this.#recording.abort();
    await super.close();
  }

  /** Creates a workflow that begins with a `held` step, and returns once that step runs and is recorded as running. */
  async begin(manifest: unknown) {
    const name = await this.create(manifest);
    await this.waitForRun(name, "have a running step", (run) => podNodesOf(run)[0]?.phase === "Running");
    const [{ metadata }] = await this.childrenOf(name);
    const isReady = async () => (await this.logOf(metadata.name)).includes(READY_LINE);
    await waitFor(`${metadata.name} to be ready`, isReady, PATIENCE);
    return { name, pod: metadata.name };
  }

  /** Returns once the first step has succeeded and a second, which is `held`, is running. */
  async reachSecondStep(spec: object) {
    const name = await this.create(
      workflow([sequence("main", "first", "second"), shell("first", "true"), held("second")], spec),
    );
    await this.waitForRun(name, "reach its second step", (run) => podNodesOf(run)[1]?.phase === "Running");
    const [first, second] = (await this.history.podsOf(name)).map(({ metadata }) => metadata.name);
    return { name, first, second };
  }

  /** Lets a `held` step finish. Each change to the pod prompts the kubelet to look at it again. */
  async cue(pod: string) {
    const hasFinished = async () => {
      const patch = { metadata: { annotations: { [CUE_ANNOTATION]: String(Date.now()) } } };
      const current = await api.find(this.path("pods", pod));
      if (current?.status?.phase !== "Running") return true;
      await api.patch(this.path("pods", pod), patch).catch((error) => {
        if (error.status !== 404) throw error;
      });
      return false;
    };
    await waitFor(`${pod} to finish`, hasFinished, { ...PATIENCE, intervalMs: 1000 });
  }

  /** All that exists of a run's children, as `resource/name`. */
  async leftOf(name: string) {
    const lists = CHILD_RESOURCES.map(async (resource) =>
      (await this.childrenOf(name, resource)).map(({ metadata }) => `${resource}/${metadata.name}`),
    );
    return (await Promise.all(lists)).flat();
  }

  /** Returns the `CleanedUp` condition once it names an obstacle. */
  async waitUntilBlocked(name: string) {
    const run = await this.waitForRun(name, "say what blocks its cleanup", (current) =>
      conditionOf(current, "CleanedUp")?.message?.startsWith("Blocked"),
    );
    return conditionOf(run, "CleanedUp");
  }

  /** Puts a new run through the controller, which by then has acted on all that it knew before. */
  async settle() {
    await this.run(workflow([shell("main", "true")], {}, { generateName: "settle-" }));
  }

  async eventsOf(name: string) {
    return api.list(`${this.path("events")}?fieldSelector=involvedObject.kind=Workflow,involvedObject.name=${name}`);
  }
}

/** One scene for all the tests of the enclosing file or `describe` block. */
export function sharedScene(options?: ClusterOptions): Scene {
  const scene = new Scene();
  beforeAll(async () => {
    await scene.open(options);
  });
  beforeEach(({ onTestFailed }) => onTestFailed(() => scene.showLog()));
  afterAll(() => scene.close());
  return scene;
}

/** For a test that does something to the whole namespace, or to its controller. */
export function ownScene(context: TestContext, options?: ClusterOptions): Promise<Scene> {
  const scene = new Scene();
  context.onTestFailed(() => scene.showLog());
  context.onTestFinished(() => scene.close());
  return scene.open(options);
}
