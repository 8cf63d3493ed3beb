// A simulated world with scripted faults, for one test. All of the simulation's checks apply in it too.
import { expect, onTestFailed } from "vitest";
import { nodeNameOf, statusOf } from "../../tools/simulation/checks/run-view.ts";
import type { Call } from "../../tools/simulation/cluster/api/route.ts";
import type { ApiObject } from "../../tools/simulation/cluster/objects.ts";
import type { Fate } from "../../tools/simulation/connection.ts";
import { HOUR_MS } from "../../tools/simulation/virtual-time.ts";
import { World, type WorldOptions } from "../../tools/simulation/world.ts";
import { workflow } from "../support/workflows.ts";

const SHOWN_TRACE_LINES = 200;

type Requests = Partial<Pick<Call, "verb" | "kind">>;

export class Scenario extends World {
  #run!: ApiObject;

  /** Starts with its controllers running. A test that fails prints the end of its trace. */
  constructor(options: Partial<WorldOptions> = {}) {
    const trace: string[] = [];
    super({ seed: 1, onLine: (line) => trace.push(line), ...options });
    onTestFailed(() => console.error(trace.slice(-SHOWN_TRACE_LINES).join("\n")));
    this.ensureController();
  }

  /** Creates the workflow `run`, whose entrypoint is the first template. */
  submit(templates: Parameters<typeof workflow>[0], spec = {}) {
    this.#run = this.user.create(workflow(templates, spec, { name: "run" }));
    return this.#run;
  }

  /** All that the checks know of the run. */
  get facts() {
    return this.evidence.runs.get(this.#run.metadata.uid)!;
  }

  /** The run as its record has it now. */
  get run() {
    if (this.cluster.store.latest(this.#run) === undefined) throw new Error("The run is gone");
    return this.facts.view;
  }

  /** The run as its status shows it now. */
  get shown() {
    return statusOf(this.run.object);
  }

  /** The pod of a node, if it exists now. */
  pod(nodeName: string) {
    return this.cluster.store.pods().find((pod) => nodeNameOf(pod) === nodeName);
  }

  /** The names of the objects of a kind that exist now. */
  names(kind: string) {
    return this.cluster.store.list(kind).map(({ metadata }) => metadata.name);
  }

  /** The node of each pod that has ever started a container, in order of creation. */
  get started() {
    return this.cluster.ledger.records().flatMap(({ pod, processes }) => (processes.length > 0 ? nodeNameOf(pod) : []));
  }

  /** Gives the next matching requests these fates, one each. */
  failNext(requests: Requests, ...fates: Fate[]) {
    this.network.intercept((call) => (matches(call, requests) ? fates.shift() : undefined));
  }

  /** Gives every matching request this fate, until the returned function is called. */
  failAll(requests: Requests, fate: Fate) {
    return this.network.intercept((call) => (matches(call, requests) ? fate : undefined));
  }

  /** Lets time pass until the condition gives something, and returns that. */
  async until<T>(condition: () => T) {
    const came = await this.time.runUntil(() => Boolean(condition()), HOUR_MS);
    if (!came) throw new Error(`An hour passed without ${String(condition)}`);
    return condition() as NonNullable<T>;
  }

  async untilRunning(nodeName: string) {
    await this.until(() => this.run.nodes.get(nodeName)?.phase === "Running");
    return this.pod(nodeName)!;
  }

  /** Ends the run from outside its graph. Unlike a stop, that does not wait for its pods. */
  async breakDown(until = () => this.run.phase === "Error") {
    this.doomed.add(this.facts.uid);
    // The run ignores the edit, and makes a commit to say so.
    this.user.editSpec(this.run.object, { entrypoint: "missing" });
    await this.until(until);
  }

  /** Lets everything come to rest, and requires that no check has failed. */
  async finish() {
    expect(await this.settle()).toEqual([]);
  }
}

function matches({ verb, kind }: Call, requests: Requests) {
  return (requests.verb ?? verb) === verb && (requests.kind ?? kind) === kind;
}

/** A steps template `main` that calls these templates one after another. The node of the first is `run[0].NAME`. */
export function inSequence(...templates: { name: string }[]) {
  return [{ name: "main", steps: templates.map(({ name }) => [{ name, template: name }]) }, ...templates];
}
