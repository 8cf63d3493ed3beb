// argo-results.jsonl: what Argo's own controller made of each manifest, and how a run of ours differs from that.
import { z } from "zod";
import type { NodeValues, StoredRun } from "../../src/model/run/stored-run.ts";
import { differingKeys } from "./compare.ts";

/** In Argo's results these stand for the random end of a generated name, and for the namespace. */
const NAME_SUFFIX = "zzzzz";
const NAMESPACE = "NAMESPACE";
/** The fields by which a value can change which nodes there are. */
const BRANCHING = /"(when|withParam|withSequence|retryStrategy)":/;

const values = z.record(z.string(), z.string()).optional();
const names = z.array(z.string()).optional();

const nodeSchema = z.object({
  type: z.string(),
  phase: z.string(),
  message: z.string().optional(),
  children: names,
  inputs: values,
  outputs: values,
  artifacts: names,
  result: z.string().optional(),
  exitCode: z.string().optional(),
});

const resultSchema = z.object({
  id: z.string(),
  /** It draws lots, or prints names or times. */
  varies: z.boolean().optional(),
  phase: z.string(),
  message: z.string().optional(),
  outputs: values,
  /** By their names, less the run's. */
  nodes: z.record(z.string(), nodeSchema),
});

export type ArgoResult = z.infer<typeof resultSchema>;
type Outline = Omit<ArgoResult, "id" | "varies">;

export function parseArgoResults(text: string): ArgoResult[] {
  return text.split("\n").flatMap((line, index) => {
    if (line.trim() === "") return [];
    const result = resultSchema.safeParse(JSON.parse(line));
    if (result.success) return [result.data];
    throw new Error(`line ${index + 1}: ${z.prettifyError(result.error)}`);
  });
}

export interface Difference {
  readonly key: string;
  readonly argo: string | undefined;
  readonly ours: string | undefined;
}

/** `isStateful` says that the run reads what other runs have left. */
export function differencesFromArgo(run: StoredRun, result: ArgoResult, isStateful: boolean): Difference[] {
  const outline = outlineOf(run);
  const mayBranch = BRANCHING.test(JSON.stringify(run.spec));
  const factsOf = (one: Outline, other: Outline): Map<string, string> =>
    result.varies || isStateful
      ? new Map([...shapesOf(one, other), ...(mayBranch ? [] : graphOf(one))])
      : new Map([...graphOf(one), ...valuesOf(one)]);
  const [argo, ours] = [factsOf(result, outline), factsOf(outline, result)];
  return differingKeys(argo, ours).map((key) => ({ key, argo: argo.get(key), ours: ours.get(key) }));
}

function* graphOf({ nodes }: Outline): Iterable<[string, string]> {
  for (const [key, { type, phase, children = [] }] of Object.entries(nodes)) {
    yield [`node <run>${key}`, `${type} ${phase}`];
    // Siblings are listed in the order that they happened to start.
    if (children.length > 0) yield [`<run>${key} children`, children.toSorted().join(", ")];
  }
}

function valuesOf({ message, outputs, nodes }: Outline): Map<string, string> {
  const facts = new Map<string, string>();
  const add = (key: string, value: string | undefined): unknown => value && facts.set(key, value);
  const addAll = (owner: string, named: Record<string, string> = {}): void => {
    for (const [name, value] of Object.entries(named)) facts.set(`${owner} ${name}`, value);
  };
  add("message", comparable(message));
  addAll("global output", outputs);
  for (const [key, node] of Object.entries(nodes)) {
    const name = `<run>${key}`;
    add(`${name} message`, comparable(node.message));
    add(`${name} artifacts`, node.artifacts?.toSorted().join(", "));
    add(`${name} result`, node.result);
    add(`${name} exit code`, node.exitCode);
    addAll(`${name} input`, node.inputs);
    addAll(`${name} output`, node.outputs);
  }
  return facts;
}

/** What chance cannot change: which inputs and outputs a node has, wherever the other run has taken it the same way. */
function shapesOf({ nodes }: Outline, other: Outline): Map<string, string> {
  const alike = Object.entries(nodes).filter(([key, { phase }]) => other.nodes[key]?.phase === phase);
  return new Map(
    alike.map(([key, { type, inputs = {}, outputs = {}, artifacts = [], result }]) => {
      const lists = [Object.keys(inputs), Object.keys(outputs), artifacts].map((list) => `[${list.toSorted().join()}]`);
      return [`shape of <run>${key}`, [type, ...lists, result ? "result" : "no result"].join(" ")];
    }),
  );
}

function comparable(message: string | undefined): string | undefined {
  return (
    message
      // The manual lists this difference.
      ?.replace(/ \[fault: [^\]]*\]$/, "")
      // An ID is a hash of the run's name.
      .replace(/^child '.*' failed$/, "a child failed")
      // Argo has either, as its controller or the kubelet comes first.
      .replace("Pod was active on the node longer than the specified deadline", "Step exceeded its deadline")
  );
}

/** A run of ours in the form of Argo's results. */
function outlineOf({ metadata: { name, namespace, generateName }, status = {} }: StoredRun): Outline {
  const { nodes = {} } = status;
  const neutral = (text: string): string =>
    text
      .replaceAll(name, typeof generateName === "string" ? generateName + NAME_SUFFIX : name)
      .replaceAll(namespace, NAMESPACE);
  const keyOf = (id: string): string => neutral((nodes[id]?.name ?? id).slice(name.length));
  const parametersOf = ({ parameters = [] }: NodeValues = {}): Record<string, string> =>
    Object.fromEntries(parameters.map((each) => [each.name, neutral(each.value ?? "")]));
  const outlined = Object.values(nodes).map(({ id, type, phase, message, children, inputs, outputs }) => {
    const node = {
      type,
      phase,
      message: message && neutral(message),
      children: children?.map(keyOf),
      inputs: parametersOf(inputs),
      outputs: parametersOf(outputs),
      artifacts: outputs?.artifacts?.map((each) => each.name),
      result: outputs?.result && neutral(outputs.result),
      exitCode: outputs?.exitCode,
    };
    return [keyOf(id), node] as const;
  });
  const { phase = "", message, outputs } = status;
  return {
    phase,
    message: message && neutral(message),
    outputs: parametersOf(outputs),
    nodes: Object.fromEntries(outlined),
  };
}
