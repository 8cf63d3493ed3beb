// The operator's `links`, such as to a log search, with a run's or a pod's own values in them.
import { memberAt } from "../model/manifest/data.ts";
import { podNameOf } from "../model/run/pod-name.ts";
import type { NodeStatus, StoredRun } from "../model/run/stored-run.ts";
import { timeOf } from "../model/time.ts";
import type { NamedValue } from "./details.ts";

const SCOPES = { run: ["workflow", "chat"], pod: ["pod", "pod-logs"] };

/** Those of the run, or of the pod of `node`. */
export function linksOf(run: StoredRun, node?: NodeStatus): NamedValue[] {
  const { metadata, status = {} } = run;
  const { startedAt, finishedAt } = node ?? status;
  const variables = {
    metadata: node ? { ...metadata, name: podNameOf(metadata.name, node) } : metadata,
    status: { startedAt, finishedAt, startedAtEpoch: timeOf(startedAt), finishedAtEpoch: timeOf(finishedAt) },
    workflow: run,
  };
  const valueOf = (_: string, path: string): string => {
    // A label's name has dots of its own.
    const [, outer = path, label] = /^(.*?metadata\.(?:labels|annotations))\.(.*)$/.exec(path) ?? [];
    const value = memberAt(variables, ...outer.split("."), ...(label === undefined ? [] : [label]));
    return typeof value === "string" || typeof value === "number" ? encodeURIComponent(value) : "";
  };
  return (status.links ?? [])
    .filter(({ scope }) => SCOPES[node ? "pod" : "run"].includes(scope))
    .map(({ name, url }) => ({ name, value: url.replaceAll(/\$\{([^}]*)\}/g, valueOf) }));
}
