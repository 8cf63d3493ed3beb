// Every version of a namespace's runs, pods and claims. Tests compare revisions to learn what came first, not clocks.
import { createInterface } from "node:readline";
import { pathOf } from "../../../../tools/testcluster/direct-api.ts";
import { waitFor } from "../../../support/cli.ts";
import { api } from "../../../support/cluster/api.ts";

export const PATIENCE = { timeoutMs: 150_000, intervalMs: 250 };

const RESOURCES = ["workflows", "pods", "persistentvolumeclaims"] as const;
type Resource = (typeof RESOURCES)[number];

export class History {
  readonly #namespace: string;
  readonly #changes = { workflows: [], pods: [], persistentvolumeclaims: [] };

  constructor(namespace: string) {
    this.#namespace = namespace;
  }

  async record(until: AbortSignal) {
    for (const resource of RESOURCES) {
      const stream = await api.open("GET", `${pathOf(this.#namespace, resource)}?watch=true`, undefined, until);
      createInterface(stream)
        .on("error", () => {})
        .on("line", (line) => this.#changes[resource].push(JSON.parse(line)));
    }
  }

  /** The first version that meets the condition. */
  async first(resource: Resource, name: string, condition: (object, type: string) => unknown) {
    const find = () =>
      this.#changes[resource].find(({ type, object }) => object.metadata.name === name && condition(object, type));
    return (await waitFor(`${resource}/${name} to meet ${String(condition)}`, find, PATIENCE)).object;
  }

  async when(resource: Resource, name: string, condition: (object, type: string) => unknown) {
    return Number((await this.first(resource, name, condition)).metadata.resourceVersion);
  }

  whenCreated(resource: Resource, name: string) {
    return this.when(resource, name, (_, type) => type === "ADDED");
  }

  whenGone(resource: Resource, name: string) {
    return this.when(resource, name, (_, type) => type === "DELETED");
  }

  /** The last version of each pod that the run has ever had, oldest pod first. */
  async podsOf(run: string) {
    await waitFor("the watch of pods to catch up", () => this.#hasCaughtUp(), PATIENCE);
    return this.#latestPods()
      .map(({ object }) => object)
      .filter(({ metadata }) => metadata.labels?.["workflows.argoproj.io/workflow"] === run);
  }

  /** Those that were handed to a node, and so may have run. */
  async startedPodsOf(run: string) {
    return (await this.podsOf(run)).filter(({ spec }) => spec.nodeName);
  }

  #latestPods() {
    return [...new Map(this.#changes.pods.map((change) => [change.object.metadata.uid, change])).values()];
  }

  async #hasCaughtUp() {
    const listed = await api.list(pathOf(this.#namespace, "pods"));
    const known = new Map(this.#latestPods().map(({ object: { metadata } }) => [metadata.uid, metadata]));
    return listed.every(
      ({ metadata }) => Number(known.get(metadata.uid)?.resourceVersion) >= Number(metadata.resourceVersion),
    );
  }
}
