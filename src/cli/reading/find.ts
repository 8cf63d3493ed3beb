// From the words of a command line to a run, and to its steps.
import { LATEST } from "../../backends/local/change.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { UsageError } from "../../model/service-errors.ts";
import { referenceTo } from "../../util/reference.ts";
import type { RunReader } from "../../views/run-reader.ts";
import { findSteps, isCalled } from "../../views/steps/find.ts";
import type { Outline } from "../../views/steps/outline.ts";
import { upcomingIn, type UpcomingStep } from "../../views/steps/upcoming.ts";

export interface FoundRun {
  readonly run: StoredRun;
  /** Leads to this run, and to no later one that its name or `@latest` would. */
  readonly name: RunName;
}

function unlessForbidden(error: unknown): [] {
  if (error instanceof Error && hasStatus(error.cause, 403)) return [];
  throw error;
}

export async function findRun(source: RunReader, reference: string): Promise<FoundRun> {
  const name = reference === LATEST ? (await source.list())[0] : { namespace: source.namespace ?? "", name: reference };
  const run = name && (await source.get(name));
  if (name && run) return { run, name: { namespace: name.namespace, name: referenceTo(run.metadata) } };
  const isLocal = source.namespace === undefined;
  // A list also tells a missing run from a cluster that has no Workflows at all.
  const others = name ? (await source.list().catch(unlessForbidden)).map((each) => each.name) : [];
  const missing = `there is no run ${name ? `named "${reference}" ` : ""}${isLocal ? "on" : "in"} ${source.description}`;
  const advice = isLocal
    ? ". For a run on a cluster, add -k or -n NAMESPACE."
    : ". `wakeless list -A` shows the runs of every namespace.";
  throw new UsageError(missing + (didYouMean(reference, others) || advice));
}

/** Its nodes, or else the step as its template has it. */
export function findStep(
  outline: Outline,
  reference: string,
): { nodes: NodeStatus[]; upcoming: UpcomingStep | undefined } {
  const nodes = findSteps(outline, reference);
  if (nodes.length > 0) return { nodes, upcoming: undefined };
  const all = outline.within().flatMap((node) => upcomingIn(outline, node));
  const upcoming = all.findLast((step) => isCalled(outline, step, reference));
  if (upcoming) return { nodes, upcoming };
  const names = [...outline.tree.nodes, ...all].map(({ displayName = "" }) => displayName.split("(")[0] ?? "");
  const hint = didYouMean(reference, new Set(names)) || ". `wakeless get` shows the steps that it has come to so far.";
  throw new UsageError(`run ${outline.run.metadata.name} has no step "${reference}"${hint}`);
}
