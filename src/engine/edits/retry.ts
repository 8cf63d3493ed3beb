// Brings a run that has ended back to life, in the form that Argo's `retry` gives it.
import { ActionRefusal } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { applyOverrides } from "../../model/manifest/overrides.ts";
import { whyNotRetriable } from "../../model/run/actions.ts";
import { STEPS_REPEATED } from "../../model/run/generation.ts";
import { NodeTree } from "../../model/run/node-tree.ts";
import { changedFields, takenUp } from "../../model/run/spec.ts";
import type { NodeStatus, RunStatus, StoredRun } from "../../model/run/stored-run.ts";
import { exactTime, timeOf } from "../../model/time.ts";
import { changesUnder } from "./changed-inputs.ts";
import { withFormerParameters } from "./former-parameters.ts";
import { collectedClaims, type Loss, lostOutputs, lostToTeardowns, lostWithClaims } from "./losses.ts";
import { parseNodeSelector } from "./node-selector.ts";
import { planRetry, takenBack } from "./retry-plan.ts";

export interface RetryEdit {
  /** Selects nodes to run again even if they succeeded. */
  readonly restart?: string | undefined;
  /** The same, by node ID. */
  readonly restartIds?: readonly string[] | undefined;
  /** To set in the live spec. */
  readonly parameters?: ReadonlyMap<string, string> | undefined;
}

export interface Retried {
  readonly run: StoredRun;
  /** Failed steps that do not run again, because a step that succeeded came after them. */
  readonly keptFailures: readonly NodeStatus[];
  /** Steps that run again because what they made is gone, or what they are given has changed. */
  readonly losses: readonly Loss[];
}

/** A spec for another go: with these parameters, and not told to stop. */
export function renewedSpec(spec: unknown, parameters?: ReadonlyMap<string, string>): unknown {
  if (!isDataMap(spec)) return spec;
  const { shutdown: _, ...rest } = spec;
  const renewed = applyOverrides({ spec: rest }, { parameters });
  return isDataMap(renewed) ? renewed.spec : rest;
}

/** Leaves `run` as it is. */
export function retryRun(run: StoredRun, { restart, restartIds = [], parameters }: RetryEdit, now: number): Retried {
  const refusal = whyNotRetriable(run, restart !== undefined || restartIds.length > 0);
  if (refusal !== undefined) throw new ActionRefusal(refusal);
  const { metadata, status = {} } = run;
  const nodes = Object.values(status.nodes ?? {});
  const selected = restart === undefined ? [] : nodes.filter(parseNodeSelector(restart));
  if (restart !== undefined && selected.length === 0) throw new ActionRefusal(`no step matches ${restart}`);
  const restarted = [...selected, ...restartIds.flatMap((id) => status.nodes?.[id] ?? [])];
  const spec = renewedSpec(run.spec, parameters);
  const resolvedSpec = takenUp({ ...run, spec });
  const isResolvedAnew =
    status.resolvedSpec === undefined ||
    changedFields(status.resolvedSpec, resolvedSpec).includes("workflowTemplateRef");
  const tree = new NodeTree(nodes);
  const { evaluatedParameters, ...changes } = changesUnder(run, tree, resolvedSpec, now);
  const losses = [
    ...changes.losses,
    ...lostOutputs(run),
    ...lostToTeardowns(run),
    ...lostWithClaims(run, collectedClaims(run)),
  ];
  const plan = planRetry(run, { ...changes, takesBackFailures: true, restarted, losses }, tree);

  // The start tells one generation's pods from the next one's, whatever the clock has done.
  const startedAt = exactTime(Math.max(now, (timeOf(status.startedAt) ?? 0) + 1));
  const { [LABEL.completed]: _completed, ...labels } = metadata.labels ?? {};
  const { finishedAt: _end, message: _message, persistentVolumeClaims: _claims, ...lasting } = status;
  // Argo leaves `Completed` as False, by which the engine knows a retry that it has to complete.
  const conditions = (status.conditions ?? []).filter(({ type }) => type !== "Completed" && type !== STEPS_REPEATED);
  const revived: RunStatus = {
    ...lasting,
    phase: "",
    retries: (status.retries ?? 0) + 1,
    startedAt,
    conditions,
    ...takenBack(run, plan, startedAt),
    shutdown: undefined,
    breakdown: undefined,
    evaluatedParameters,
    resolvedSpec: isResolvedAnew ? undefined : resolvedSpec,
  };
  return {
    run: { ...run, metadata: { ...metadata, labels }, spec, status: withFormerParameters(status, revived) },
    keptFailures: plan.kept,
    losses: plan.losses,
  };
}
