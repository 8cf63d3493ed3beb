// What a run needs before its first step: its claims and its disruption budget.
import type { Scope } from "../../expression/scope.ts";
import { keyOf } from "../../model/children/child.ts";
import type { BudgetManifest, ClaimManifest } from "../../model/children/manifests.ts";
import { isDeleting } from "../../model/children/pod-facts.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import { CLAIMS_REPLACED } from "../../model/run/generation.ts";
import { childMetadata } from "../../model/run/ownership.ts";
import type { Outcome, RunStatus } from "../../model/run/stored-run.ts";
import { summaryOf } from "../context/cancellation.ts";
import type { RunContext } from "../context/frame.ts";
import { lostWithClaims } from "../edits/losses.ts";
import { resolveFully } from "../scope/resolve.ts";
import { repeatSteps } from "./retry-reset.ts";

interface Prerequisites {
  readonly manifests: readonly (ClaimManifest | BudgetManifest)[];
  readonly volumes: RunStatus["persistentVolumeClaims"];
}

/** Calls `done` once they all exist, or with the run's outcome if they never will. */
export function createPrerequisites(
  run: RunContext,
  globals: Scope,
  done: (failure: Outcome | undefined) => void,
): void {
  const { workQueue, children, record, work } = run;
  const prerequisites = catchTemplateError(() => prerequisitesOf(run, globals));
  if (prerequisites instanceof TemplateError) return done({ phase: "Error", message: prerequisites.message });
  const { manifests, volumes } = prerequisites;
  let isDone = false;

  const finish = (failure: Outcome | undefined): void => {
    isDone = true;
    stopListening();
    for (const key of manifests.map(keyOf)) {
      children.cancelCreate(key);
      children.unwatch(key);
    }
    record.update({ message: undefined, persistentVolumeClaims: failure ? undefined : volumes });
    done(failure);
  };
  const workItem = workQueue.item(() => {
    if (isDone) return;
    const missing = manifests.filter((manifest) => !children.cache.get(keyOf(manifest)));
    // The run was retried while its cleanup was under way. No pod could use such a claim.
    const terminating = manifests.map(keyOf).find((key) => {
      const child = children.cache.get(key);
      return child?.kind === "PersistentVolumeClaim" && isDeleting(child) && !record.status.persistentVolumeClaims;
    });
    if (missing.length === 0 && !terminating) return finish(undefined);
    if (work.cause) return finish({ phase: "Failed", ...summaryOf(work.cause) });

    repeatUsersOfLostClaims(run, volumes);
    let obstacle: string | undefined = terminating && `Waiting for the former ${terminating} to go`;
    for (const manifest of manifests) {
      const key = keyOf(manifest);
      const error = children.outbox.errorOf(key);
      if (!missing.includes(manifest)) children.cancelCreate(key);
      else if (error?.kind === "denied") return finish({ phase: "Error", message: `${key}: ${error.message}` });
      else run.garbageCollector.create(manifest);
      obstacle ??= error && shorten(`Waiting to create ${key}: ${error.message}`);
    }
    record.update({ message: obstacle });
  });
  for (const manifest of manifests) children.watch(keyOf(manifest), workItem.wake);
  const stopListening = work.listen(workItem.wake);
  workItem.wake();
}

/** A claim that is made anew is empty. That its users must run again is stored before it exists. */
function repeatUsersOfLostClaims(run: RunContext, volumes: Prerequisites["volumes"] = []): void {
  const { children, garbageCollector, nodes, record } = run;
  if (!record.status.nodes) return;
  const lost = volumes.flatMap(({ name, persistentVolumeClaim: { claimName } }) => {
    const claim = children.cache.get(`PersistentVolumeClaim/${claimName}`);
    return claim && !isDeleting(claim) ? [] : name;
  });
  const message = "its claims were made anew, so no step is taken from a cache";
  if (lost.length > 0 && record.setCondition(CLAIMS_REPLACED, { status: "True", message }))
    children.outbox.guardChildren();
  if (!repeatSteps(record, lostWithClaims(record.run, lost))) return;
  nodes.reload();
  children.outbox.guardChildren();
  garbageCollector.reviewAll();
}

function prerequisitesOf({ record: { run }, spec }: RunContext, globals: Scope): Prerequisites {
  const manifests: (ClaimManifest | BudgetManifest)[] = [];
  let volumes: Prerequisites["volumes"];
  for (const claim of resolveFully(spec.volumeClaimTemplates ?? [], globals)) {
    const { name, labels, annotations } = claim.metadata ?? {};
    const claimName = `${run.metadata.name}-${name}`;
    const metadata = { ...childMetadata(run, claimName, labels), annotations };
    manifests.push({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec: claim.spec });
    (volumes ??= []).push({ name: name ?? "", persistentVolumeClaim: { claimName } });
  }
  const budget = resolveFully(spec.podDisruptionBudget, globals);
  if (budget) {
    const metadata = childMetadata(run, run.metadata.name);
    const selector = budget.selector ?? { matchLabels: { [LABEL.workflow]: run.metadata.name } };
    manifests.push({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { ...budget, selector } });
  }
  return { manifests, volumes };
}
