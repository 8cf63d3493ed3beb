// What a Plugin node records before its plugin is first called, in fields that Argo's clients keep.
import * as z from "zod";
import { TemplateError } from "../../../model/errors.ts";
import { HELPER_PREFIX } from "../../../model/keys.ts";
import { parseEmbeddedYaml } from "../../../model/manifest/yaml/read.ts";
import type { PluginCall } from "../../../model/plugin-calls.ts";
import type { NodeStatus, StoredRun } from "../../../model/run/stored-run.ts";
import type { Invocation } from "../../context/frame.ts";
import { resolveFully } from "../../scope/resolve.ts";

/** The input artifact that holds it. */
const ENGAGEMENT = `${HELPER_PREFIX}plugin`;

const engagementSchema = z.object({ plugin: z.string(), id: z.string(), config: z.unknown() });

/** Whether its plugin may have been called, and has not yet finalized it. */
export function isEngaged({ type, taskResultSynced }: NodeStatus): boolean {
  return type === "Plugin" && taskResultSynced === false;
}

export function engagementFields({ frame, template, scope }: Invocation, node: NodeStatus): Partial<NodeStatus> {
  const [entry, ...others] = Object.entries(resolveFully(template.plugin ?? {}, scope));
  if (!entry || others.length > 0) throw new TemplateError("plugin must have exactly one key, the plugin's name");
  const [plugin, config] = entry;
  // A retry by hand makes a node of the same name.
  const id = `${frame.run.record.run.metadata.uid}/${node.id}/${frame.run.workQueue.now}`;
  const artifact = { name: ENGAGEMENT, raw: { data: JSON.stringify({ plugin, id, config }) } };
  const artifacts = [...(node.inputs?.artifacts ?? []), artifact];
  return { inputs: { ...node.inputs, artifacts }, taskResultSynced: false };
}

export function callFor(operation: PluginCall["operation"], node: NodeStatus, { metadata }: StoredRun): PluginCall {
  const { parameters = [], artifacts = [] } = node.inputs ?? {};
  const parsed = parseEmbeddedYaml(artifacts.findLast(({ name }) => name === ENGAGEMENT)?.raw?.data ?? "");
  const engagement = engagementSchema.safeParse("value" in parsed ? parsed.value : undefined).data;
  const { plugin = "", id = "", config } = engagement ?? {};
  const workflow = { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
  const inputs = Object.fromEntries(parameters.map(({ name, value }) => [name, value ?? ""]));
  return { plugin, operation, task: { id, workflow, nodeName: node.name, config: structuredClone(config), inputs } };
}
