// Shares out the objects to delete among errand pods: one for each store and identity, and more where keys are many.
import { applyPodSpecPatch, PodSpecPatchError } from "../../../manifest/pod-patch.ts";
import type { PodSpec } from "../../../manifest/schema/kubernetes.ts";
import type { Child, ChildKey } from "../../children/child.ts";
import { ERRAND_CONTAINER, type ErrandOf } from "../../children/errand.ts";
import type { PodManifest } from "../../children/manifests.ts";
import { childMetadata } from "../../children/ownership.ts";
import { catchMistake, TemplateError } from "../../errors.ts";
import { ANNOTATION, LABEL, MAIN_CONTAINER, OUR_PREFIX } from "../../keys.ts";
import { fnv1a } from "../../status/hash.ts";
import type { StoredRun } from "../../status/stored-run.ts";
import { resolveFully } from "../../variables/resolve.ts";
import { signerOf } from "./ownership.ts";
import type { ArtifactPolicy, Strategy } from "./policy.ts";
import type { Store, StoredObject } from "./stock.ts";

/** The keys travel in an annotation, and all of a pod's annotations together end at 256 KiB. */
const MAX_KEY_BYTES = 128 * 1024;
export const BATCH_DEADLINE_SECONDS = 1800;

const encoder = new TextEncoder();

interface Identity {
  readonly store: Store;
  readonly strategy: Strategy;
  readonly serviceAccountName: string | undefined;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
}

export interface Batch {
  readonly key: ChildKey;
  readonly strategy: Strategy;
  readonly objects: readonly StoredObject[];
  /** Or the mistake in the settings that leaves it without a pod. */
  readonly manifest: PodManifest | TemplateError;
}

/** Whether this is the pod of a batch. Every step's pod names its node. */
export function isCollector(child: Child): boolean {
  const annotations = child.metadata.annotations ?? {};
  return child.kind === "Pod" && ANNOTATION.errand in annotations && !(ANNOTATION.nodeName in annotations);
}

export function batchesOf(run: StoredRun, policy: ArtifactPolicy, objects: readonly StoredObject[]): Batch[] {
  const shares: { identity: Identity; objects: StoredObject[]; bytes: number }[] = [];
  const open = new Map<string, (typeof shares)[number]>();
  for (const object of objects) {
    if (typeof object.store === "string") continue;
    const identity = identityOf(object, object.store, policy);
    const bytes = encoder.encode(JSON.stringify(object.name)).length + 1;
    const text = JSON.stringify(identity);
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

function identityOf({ strategy, records }: StoredObject, store: Store, policy: ArtifactPolicy): Identity {
  const own = records[0]?.artifact.artifactGC;
  return {
    store,
    strategy,
    serviceAccountName: own?.serviceAccountName || policy.serviceAccountName || policy.run.serviceAccountName,
    labels: { ...policy.podMetadata?.labels, ...own?.podMetadata?.labels },
    annotations: { ...policy.podMetadata?.annotations, ...own?.podMetadata?.annotations },
  };
}

function batchOf(run: StoredRun, policy: ArtifactPolicy, identity: Identity, objects: StoredObject[]): Batch {
  const { store, strategy } = identity;
  const owner = { uid: run.metadata.uid, hasUnmarked: signerOf(run) === undefined };
  const errand: ErrandOf<"delete-artifacts"> = { type: "delete-artifacts", store, keys: [], trees: [], owner };
  for (const { name, records } of objects) {
    (records.some(({ artifact }) => artifact.archive?.none) ? errand.trees : errand.keys).push(name);
  }
  // An edit to the settings gives another name, and so a new pod at once. So does a retry, which stores the keys again.
  const hash = fnv1a(JSON.stringify([errand, identity, policy.podSpecPatch, run.status?.startedAt]));
  const name = `${run.metadata.name}-artgc-${strategy === "OnWorkflowCompletion" ? "wfcomp" : "wfdel"}-${hash}`;
  const manifest = catchMistake(() => podFor(run, name, policy, identity, errand));
  return { key: `Pod/${name}`, strategy, objects, manifest };
}

/** Deleting twice does no harm, so the pod has neither the gate nor the finalizer of a step's. */
function podFor(run: StoredRun, name: string, policy: ArtifactPolicy, identity: Identity, errand: object): PodManifest {
  const { store: _store, ...settings } = identity;
  const { serviceAccountName, labels, annotations } = resolveFully(settings, policy.scope);
  const metadata = childMetadata(run, name, { ...labels, [LABEL.component]: "artifact-gc" });
  const theirs = Object.entries(annotations).filter(
    ([key]) => !key.startsWith(OUR_PREFIX) && key !== ANNOTATION.nodeName,
  );
  const spec: PodSpec = {
    restartPolicy: "Never",
    activeDeadlineSeconds: BATCH_DEADLINE_SECONDS,
    serviceAccountName,
    imagePullSecrets: resolveFully(policy.run.imagePullSecrets, policy.scope),
    containers: [{ ...ERRAND_CONTAINER, name: MAIN_CONTAINER }],
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...metadata,
      annotations: { ...Object.fromEntries(theirs), [ANNOTATION.errand]: JSON.stringify(errand) },
      // Kubernetes would delete a new dependent of a run that is being deleted in the foreground.
      ownerReferences: run.metadata.deletionTimestamp ? [] : metadata.ownerReferences,
    },
    spec: policy.podSpecPatch ? patched(spec, resolveFully(policy.podSpecPatch, policy.scope)) : spec,
  };
}

function patched(spec: PodSpec, patch: string): PodSpec {
  try {
    return { ...applyPodSpecPatch(spec, patch), restartPolicy: "Never" };
  } catch (error) {
    throw error instanceof PodSpecPatchError
      ? new TemplateError(`artifactGC: ${error.message}`, { cause: error })
      : error;
  }
}
