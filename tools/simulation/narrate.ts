// Turns each change in the cluster into a line of the trace.
import type { Evidence } from "./checks/evidence.ts";
import { nodeNameOf, type RunView, statusOf } from "./checks/run-view.ts";
import { type ApiObject, describe, finalizersOf, isDeleting, isPod, type Pod } from "./cluster/objects.ts";

export function narrate(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  cluster.store.subscribe(({ type, object, revision, actor }) => {
    if (object.kind === "Event" || object.kind === "Lease") return;
    journal.note(actor, () => `${type.toLowerCase()} ${describe(object)} @${revision} ${factsOf(object).join(", ")}`);
  });
  evidence.onCommit((before, after) => {
    const known = new Set(statesOf(before));
    for (const state of statesOf(after)) if (!known.has(state)) journal.note("", () => `  ${state}`);
  });
  cluster.ledger.onStart(({ pod }, { container, script, pid }) => {
    journal.note("kubelet", () => `starts ${container} of ${nodeNameOf(pod)} as ${pid}: ${script}`);
  });
}

function statesOf({ phase, message, cleanedUp, nodes, answers, ledger }: RunView): string[] {
  return [
    ...answers.map(({ id, refusal }) => `request ${id}: ${refusal ?? "applied"}`),
    ...[...nodes.values()].map((node) => `${node.type} ${node.name}: ${node.phase} ${node.message}`),
    ...[...ledger].map(([key, { state, attempt = "", reason = "" }]) => `entry ${key} ${attempt}: ${state} ${reason}`),
    `run: ${phase} ${message}`,
    `CleanedUp: ${cleanedUp?.status} ${cleanedUp?.message}`,
  ];
}

function factsOf(object: ApiObject): string[] {
  return [
    object.metadata.uid,
    ...(object.kind === "Workflow"
      ? [`shows "${statusOf(object).phase}" and ${statusOf(object).nodes.size} nodes`]
      : []),
    ...(isPod(object) ? podFactsOf(object) : []),
    ...(isDeleting(object) ? [`deleting with grace ${object.metadata.deletionGracePeriodSeconds}`] : []),
    `[${finalizersOf(object).join(" ")}]`,
  ];
}

function podFactsOf({ spec, status }: Pod): string[] {
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  return [
    status.phase,
    status.reason,
    spec.schedulingGates?.length ? "gated" : undefined,
    spec.activeDeadlineSeconds === undefined ? undefined : `deadline ${spec.activeDeadlineSeconds}`,
    ...(status.conditions ?? []).map(({ reason }) => (reason === "SchedulingGated" ? undefined : reason)),
    ...containers.map(({ name, state }) => `${name} ${state.waiting?.reason ?? state.terminated?.exitCode ?? "runs"}`),
  ].filter((fact) => fact !== undefined);
}
