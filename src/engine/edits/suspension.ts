// Suspending and resuming, as changes to a stored run. Argo's clients make the same ones.
import { z } from "zod";
import { formatTime } from "../../expression/time.ts";
import { isDataMap } from "../../manifest/data.ts";
import { didYouMean } from "../../manifest/suggest.ts";
import { isFinal, type NodeStatus, type NodeValues, type StoredRun } from "../status/stored-run.ts";
import { parseNodeSelector } from "./node-selector.ts";
import { EditRefusal } from "./refusal.ts";

export const suspensionEditSchema = z.discriminatedUnion("change", [
  z.object({ change: z.literal("suspend") }),
  z.object({
    change: z.literal("resume"),
    selector: z.string().optional(),
    /** Pairs of name and value. */
    outputs: z.array(z.tuple([z.string(), z.string()])),
  }),
  z.object({ change: z.literal("fail"), selector: z.string(), message: z.string().optional() }),
]);

export type SuspensionEdit = z.infer<typeof suspensionEditSchema>;
type Parameter = NonNullable<NodeValues["parameters"]>[number];

const awaitedSchema = z.object({ valueFrom: z.object({ supplied: z.object({}), default: z.string().optional() }) });

export function isSuspendedNode({ type, phase }: NodeStatus): boolean {
  return type === "Suspend" && phase === "Running";
}

/** The outputs that whoever resumes this node may supply, or must if they have no default. */
export function awaitedOutputsOf({ outputs }: NodeStatus): { name: string; fallback: string | undefined }[] {
  return (outputs?.parameters ?? []).flatMap((parameter) => {
    const awaited = awaitedSchema.safeParse(parameter).data;
    return awaited ? [{ name: parameter.name, fallback: awaited.valueFrom.default }] : [];
  });
}

function chooseNodes({ status }: StoredRun, selector: string | undefined): NodeStatus[] {
  const suspended = Object.values(status?.nodes ?? {}).filter(isSuspendedNode);
  if (selector === undefined) return suspended;
  const chosen = suspended.filter(parseNodeSelector(selector));
  if (chosen.length > 0) return chosen;
  const names = [...new Set(suspended.map(({ displayName }) => displayName))].slice(0, 10);
  throw new EditRefusal(`no suspended step matches ${selector}. Suspended: ${names.join(", ") || "none"}`);
}

function suppliedTo(node: NodeStatus, values: ReadonlyMap<string, string>): NodeStatus {
  const awaited = new Map(awaitedOutputsOf(node).map(({ name, fallback }) => [name, values.get(name) ?? fallback]));
  const parameters = node.outputs?.parameters?.map((parameter): Parameter => {
    if (!awaited.has(parameter.name)) return parameter;
    const { valueFrom: _, ...rest } = parameter;
    const value = awaited.get(parameter.name);
    if (value !== undefined) return { ...rest, value };
    const problem = `raw output parameter '${rest.name}' has not been set and does not have a default value`;
    throw new EditRefusal(`${node.displayName}: ${problem}. Give it with -p ${rest.name}=VALUE`);
  });
  return parameters ? { ...node, outputs: { ...node.outputs, parameters } } : node;
}

function withEnded(run: StoredRun, nodes: readonly NodeStatus[], ending: Partial<NodeStatus>): StoredRun {
  if (nodes.length === 0) return run;
  const ended = Object.fromEntries(nodes.map((node) => [node.id, { ...node, ...ending }]));
  return { ...run, status: { ...run.status, nodes: { ...run.status?.nodes, ...ended } } };
}

function resume(run: StoredRun, selector: string | undefined, values: Map<string, string>, now: number): StoredRun {
  const nodes = chooseNodes(run, selector);
  const awaited = nodes.flatMap(awaitedOutputsOf).map(({ name }) => name);
  for (const name of values.keys()) {
    if (awaited.includes(name)) continue;
    throw new EditRefusal(`no suspended step awaits an output "${name}"${didYouMean(name, awaited)}`);
  }
  const supplied = nodes.map((node) => suppliedTo(node, values));
  const resumed = withEnded(run, supplied, { phase: "Succeeded", message: undefined, finishedAt: formatTime(now) });
  const { suspend, ...spec } = isDataMap(run.spec) ? run.spec : {};
  return suspend && selector === undefined ? { ...resumed, spec } : resumed;
}

/** Leaves `run` as it is, and returns that very object if there is nothing to change. */
export function editSuspension(run: StoredRun, edit: SuspensionEdit, now: number): StoredRun {
  if (isFinal(run.status?.phase)) throw new EditRefusal("it has already ended");
  switch (edit.change) {
    case "suspend":
      return !isDataMap(run.spec) || run.spec.suspend ? run : { ...run, spec: { ...run.spec, suspend: true } };
    case "resume":
      return resume(run, edit.selector, new Map(edit.outputs), now);
    case "fail": {
      const ending = {
        phase: "Failed",
        message: edit.message ?? "stopped by hand",
        finishedAt: formatTime(now),
      } as const;
      return withEnded(run, chooseNodes(run, edit.selector), ending);
    }
  }
}
