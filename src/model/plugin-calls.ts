// How the engine calls a task plugin, and what it hears back.
import * as z from "zod";
import { text, textMap } from "./manifest/schema/fields.ts";
import type { NodeStatus, StoredRun } from "./run/stored-run.ts";

export interface PluginCall {
  /** The one key under the template's `plugin`. */
  readonly plugin: string;
  readonly operation: "handle" | "abort" | "finalize";
  readonly task: {
    /** The same for every call about one attempt, across restarts, and for no other attempt. */
    readonly id: string;
    readonly workflow: { readonly name: string; readonly namespace: string; readonly uid: string };
    readonly nodeName: string;
    /** What the template has under that key, with its tags replaced, as it was when the attempt began. */
    readonly config: unknown;
    readonly inputs: Readonly<Record<string, string>>;
  };
}

export const pluginAnswerSchema = z.union([
  z.object({ phase: z.literal("Running"), message: text, recheckAfterMs: z.number().nonnegative().optional() }),
  z.object({
    phase: z.enum(["Succeeded", "Failed"]),
    message: text,
    result: text,
    parameters: textMap,
    /** Of a failure. A `System` fault is charged to the disruption budget. */
    fault: z.enum(["User", "System"]).optional(),
    retryable: z.boolean().optional(),
  }),
]);

/** `abort` and `finalize` answer with nothing, once they are done. */
export type PluginAnswer = z.infer<typeof pluginAnswerSchema>;

/** Whether the node's plugin may have been called, and has not yet finalized it. */
export function needsFinalize({ pluginCall }: NodeStatus): boolean {
  return pluginCall !== undefined;
}

/** The fields of a node whose plugin is not to be called again. */
export const FINALIZED: Partial<NodeStatus> = { pluginCall: undefined };

export function pluginCallFor(
  operation: PluginCall["operation"],
  node: NodeStatus,
  { metadata }: StoredRun,
): PluginCall {
  const { parameters = [] } = node.inputs ?? {};
  const { plugin = "", id = "", config } = node.pluginCall ?? {};
  const workflow = { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
  const inputs = Object.fromEntries(parameters.map(({ name, value }) => [name, value ?? ""]));
  return { plugin, operation, task: { id, workflow, nodeName: node.name, config: structuredClone(config), inputs } };
}
