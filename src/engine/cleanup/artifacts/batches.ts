// Groups the objects to delete into executor pods: one for each store and identity, and more if there are many keys.
import type { Child, ChildKey, Pod } from "../../../model/children/child.ts";
import { EXECUTOR_CONTAINER, type ExecutorTaskOf } from "../../../model/children/executor-task.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { hasFinished, isDeleting, isPending, mainTermination } from "../../../model/children/pod-facts.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../../model/errors.ts";
import { ANNOTATION, LABEL, MAIN_CONTAINER, withoutOurs } from "../../../model/keys.ts";
import { applyPodSpecPatch } from "../../../model/manifest/pod-patch.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { childMetadata, podMetadataFor } from "../../../model/run/ownership.ts";
import { UNVOUCHED } from "../../../model/run/restrictions.ts";
import type { ArtifactEntry, Strategy } from "../../../model/run/stored-objects.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { fnv1a } from "../../../util/hash.ts";
import { canonicalJson } from "../../../util/json.ts";
import { resolveFully } from "../../scope/resolve.ts";
import { assessStart } from "../../verdict/start.ts";
import { statusOwnerOf } from "./ownership.ts";
import type { ArtifactPolicy } from "./policy.ts";

/** The keys travel in an annotation, and all of a pod's annotations together end at 256 KiB. */
const MAX_KEY_BYTES = 128 * 1024;
const BATCH_DEADLINE_SECONDS = 1800;

/** How long a pod may take to start before that counts as a problem. */
const START_TIMEOUT_MS = 60_000;
const MIN_RETRY_MS = 2000;
const MAX_RETRY_MS = 15 * 60_000;

const encoder = new TextEncoder();

/** An entry of the ledger, and its key there. */
type StoredObject = readonly [string, ArtifactEntry];

interface Identity {
  readonly store: NonNullable<ArtifactEntry["store"]>;
  readonly strategy: Strategy;
  readonly serviceAccountName: string | undefined;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
}

export interface Batch {
  readonly key: ChildKey;
  readonly strategy: Strategy;
  readonly objects: readonly StoredObject[];
  /** An error if the `artifactGC` settings give no valid pod. */
  readonly manifest: PodManifest | TemplateError;
}

/** Whether this is the pod of a batch. Every step's pod names its node. */
export function isArtifactGcPod(child: Child): boolean {
  const annotations = child.metadata.annotations ?? {};
  return child.kind === "Pod" && ANNOTATION.executorTask in annotations && !(ANNOTATION.nodeName in annotations);
}

export function batchesOf(run: StoredRun, policy: ArtifactPolicy, objects: readonly StoredObject[]): Batch[] {
  const shares: { identity: Identity; objects: StoredObject[]; bytes: number }[] = [];
  const open = new Map<string, (typeof shares)[number]>();
  // In an order that a restart does not change.
  for (const object of objects.toSorted(([a], [b]) => (a < b ? -1 : 1))) {
    const [, entry] = object;
    const identity = identityOf(entry, policy);
    const bytes = encoder.encode(JSON.stringify(entry.name)).length + 1;
    const text = canonicalJson(identity);
    let share = open.get(text);
    if (!share || share.bytes + bytes > MAX_KEY_BYTES) {
      shares.push((share = { identity, objects: [], bytes: 0 }));
      open.set(text, share);
    }
    share.objects.push(object);
    share.bytes += bytes;
  }
  return shares.map((share) => batchOf(run, policy, share.identity, share.objects));
}

function identityOf({ store = {}, artifactGC: own }: ArtifactEntry, policy: ArtifactPolicy): Identity {
  return {
    store,
    strategy: own?.strategy ?? policy.strategy ?? "Never",
    serviceAccountName: own?.serviceAccountName || policy.serviceAccountName || policy.run.serviceAccountName,
    labels: { ...policy.podMetadata?.labels, ...own?.podMetadata?.labels },
    annotations: { ...policy.podMetadata?.annotations, ...own?.podMetadata?.annotations },
  };
}

function batchOf(run: StoredRun, policy: ArtifactPolicy, identity: Identity, objects: StoredObject[]): Batch {
  const { store, strategy } = identity;
  const { uid, generateName } = run.metadata;
  const owner = {
    uid,
    generatedName: generateName ? run.metadata.name : undefined,
    hasUnmarked: statusOwnerOf(run) === undefined,
  };
  const executorTask: ExecutorTaskOf<"delete-artifacts"> = {
    type: "delete-artifacts",
    store,
    keys: [],
    trees: [],
    owner,
  };
  for (const [, { name, isTree }] of objects) (isTree ? executorTask.trees : executorTask.keys).push(name);
  // An edit to the settings gives another name, and so a new pod at once. So does a retry, which stores the keys again.
  const hash = fnv1a(canonicalJson([executorTask, identity, policy.podSpecPatch, run.status?.startedAt]));
  const name = `${run.metadata.name}-artgc-${strategy === "OnWorkflowCompletion" ? "wfcomp" : "wfdel"}-${hash}`;
  const manifest = catchTemplateError(() => podFor(run, name, policy, identity, executorTask));
  return { key: `Pod/${name}`, strategy, objects, manifest };
}

/** Deleting twice does no harm, so the pod has neither the gate nor the finalizer of a step's. */
function podFor(
  run: StoredRun,
  name: string,
  policy: ArtifactPolicy,
  identity: Identity,
  executorTask: object,
): PodManifest {
  if (run.status?.restriction === "unvouched") throw new TemplateError(UNVOUCHED);
  const { store: _store, ...settings } = identity;
  const { serviceAccountName, labels, annotations } = resolveFully(settings, policy.scope);
  const metadata = childMetadata(run, name, { ...labels, [LABEL.component]: "artifact-gc" });
  const { [ANNOTATION.nodeName]: _nodeName, ...theirs } = withoutOurs(annotations);
  const spec: PodSpec = {
    restartPolicy: "Never",
    activeDeadlineSeconds: BATCH_DEADLINE_SECONDS,
    serviceAccountName,
    imagePullSecrets: resolveFully(policy.run.imagePullSecrets, policy.scope),
    containers: [{ ...EXECUTOR_CONTAINER, name: MAIN_CONTAINER }],
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: podMetadataFor(run, {
      ...metadata,
      annotations: { ...theirs, [ANNOTATION.executorTask]: JSON.stringify(executorTask) },
    }),
    spec: policy.podSpecPatch ? patched(spec, resolveFully(policy.podSpecPatch, policy.scope)) : spec,
  };
}

function patched(spec: PodSpec, patch: string): PodSpec {
  return { ...prefixError("artifactGC", () => applyPodSpecPatch(spec, patch)), restartPolicy: "Never" };
}

export interface Progress {
  readonly isDone?: boolean;
  readonly problem?: string | undefined;
  /** When to look again. */
  readonly wakeAt?: number | undefined;
  readonly needsReplacing?: boolean;
}

/** `dueAt` is when collection became due. The pause between tries grows with the time since, which needs no count. */
export function progressOf(pod: Pod, dueAt: number, now: number): Progress {
  const end = mainTermination(pod);
  if (end?.exitCode === 0) return { isDone: true };
  if (isDeleting(pod)) return {};
  const createdAt = timeOf(pod.metadata.creationTimestamp) ?? 0;
  const until = (time: number): Progress => (now < time ? { wakeAt: time } : { needsReplacing: true });

  if (end || hasFinished(pod)) {
    const endedAt = Math.min(timeOf(end?.finishedAt) ?? createdAt, createdAt + BATCH_DEADLINE_SECONDS * 1000);
    const exit = end && `its pod ended with ${end.reason ?? "Error"} (exit code ${end.exitCode})`;
    const problem = end?.message || pod.status.message || exit || "its pod failed";
    return { problem, ...until(endedAt + Math.min(Math.max(endedAt - dueAt, MIN_RETRY_MS), MAX_RETRY_MS)) };
  }
  // The kubelet keeps the deadline too, but not for a pod that never reached one, or on a node that is lost.
  const overdue = until(createdAt + BATCH_DEADLINE_SECONDS * 1000);
  if (!isPending(pod))
    return { ...overdue, problem: overdue.needsReplacing ? "its pod did not finish in time" : undefined };
  if (now < createdAt + START_TIMEOUT_MS) return { wakeAt: createdAt + START_TIMEOUT_MS };
  return { ...overdue, problem: `its pod has not started: ${assessStart(pod).message ?? "it is Pending"}` };
}
