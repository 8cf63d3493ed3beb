// Steps that a retry cannot keep, because what they made is gone.
import { keyOf } from "../../model/children/address.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { isClosed } from "../../model/run/ledger.ts";
import { enclosingNames } from "../../model/run/node-tree.ts";
import { claimRetention, retentionOf } from "../../model/run/retention.ts";
import { executedSpec } from "../../model/run/spec.ts";
import {
  hasPod,
  isCarriedOver,
  isFailure,
  isTask,
  type NodeStatus,
  stepNameOf,
  type StoredRun,
} from "../../model/run/stored-run.ts";
import { ownFieldsOf } from "../cleanup/artifacts/policy.ts";
import { mayUse, storageSchema } from "../scope/claim-use.ts";
import { templateFinder } from "../scope/node-templates.ts";

export interface Loss {
  readonly node: NodeStatus;
  /** Follows "because". */
  readonly why: string;
}

/** Each step that a pod did, here or in the run that was resubmitted, for which `reasonFor` has a reason. */
function lossesIn({ status }: StoredRun, reasonFor: (node: NodeStatus) => string | undefined): Loss[] {
  return Object.values(status?.nodes ?? {}).flatMap((node) => {
    const why = hasPod(node) || isCarriedOver(node) ? reasonFor(node) : undefined;
    return why === undefined ? [] : { node, why };
  });
}

/** Of a run that has ended. An artifact that was due to go then may be gone before its node says so. */
export function lostOutputs(run: StoredRun): Loss[] {
  const { strategy } = ownFieldsOf(run);
  const templateOf = templateFinder(run);
  return lossesIn(run, (node) => {
    const { outputs, memoizationStatus } = node;
    if (memoizationStatus?.hit) {
      return outputs?.artifacts?.some(({ deleted }) => deleted) ? "their cached artifacts are gone" : undefined;
    }
    if (lacksOutputs(node, templateOf(node))) return "outputs are missing";
    // A log has no path, and is no step's input.
    const isGone = outputs?.artifacts?.some((artifact) => {
      const { path, deleted, artifactGC } = artifact;
      const isDue = (artifactGC?.strategy ?? strategy) === "OnWorkflowCompletion";
      return path !== undefined && (deleted || (keyOf(artifact) && isDue));
    });
    return isGone ? "artifactGC has collected their artifacts" : undefined;
  });
}

/** It may have ended while its template could not be read, or the template may have gained an output since. */
function lacksOutputs({ phase, endReason, outputs }: NodeStatus, template: Template | undefined): boolean {
  if (isFailure(phase) || !template || template.daemon) return false;
  const stored = new Set(outputs?.parameters?.map(({ name }) => name));
  const isUnread = endReason === "OutputsUnread";
  return isUnread || (template.outputs?.parameters ?? []).some(({ name }) => !stored.has(name) && !hasTag(name));
}

/** The steps whose teardown, or that of a template around them, has run or is due to. */
export function lostToTeardowns(run: StoredRun): Loss[] {
  const nodes = Object.values(run.status?.nodes ?? {});
  // Of two entries for one name, the later is about the node that now has it.
  const isGone = new Map<string, boolean>();
  for (const entry of Object.values(run.status?.ledger ?? {})) {
    if (entry.kind === "Teardown") isGone.set(entry.attempt, entry.isDue || isClosed(entry));
  }
  // An attempt that made nothing itself may have succeeded on what an earlier one made.
  const steps = new Set(nodes.filter(({ name }) => isGone.get(name)).map(stepNameOf));
  const templateOf = templateFinder(run);
  const teardownsOver = (node: NodeStatus): NonNullable<Template["teardown"]>[] => {
    const around = run.status?.nodes?.[node.boundaryID ?? ""];
    const outer = around !== undefined && around.name.length < node.name.length ? teardownsOver(around) : [];
    const own = templateOf(node)?.teardown;
    return own === undefined ? outer : [own, ...outer];
  };
  const isLost = (node: NodeStatus): boolean => {
    // What a resubmission has carried over is the other run's to tear down.
    if (isCarriedOver(node)) return teardownsOver(node).length > 0;
    if (!isTask(node)) return false;
    if (isGone.size > 0) return steps.has(stepNameOf(node)) || enclosingNames(node).some((name) => isGone.get(name));
    // The entries went with the run's record, which stays while one is open. A `Delete` has none if nothing was made.
    const hasRun = node.phase === "Succeeded" && !node.memoizationStatus?.hit;
    return hasRun && teardownsOver(node).some((teardown) => teardown !== "Delete");
  };
  return nodes.filter(isLost).map((node) => ({ node, why: "what they made has been torn down" }));
}

/** The names in `volumeClaimTemplates`, if the run's end took its claims with it. */
export function collectedClaims(run: StoredRun): string[] {
  const { status = {} } = run;
  const spec = executedSpec(run);
  if (status.persistentVolumeClaims || claimRetention(retentionOf(spec), status) !== undefined) return [];
  return (storageSchema.parse(spec).volumeClaimTemplates ?? []).flatMap(({ metadata }) => metadata?.name ?? []);
}

/** The steps that may have written to these of the run's `volumeClaimTemplates`. In doubt, a step has. */
export function lostWithClaims(run: StoredRun, claims: readonly string[]): Loss[] {
  if (claims.length === 0) return [];
  const spec = storageSchema.parse(executedSpec(run));
  const templateOf = templateFinder(run);
  return lossesIn(run, (node) => {
    const template = templateOf(node);
    const claim = claims.find((name) => !template || mayUse(template, name, spec));
    return claim && `the claim ${claim} is gone`;
  });
}
