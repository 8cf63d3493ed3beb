import type { Template } from "../../manifest/schema/template.ts";
import type { NodeType } from "../status/stored-run.ts";

export function nodeTypeOf({ steps, dag, suspend, http, plugin }: Template): NodeType {
  if (steps) return "Steps";
  if (dag) return "DAG";
  if (suspend) return "Suspend";
  if (http) return "HTTP";
  return plugin ? "Plugin" : "Pod";
}
