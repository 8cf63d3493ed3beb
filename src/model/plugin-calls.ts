// How the engine calls a task plugin, and what it hears back.
import * as z from "zod";
import { text, textMap } from "./manifest/schema/fields.ts";
import type { EntryOfKind } from "./run/ledger.ts";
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

export type PluginEntry = EntryOfKind<"PluginTask">;

/** It is also the subject of every call about the task, so that those never overlap. */
export function pluginKeyOf({ pluginCall }: NodeStatus): string | undefined {
  return pluginCall && `PluginTask/${pluginCall.id}`;
}

/** For a node whose plugin may have been called, and has not yet finalized it. */
export function pluginEntryOf(node: NodeStatus, since: number): [string, PluginEntry] | undefined {
  const { name, pluginCall } = node;
  const key = pluginKeyOf(node);
  if (!pluginCall || key === undefined) return undefined;
  const inputs = Object.fromEntries((node.inputs?.parameters ?? []).map((each) => [each.name, each.value ?? ""]));
  return [key, { kind: "PluginTask", name, state: "owed", since, ...pluginCall, inputs }];
}

export function pluginCallFor(
  operation: PluginCall["operation"],
  { plugin, id, name: nodeName, config, inputs }: PluginEntry,
  { metadata }: StoredRun,
): PluginCall {
  const workflow = { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
  return {
    plugin,
    operation,
    task: { id, workflow, nodeName, config: structuredClone(config), inputs: { ...inputs } },
  };
}
