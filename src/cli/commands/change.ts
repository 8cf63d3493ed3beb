// `stop`, `terminate` and `delete`.
import { deleteRun, findRun, LATEST, liveRunsNamed, shutDownRun } from "../../local/change.ts";
import { findHome, listHome, type RunEntry } from "../../local/store/home.ts";
import type { RunChange } from "../../local/store/requests.ts";
import { messageOf } from "../../runner/message-of.ts";
import { EXIT, UsageError } from "../errors.ts";
import { type ClusterOptions, type DeleteOptions, DOING } from "../options.ts";
import { stderr, stdout } from "../terminal.ts";

function meansCluster({ kube, kubeconfig, context, namespace, instanceId }: ClusterOptions): boolean {
  return [kube, kubeconfig, context, namespace, instanceId].some((value) => value !== undefined);
}

/** Whoever stops a run by its name means one that is running, even if a newer one has ended. */
function chooseLive(runs: readonly RunEntry[], name: string): RunEntry | undefined {
  const [newest, ...others] = liveRunsNamed(runs, name).reverse();
  if (others.length > 0) {
    const ids = others.map(({ id }) => id).join(", ");
    stderr.line(`notice: several live runs are named ${name}, and the name means the newest, not ${ids}`, "yellow");
  }
  return newest;
}

/** All are found before any is changed, so a mistyped name changes nothing. */
function chooseByName(change: RunChange, runs: readonly RunEntry[], references: readonly string[]): RunEntry[] {
  const chosen = references.map((reference) => {
    const entry = (change === "delete" ? undefined : chooseLive(runs, reference)) ?? findRun(runs, reference);
    if (entry !== undefined) return entry;
    const missing = reference === LATEST ? "there is no local run" : `there is no local run named "${reference}"`;
    throw new UsageError(`${missing} in ${findHome()}. For a run on a cluster, add -k or -n NAMESPACE.`);
  });
  return [...new Set(chosen)];
}

async function changeRun(change: RunChange, entry: RunEntry, shownAs: string): Promise<void> {
  stderr.line(`${DOING[change]} local run ${shownAs}`, "dim");
  if (change === "delete") {
    await deleteRun(entry, () => stderr.line("Waiting for its steps to stop", "dim"));
    stdout.line(`${shownAs} deleted`);
  } else if (entry.ending === undefined && (await shutDownRun(entry, change))) {
    stdout.line(`${shownAs} is ${DOING[change].toLowerCase()}`);
  } else {
    stdout.line(`${shownAs} has already ended`);
  }
}

async function changeLocalRuns(change: RunChange, names: readonly string[], olderMs?: number): Promise<number> {
  const { runs } = await listHome(findHome());
  const targets =
    olderMs === undefined
      ? chooseByName(change, runs, names)
      : runs.filter(({ ending }) => ending !== undefined && ending.endedAtMs <= Date.now() - olderMs);
  if (targets.length === 0) stderr.line("No local run ended that long ago.");

  let status: number = EXIT.success;
  for (const entry of targets) {
    const shownAs = runs.some((other) => other !== entry && other.name === entry.name) ? entry.id : entry.name;
    try {
      await changeRun(change, entry, shownAs);
    } catch (error) {
      stderr.line(`error: could not ${change} ${shownAs}: ${messageOf(error)}`, "red");
      status = EXIT.unavailable;
    }
  }
  return status;
}

export async function changeRuns(change: RunChange, names: string[], options: DeleteOptions): Promise<number> {
  const isByAge = options.older !== undefined;
  if (isByAge && names.length > 0) throw new UsageError("give names or --older, not both");
  if (!isByAge && names.length === 0) throw new UsageError("name the runs to delete, or give --older");
  if (!meansCluster(options)) return changeLocalRuns(change, names, options.older);
  return (await import("../cluster.ts")).changeClusterRuns(change, names, options);
}
