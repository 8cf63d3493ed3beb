// How the controller serves Workflows: a reconciler with the adapters for a cluster.
import { type Settled, settledStateOf } from "../../../engine/cleanup/settled.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE, LABEL } from "../../../model/keys.ts";
import { matchesSelector } from "../../../model/manifest/selector.ts";
import { CLEANED_UP } from "../../../model/run/cleanup-report.ts";
import type { EngineSettings } from "../../../model/run/settings.ts";
import { runConditionOf } from "../../../model/run/stored-run.ts";
import { holdingsOf, waitingRequestsOf } from "../../../model/run/locks.ts";
import { Reconciler } from "../../../reconciler/reconciler.ts";
import { ClusterPlatform } from "../adapters/cluster-platform.ts";
import { ClusterStore } from "../record/cluster-store.ts";
import { Evacuation } from "../record/evacuation.ts";
import { importRun, readWorkflowOutline, type WorkflowObject } from "../record/workflow-object.ts";
import type { RunRef } from "../adapters/selectors.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { loginsOf } from "../images/pull-secrets.ts";
import { AGENT_ENTRYPOINT, mutatePod, withAgentImage, withExecutorSettings } from "../pods/mutate-pod.ts";
import { NamespaceRules } from "../adapters/namespace-rules.ts";
import { type Dependencies, type RunDriver, type RunKind, scopeOf } from "./run-kind.ts";

/** Runs that ended before there were records, or an archive, catch up one after another, so that the API server hardly notices. */
const IMPORT_INTERVAL_MS = 100;

export function workflowKind(dependencies: Dependencies): RunKind {
  const archives = archivesOf(dependencies);
  let lastImportAt = 0;
  return {
    name: "Workflow",
    resource: WORKFLOWS,
    settledStateOfObject(object) {
      const workflow = readWorkflowOutline(object);
      const settled = settledStateOfWorkflow(workflow);
      const { metadata, status } = workflow.run;
      const isUnstamped = !workflow.stamp;
      const lacksRow = metadata.labels?.[LABEL.archiving] === undefined && archives?.(metadata.labels);
      if (!settled || (!isUnstamped && !lacksRow)) return settled;
      if (metadata.deletionTimestamp || !runConditionOf(status, CLEANED_UP)) return { ...settled, isUnstamped };
      lastImportAt = Math.max(lastImportAt, dependencies.clock.now()) + IMPORT_INTERVAL_MS;
      return { ...settled, isUnstamped, expiresAt: Math.min(settled.expiresAt ?? Infinity, lastImportAt) };
    },
    settledStateOfRun: settledStateOf,
    restore(object) {
      const workflow = readWorkflowOutline(object);
      const { run, stamp } = workflow;
      restoreLocks(workflow, dependencies);
      dependencies.estimates.note(run);
      if (stamp?.uid === run.metadata.uid) dependencies.observer?.retains?.(run.metadata, stamp.retained);
    },
    createReconciler: (run, { onForeign }) => createReconciler(run, onForeign, dependencies),
  };
}

function archivesOf({ archive, config }: Dependencies): EngineSettings["archives"] {
  return archive && ((labels) => matchesSelector(config.archive?.labelSelector, labels));
}

/** A status that someone has edited says nothing of the run, and nor does one that was restored. */
function settledStateOfWorkflow(workflow: WorkflowObject): Settled | undefined {
  const { run, stamp, requests } = workflow;
  if (stamp && stamp.uid !== run.metadata.uid) return undefined;
  // A deletion raises the generation too.
  const isEdited =
    stamp && (run.metadata.generation ?? 0) > stamp.generation + (run.metadata.deletionTimestamp ? 1 : 0);
  const settled = isEdited || requests.length > 0 ? undefined : settledStateOf(importRun(workflow));
  return settled && { ...settled, expiresAt: stamp?.expiresAt ?? settled.expiresAt };
}

/** The status may lag, so it only keeps the run's place until its record has been read. */
function restoreLocks(workflow: WorkflowObject, { locks }: Dependencies): void {
  const run = importRun(workflow);
  if (settledStateOfWorkflow(workflow)) return locks.dismiss(run.metadata);
  locks.restore(run.metadata, holdingsOf(run), waitingRequestsOf(run, locks.limitsParallelism(run.metadata.namespace)));
  locks.awaitSession(run.metadata);
}

async function completePod(
  pod: PodManifest,
  rules: NamespaceRules,
  { client, config, images, image }: Dependencies,
): Promise<PodManifest> {
  const entrypointOf = async (name: string): Promise<ImageEntrypoint> =>
    name === AGENT_IMAGE ? AGENT_ENTRYPOINT : images.entrypointOf(name, () => loginsOf(client, pod));
  const mutated = await mutatePod(pod, { helperImage: config.helperImage, entrypointOf });
  return withAgentImage(rules.fit(withExecutorSettings(mutated, config.executor)), image);
}

function createReconciler(run: RunRef, onForeign: () => void, dependencies: Dependencies): RunDriver {
  const { config, settings, estimates, events, resolver, locks, plugins, archive, pacer } = dependencies;
  const scope = scopeOf(run, "workflow", dependencies);
  const evacuation = new Evacuation(scope, () => reconciler.resync());
  const onUnintelligible = (): void => locks.stopAwaiting(run);
  const terms = { limits: config.projection, isRestricted: settings.requiresTemplateRef };
  const store = new ClusterStore({ ...scope, ...terms, onForeign, onUnintelligible, evacuation });
  const rules = new NamespaceRules(scope.client, run.namespace);
  const platform = new ClusterPlatform({
    ...scope,
    recordEvent: (event) => events.record(run, event),
    mutate: (pod) => completePod(pod, rules, dependencies),
    learnFrom: (refusal) => rules.learnFrom(refusal),
    onNamespaceEnding: () => evacuation.order(),
  });
  const ports = { store, platform, resolver, plugins, archive, locks: locks.sessionsOf(run) };
  const reconciler: Reconciler = new Reconciler({
    ...scope,
    ...ports,
    settings: { ...settings, archives: archivesOf(dependencies) },
    clock: pacer.newClock(),
  });
  void reconciler.finished.then(({ run: ended }) => ended && estimates.note(ended));
  return { reconciler, read: (object) => store.readNew(object) };
}
