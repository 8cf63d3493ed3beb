// The kinds of workflow that make things outside the cluster, and have teardowns to remove them.
import { CLAIM_ALWAYS_REMOVED, WORK, type Workload } from "./workloads.ts";
import { type Chore, choreContainer } from "./world.ts";

export const PLUGIN = "world";

/** More failures than any run lives to see. */
const ALWAYS = 1000;

/** Which chores get a pod. The others are tasks of the plugin, which cost the node nothing. */
export type InPods = readonly Chore["action"][];

interface Part {
  /** Its step follows that of the path above it. */
  readonly path: string;
  readonly failures?: number;
  readonly teardownFailures?: number;
}

export interface Builder extends Pick<Workload, "name" | "sequel"> {
  readonly parts: readonly Part[];
  readonly strategy?: string;
  readonly mountsClaim?: boolean;
}

const STUCK: readonly Part[] = [{ path: "a" }, { path: "a.b", teardownFailures: ALWAYS }];

/** Those that need the fewest pods. */
export const SMALL_BUILDERS: readonly [Builder, ...Builder[]] = [
  { name: "one", parts: [{ path: "a" }] },
  { name: "two", parts: [{ path: "a" }, { path: "a.b" }] },
  { name: "retried", parts: [{ path: "a", failures: 1 }] },
  { name: "failed", parts: [{ path: "a", failures: ALWAYS }] },
  { name: "mounted", parts: [{ path: "a" }], mountsClaim: true },
  { name: "kept", parts: [{ path: "a" }], strategy: "OnWorkflowDeletion", sequel: "delete" },
  { name: "second-try", parts: [{ path: "a", teardownFailures: 1 }] },
];

export const LARGE_BUILDERS: readonly [Builder, ...Builder[]] = [
  { name: "chain", parts: [{ path: "a" }, { path: "a.b" }, { path: "a.b.c" }] },
  { name: "tree", parts: [{ path: "a" }, { path: "a.b" }, { path: "a.c" }, { path: "a.c.d" }] },
  { name: "half-built", parts: [{ path: "a" }, { path: "a.b", failures: ALWAYS }, { path: "a.c" }] },
  { name: "held-up", parts: [{ path: "a" }, { path: "a.b", teardownFailures: 1 }] },
  { name: "kept-chain", parts: [{ path: "a" }, { path: "a.b" }], strategy: "OnWorkflowDeletion", sequel: "delete" },
];

export const STUCK_BUILDERS: readonly [Builder, ...Builder[]] = [
  { name: "blocked", parts: STUCK },
  { name: "abandoned", parts: STUCK, sequel: "abandon" },
];

export function workloadOf({ name, sequel, parts, strategy, mountsClaim }: Builder, inPods: InPods): Workload {
  const mounts = mountsClaim ? WORK : [];
  const work = (chore: Chore): object =>
    inPods.includes(chore.action) ? { container: choreContainer(chore, mounts) } : { plugin: { [PLUGIN]: chore } };
  const thing = `${input("path")}@{{retries}}-{{disruptions}}`;
  const make = {
    name: "make",
    inputs: inputs("path", "failures", "teardownFailures"),
    retryStrategy: { limit: 1, retryPolicy: "Always" },
    teardown: { template: "remove", strategy, arguments: parameters({ thing, failures: input("teardownFailures") }) },
    ...work({ action: "make", thing, failures: input("failures") }),
  };
  const remove = {
    name: "remove",
    inputs: inputs("thing", "failures"),
    ...work({ action: "remove", thing: input("thing"), failures: input("failures") }),
  };
  const tasks = parts.map(({ path, failures = 0, teardownFailures = 0 }) => ({
    name: stepOf(path),
    template: "make",
    depends: path.includes(".") ? stepOf(path.slice(0, path.lastIndexOf("."))) : undefined,
    arguments: parameters({ path, failures, teardownFailures }),
  }));
  const attempts = parts.reduce((sum, { failures }) => sum + (failures ? 2 : 1), 0);
  const stuck = parts.find(({ teardownFailures }) => teardownFailures === ALWAYS);
  return {
    name,
    sequel,
    spec: { ...(mountsClaim && CLAIM_ALWAYS_REMOVED), templates: [{ name: "main", dag: { tasks } }, make, remove] },
    outcome: parts.some(({ failures }) => failures === ALWAYS) ? "Failed" : "Succeeded",
    starts: inPods.includes("make") ? attempts : 0,
    stuck: stuck && { step: stepOf(stuck.path), path: stuck.path },
  };
}

function stepOf(path: string): string {
  return `make-${path.replaceAll(".", "")}`;
}

function input(name: string): string {
  return `{{inputs.parameters.${name}}}`;
}

function inputs(...names: string[]): object {
  return { parameters: names.map((name) => ({ name })) };
}

function parameters(values: Record<string, string | number>): object {
  return { parameters: Object.entries(values).map(([name, value]) => ({ name, value: String(value) })) };
}
