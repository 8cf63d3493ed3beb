// A Workflow's status shows a state that its record has committed, never for long an old one, and at rest the last.
import type { ApiObject } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import { SECOND_MS } from "../virtual-time.ts";
import type { Evidence, RunFacts } from "./evidence.ts";
import { type NodeView, type RunState, statusOf } from "./run-view.ts";

const PROPERTY = "true status";
const MAX_LAG_MS = 10 * SECOND_MS;

export function watchProjections(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  /** When another client last changed the status of each run, which gives the controller its time anew. */
  const editedAt = new Map<RunFacts, number>();
  const expectInTime = (run: RunFacts): void => {
    const [due, since] = [run.commits.length - 1, cluster.time.now()];
    cluster.time.after(MAX_LAG_MS, () => {
      if (evidence.troubledUntil >= since || !evidence.isServed()) return;
      if ((editedAt.get(run) ?? 0) > since || run.deletedBy !== undefined) return;
      journal.count("exercised", "statuses timed");
      if (run.commits.slice(due).some((state) => differenceOf(statusOf(run.view.object), state) === undefined)) return;
      journal.violation(PROPERTY, `the status of ${run.name} is more than ten seconds behind its record`);
    });
  };

  evidence.onRunChange((_before, { object }, { type, object: changed, previous, actor }) => {
    const run = evidence.runs.get(object.metadata.uid);
    if (run === undefined || run.commits.length === 0 || run.isOver || type === "DELETED") return;
    if (changed.kind !== "Workflow") return expectInTime(run);
    // A retry that fails again within the second changes only the stamp.
    const isRestamped = isController(actor) && stampOf(object) !== stampOf(previous);
    if (object.status === previous?.status && !isRestamped) return;
    if (!isController(actor)) {
      editedAt.set(run, cluster.time.now());
      return expectInTime(run);
    }
    const status = statusOf(object);
    if (status.isSummary) journal.count("exercised", "statuses cut to a summary");
    else if (status.isAbridged) journal.count("exercised", "statuses without their large values");
    run.shown = run.commits.findLast((state) => differenceOf(status, state) === undefined);
    if (run.shown !== undefined) return;
    journal.violation(PROPERTY, `${run.name} shows what was never committed: ${differenceOf(status, run.view)}`);
  });
}

function stampOf(object: ApiObject | undefined): string | undefined {
  return object?.metadata.annotations?.["wakeless.dev/projection"];
}

export function checkProjection({ cluster, journal }: Evidence, { name, view, isOver }: RunFacts): void {
  if (isOver) return;
  const difference = cluster.store.latest(view.object) && differenceOf(statusOf(view.object), view);
  if (difference) journal.violation(PROPERTY, `at rest, ${name} differs from its record: ${difference}`);
}

function differenceOf(status: ReturnType<typeof statusOf>, state: RunState): string | undefined {
  for (const field of ["phase", "message", "finishedAt"] as const) {
    if (status[field] !== state[field]) return `its ${field} is "${status[field]}", not "${state[field]}"`;
  }
  if (status.cleanedUp?.status !== state.cleanedUp?.status) return `CleanedUp is ${status.cleanedUp?.status}`;
  if (!status.isSummary && String(status.holdings) !== String(state.holdings))
    return `it holds ${status.holdings.join()}`;
  const { size } = status.nodes;
  if (size !== state.nodes.size && !status.isSummary) return `it has ${size} nodes, not ${state.nodes.size}`;
  for (const node of status.nodes.values()) {
    if (!shows(node, state.nodes.get(node.name), status.isAbridged)) return `it has ${JSON.stringify(node)}`;
  }
  return undefined;
}

/** A value may be left out of a status that says so, but never changed or cut. */
function shows(shown: NodeView, node: NodeView | undefined, isAbridged: boolean): boolean {
  if (shown.phase !== node?.phase || shown.message !== node.message || shown.finishedAt !== node.finishedAt)
    return false;
  const isTrue = (text: string | undefined, value: string | undefined): boolean =>
    text === value || (isAbridged && text === undefined);
  const { result, exitCode, parameters = [] } = node.outputs ?? {};
  return (
    isTrue(shown.outputs?.result, result) &&
    isTrue(shown.outputs?.exitCode, exitCode) &&
    parameters.every(({ value }, index) => isTrue(shown.outputs?.parameters?.[index]?.value, value))
  );
}
