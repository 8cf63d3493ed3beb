// One run's children, kept in the Kubernetes API.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { type ApiError, hasStatus, isNamespaceEnding, isNotFound } from "../../../kube/api-error.ts";
import type { KubeClient, PatchOperation } from "../../../kube/client.ts";
import { type Collection, EVENTS, type Target } from "../../../kube/resources.ts";
import type { Capture } from "../../../model/children/capture.ts";
import {
  type Child,
  type ChildKind,
  type Claim,
  keyOf,
  type Pod,
  podEventSchema,
  podSchema,
} from "../../../model/children/child.ts";
import type { ChildManifest, PodManifest } from "../../../model/children/manifests.ts";
import type { RunEvent, Tie } from "../../../model/effects.ts";
import { LABEL, MAIN_CONTAINER, PROGRESS_CONTAINER } from "../../../model/keys.ts";
import { stopAnnotations } from "../../../model/record/stops.ts";
import type { Stop } from "../../../model/run/verdict.ts";
import { makerUidOf, runUidOf } from "../../../model/run/ownership.ts";
import { type ChildRef, type Platform, PortError } from "../../../reconciler/ports.ts";
import { messageOf } from "../../../util/errors.ts";
import { collectWithTransfers } from "../pods/collect.ts";
import { refuse } from "../refusals.ts";
import { releasePatch, tiePatch, ungatePatch, unprotectPatch } from "./patches.ts";
import { belongsTo, CHILD_KINDS, childSelector, type RunScope } from "./selectors.ts";
import { SharedReads } from "./shared-reads.ts";

const MAX_CAPTURE_LOG_BYTES = 16 * 1024 * 1024;
const MAX_TAIL_BYTES = 256 * 1024;
const UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed";

const statusObjectSchema = z.object({ kind: z.literal("Status") });

interface Named {
  readonly kind: ChildKind;
  readonly metadata: { readonly name: string };
}

export interface ClusterPlatformOptions extends RunScope {
  readonly recordEvent: (event: RunEvent) => void;
  /** The pod mutator, which adds what the pod's annotations ask for. */
  readonly mutate: (pod: PodManifest) => Promise<PodManifest>;
  /** Hears why a pod was forbidden, and says whether `mutate` may now make one that is not. */
  readonly learnFrom?: (refusal: ApiError) => Promise<boolean>;
  /** The last check before a pod starts. If it rejects, the pod keeps its gate. */
  readonly beforeStart?: () => Promise<void>;
  /** Hears that the namespace takes nothing new, since it is being deleted. */
  readonly onNamespaceEnding?: () => void;
}

export class ClusterPlatform implements Platform {
  readonly #options: ClusterPlatformOptions;
  readonly #client: KubeClient;
  readonly #eventLists = new SharedReads<z.infer<typeof podEventSchema>[]>();

  constructor(options: ClusterPlatformOptions) {
    this.#options = options;
    this.#client = options.client;
  }

  async create(manifest: ChildManifest): Promise<Child> {
    try {
      return CHILD_KINDS[manifest.kind].schema.parse(await this.#create(manifest));
    } catch (error) {
      if (hasStatus(error, 403) && isNamespaceEnding(error)) this.#options.onNamespaceEnding?.();
      if (!hasStatus(error, 409)) refuse(error);
      // Any other conflict is over a quota's counters, and an object that existed a moment ago may have gone since.
      const existing = error.reason === "AlreadyExists" ? await this.#read(manifest) : undefined;
      if (existing === undefined) throw new PortError("transient", error.message, { cause: error });
      return makerUidOf(existing) === this.#options.run.uid ? ((await this.#relabel(existing)) ?? existing) : existing;
    }
  }

  async refresh(child: Child): Promise<Child | undefined> {
    const current = await this.#read(child);
    return current?.metadata.uid === child.metadata.uid ? current : undefined;
  }

  async find({ kind, name, uid }: ChildRef): Promise<Child | undefined> {
    const child = await this.#read({ kind, metadata: { name } });
    const isIt =
      child && (uid === undefined ? makerUidOf(child) === this.#options.run.uid : child.metadata.uid === uid);
    return isIt ? this.#relabel(child) : undefined;
  }

  async listChildren(): Promise<Child[]> {
    const children: Child[] = [];
    for await (const page of this.listInPages()) children.push(...page);
    return children;
  }

  async *listInPages(podNames?: ReadonlySet<string>): AsyncIterable<Child[]> {
    const { run, instanceId } = this.#options;
    const selectors = { labelSelector: childSelector(instanceId, run.uid) };
    const listOf = (kind: ChildKind): Promise<Child[]> =>
      this.#client.list(this.#collection(kind), selectors, (item) => CHILD_KINDS[kind].schema.parse(item));
    try {
      yield (await Promise.all([listOf("PersistentVolumeClaim"), listOf("PodDisruptionBudget")])).flat();
      if (podNames) {
        yield await this.#podsNamed(podNames);
        return;
      }
      for await (const { items } of this.#client.pages(this.#collection("Pod"), selectors)) {
        yield items.map((item) => podSchema.parse(item));
      }
    } catch (error) {
      refuse(error);
    }
  }

  async ungate(pod: Pod): Promise<Child | undefined> {
    if (this.#options.beforeStart) await this.#options.beforeStart();
    return this.#patch(pod, ungatePatch);
  }

  stop(pod: Pod, why: Stop): Promise<Child | undefined> {
    return this.#patchIfUnchanged(pod, {
      metadata: { resourceVersion: pod.metadata.resourceVersion, annotations: stopAnnotations(why) },
      spec: { activeDeadlineSeconds: 1 },
    });
  }

  tie(claim: Claim, tie: Tie): Promise<Child | undefined> {
    return this.#patchIfUnchanged(claim, tiePatch(claim, tie));
  }

  release(pod: Pod): Promise<Child | undefined> {
    return this.#patch(pod, releasePatch);
  }

  async delete(child: Child, { ifUnchanged }: { ifUnchanged: boolean }): Promise<Child | undefined> {
    const { uid, resourceVersion } = child.metadata;
    try {
      const answer = await this.#client.delete(this.#target(child), {
        propagationPolicy: "Background",
        uid,
        resourceVersion: ifUnchanged ? resourceVersion : undefined,
      });
      if (statusObjectSchema.safeParse(answer).success) return undefined;
      const deleted = CHILD_KINDS[child.kind].schema.safeParse(answer).data;
      // Now and then the API server answers with an object that has no version.
      if (deleted === undefined) return await this.refresh(child);
      return isHeld(deleted) ? deleted : undefined;
    } catch (error) {
      if (isNotFound(error)) return undefined;
      if (!hasStatus(error, 409)) refuse(error);
      const current = await this.refresh(child);
      return current === undefined || ifUnchanged ? current : refuse(error);
    }
  }

  async unprotect(claim: Claim): Promise<Child | undefined> {
    const { name } = claim.metadata;
    const users = await this.#client
      .list(this.#collection("Pod"), { fieldSelector: UNFINISHED }, (item) => {
        const { metadata, spec } = podSchema.parse(item);
        return spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === name) ? [metadata.name] : [];
      })
      .catch(refuse);
    const [user] = users.flat();
    if (user !== undefined) throw new PortError("transient", `still used by pod ${user}`);
    return this.#patch(claim, unprotectPatch);
  }

  collect(pod: Pod): Promise<Capture | undefined> {
    return collectWithTransfers(pod, (container, tailLines) =>
      this.#client.logs(this.#target(pod), { container, tailLines, limitBytes: MAX_CAPTURE_LOG_BYTES }),
    ).catch(refuse);
  }

  tailLog(pod: Pod, lines: number): Promise<string> {
    const options = { container: MAIN_CONTAINER, tailLines: lines, limitBytes: MAX_TAIL_BYTES };
    return this.#client.logs(this.#target(pod), options).catch(refuse);
  }

  progressOf(pod: Pod): Promise<string> {
    const options = { container: PROGRESS_CONTAINER, tailLines: 1, limitBytes: MAX_TAIL_BYTES };
    return this.#client.logs(this.#target(pod), options).catch(refuse);
  }

  /** Whatever the selector, the API server reads all of a namespace's Events. So pods that end together share a list. */
  async eventsOf(pod: Pod, reason: string): Promise<unknown[]> {
    const collection = { ...this.#collection("Pod"), resource: EVENTS };
    const list = this.#eventLists.read(reason, () =>
      this.#client.list(collection, { fieldSelector: `reason=${reason}` }, (item) => podEventSchema.parse(item)),
    );
    return (await list.catch(refuse)).filter(({ involvedObject }) => involvedObject.uid === pod.metadata.uid);
  }

  emitEvent(event: RunEvent): void {
    this.#options.recordEvent(event);
  }

  /** `refused` is the last form of a pod, and why it was not taken. */
  async #create(manifest: ChildManifest, refused?: { object: ChildManifest; error: ApiError }): Promise<unknown> {
    const { mutate, learnFrom } = this.#options;
    const object = manifest.kind === "Pod" ? await mutate(manifest) : manifest;
    if (refused && isDeepStrictEqual(object, refused.object)) throw refused.error;
    try {
      return await this.#client.create(this.#collection(manifest.kind), object);
    } catch (error) {
      if (!hasStatus(error, 403) || !(await learnFrom?.(error))) throw error;
      return this.#create(manifest, { object, error });
    }
  }

  /** For a merge patch that names a version. */
  async #patchIfUnchanged(child: Child, patch: object): Promise<Child | undefined> {
    try {
      return survivorOf(child.kind, await this.#client.mergePatch(this.#target(child), patch));
    } catch (error) {
      if (isNotFound(error)) return undefined;
      return hasStatus(error, 409) ? this.refresh(child) : refuse(error);
    }
  }

  async #patch(child: Child, patchFor: (child: Child) => PatchOperation[]): Promise<Child | undefined> {
    const patch = patchFor(child);
    if (patch.length === 0) return this.refresh(child);
    try {
      return survivorOf(child.kind, await this.#client.jsonPatch(this.#target(child), patch));
    } catch (error) {
      if (isNotFound(error)) return undefined;
      if (!hasStatus(error, 409, 422)) refuse(error);
      // A failed test and a policy's denial look alike. It was the test if the object now calls for another patch.
      const current = await this.refresh(child);
      const wasDenied = current !== undefined && JSON.stringify(patchFor(current)) === JSON.stringify(patch);
      return wasDenied ? refuse(error) : current;
    }
  }

  #isListed(child: Child): boolean {
    const { run, instanceId } = this.#options;
    return runUidOf(child) === run.uid && belongsTo(instanceId, child.metadata.labels);
  }

  /** Without our labels no watch tells of it. */
  async #relabel(child: Child): Promise<Child | undefined> {
    if (this.#isListed(child)) return child;
    const { run, instanceId = null } = this.#options;
    const labels = { [LABEL.runUid]: run.uid, [LABEL.workflow]: run.name, [LABEL.instanceId]: instanceId };
    const lost = `${keyOf(child)} lost the labels that tie it to its run`;
    try {
      const patch = { metadata: { uid: child.metadata.uid, labels } };
      const labelled = CHILD_KINDS[child.kind].schema.parse(await this.#client.mergePatch(this.#target(child), patch));
      this.emitEvent({ type: "Warning", reason: "LabelsRestored", message: `${lost}, and has been given them again` });
      return labelled;
    } catch (error) {
      if (isNotFound(error)) return undefined;
      this.emitEvent({ type: "Warning", reason: "LabelsLost", message: `${lost}: ${messageOf(error)}` });
      return refuse(error);
    }
  }

  /** Those that a list would have. */
  async #podsNamed(names: ReadonlySet<string>): Promise<Pod[]> {
    const reads = Array.from(names, async (name) => {
      const pod = podSchema.optional().parse(await this.#client.get({ ...this.#collection("Pod"), name }));
      return pod && this.#isListed(pod) ? [pod] : [];
    });
    return (await Promise.all(reads)).flat();
  }

  async #read(child: Named): Promise<Child | undefined> {
    const object = await this.#client.get(this.#target(child)).catch(refuse);
    return object === undefined ? undefined : CHILD_KINDS[child.kind].schema.parse(object);
  }

  #collection(kind: ChildKind): Collection {
    const { namespace, uid } = this.#options.run;
    return { resource: CHILD_KINDS[kind].resource, namespace, flow: uid };
  }

  #target(child: Named): Target {
    return { ...this.#collection(child.kind), name: child.metadata.name };
  }
}

/** A patch that takes the last hold off a deleted object removes it, and still answers with the object. */
function survivorOf(kind: ChildKind, answer: unknown): Child | undefined {
  const child = CHILD_KINDS[kind].schema.parse(answer);
  return child.metadata.deletionTimestamp && !isHeld(child) ? undefined : child;
}

/** Only a finalizer or a grace period keeps an object once it is deleted. */
function isHeld({ metadata }: Child): boolean {
  return Boolean(metadata.finalizers?.length || metadata.deletionGracePeriodSeconds);
}
