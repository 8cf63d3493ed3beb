// One run on a cluster. Its record is the truth, and its Workflow is what clients see and where they leave requests.
import * as z from "zod";
import { requestsIn } from "../../../engine/edits/argo-edits.ts";
import { statusOwnerOf } from "../../../engine/cleanup/artifacts/ownership.ts";
import { ApiError, hasStatus, isNamespaceEnding, isNotFound } from "../../../kube/api-error.ts";
import { RECORD_PAGES, RECORDS, type Target, WORKFLOWS } from "../../../kube/resources.ts";
import { storedMetadataSchema } from "../../../model/children/child.ts";
import { isBlank } from "../../../model/manifest/data.ts";
import { NewerFormatError } from "../../../model/record/entries.ts";
import { copiedFrom } from "../../../model/run/ownership.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { type LoadedRun, PortError, type Projection, type RunStore } from "../../../reconciler/ports.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import { ClusterRecord, DamagedRecordError, discard, isGuarding, isLoose, needsRecord } from "./cluster-record.ts";
import { owedOutside } from "./debts.ts";
import type { Evacuation } from "./evacuation.ts";
import { adoptFormerSelf, hasRestoredRecord } from "./former-self.ts";
import { LAST_VERSION, likenessEntries, standIn } from "./remains.ts";
import { type ProjectionLimits, WorkflowWriter } from "./workflow-writer.ts";
import { importLagging, importRun, readWorkflow, requestsOn, type WorkflowObject } from "./workflow-object.ts";
import { refuse, refuseSave } from "../refusals.ts";
import { belongsTo, type RunScope } from "../adapters/selectors.ts";

/** Enough to tell which run an object is, and which version of it. */
export const runHeaderSchema = z.object({
  metadata: storedMetadataSchema.pick({
    name: true,
    namespace: true,
    uid: true,
    resourceVersion: true,
    labels: true,
    creationTimestamp: true,
    deletionTimestamp: true,
  }),
});

export interface ClusterStoreOptions extends RunScope {
  readonly limits: ProjectionLimits;
  /** The run now carries another instance's label. It is not gone, but neither it nor its children are ours to touch. */
  readonly onForeign: () => void;
  /** The API server gave the run, and this version can make nothing of it, so trying again will not help. */
  readonly onUnintelligible?: () => void;
  readonly evacuation?: Evacuation;
  /** `workflowRestrictions` are in force. */
  readonly isRestricted?: boolean | undefined;
}

/** Go's clients write a new Workflow's status with empty times. */
function saysNothing(status: StoredRun["status"]): boolean {
  return Object.values(status ?? {}).every((value) => value === null || isBlank(value));
}

export class ClusterStore implements RunStore {
  readonly #options: ClusterStoreOptions;
  readonly #target: Target;
  readonly #record: ClusterRecord;
  /** A load may be asked for again while one is under way. */
  readonly #loads = new FairQueue(1);
  #writer: WorkflowWriter | "gone" | undefined;
  /** Whether the record is known to have the Workflow's likeness as of the last load. */
  #hasLikeness = false;

  constructor(options: ClusterStoreOptions) {
    const { client, clock, run } = options;
    this.#options = options;
    this.#target = { resource: WORKFLOWS, namespace: run.namespace, name: run.name, flow: run.uid };
    this.#record = new ClusterRecord(client, clock, run, options.limits.maxBytes);
  }

  load(): Promise<LoadedRun | undefined> {
    return this.#loads
      .run("", async () => {
        const loaded = await this.#load();
        if (!loaded) return undefined;
        const run = this.#withPolicy(loaded.run);
        return { ...loaded, run: (await this.#options.evacuation?.loaded(run)) ?? run };
      })
      .catch((error: unknown) => {
        if (!(error instanceof ApiError || error instanceof PortError)) this.#options.onUnintelligible?.();
        throw error instanceof NewerFormatError ? new PortError("denied", error.message) : refuse(error);
      });
  }

  /** Takes a watched Workflow that has never been written to. If it has a record all the same, the first save fails. */
  readNew(object: unknown): LoadedRun | undefined {
    const workflow = readWorkflow(object);
    const { metadata, status } = workflow.run;
    const isBlank = saysNothing(status) && workflow.damage === undefined;
    if (!isBlank || workflow.stamp || metadata.generation !== 1 || metadata.finalizers?.length) return undefined;
    this.#follow(object, workflow);
    return { run: workflow.run };
  }

  async save(run: StoredRun, changedKeys: ReadonlySet<string>): Promise<undefined> {
    const record = this.#record;
    const entries = record.recorded.entriesFor(run, changedKeys);
    const { nodes, ledger } = run.status ?? {};
    const isHeld = needsRecord(run);
    const likeness = isHeld && !this.#hasLikeness ? likenessEntries(run, record) : [];
    if (isHeld) await record.holdPages(true).catch(refuse);
    try {
      await record.append([...likeness, ...entries.filter(({ type }) => type !== "spec")], run, isHeld);
      this.#hasLikeness ||= isHeld;
    } catch (error) {
      // A namespace that is being deleted takes no new record, and no pod. The run's status must do for its cleanup.
      if (!hasStatus(error, 403) || !isNamespaceEnding(error)) refuseSave(error);
    }
    record.recorded.commit(entries, { nodes, ledger });
    if (this.#lacksSignature(run)) await record.append([{ type: "run" }], run, isHeld).catch(refuseSave);
    await record.holdPages(isHeld).catch(refuse);
    this.#options.evacuation?.saved(run);
  }

  readonly project = async (): Promise<Projection> => {
    if (!this.#writer) throw new PortError("conflict", "the run has not been loaded");
    const record = this.#record;
    const wasHeld = needsRecord(record.recorded.object);
    const projection =
      this.#writer === "gone"
        ? { resourceVersion: LAST_VERSION, bytes: 0, hasEnded: isFinal(record.recorded.outline().status?.phase) }
        : await this.#writer.write(record.recorded);
    if (!wasHeld && !needsRecord(record.recorded.object)) await record.releaseDeleted().catch(refuse);
    return projection;
  };

  async delete(resourceVersion: string): Promise<void> {
    const { client, run } = this.#options;
    try {
      await client.delete(this.#target, { propagationPolicy: "Background", uid: run.uid, resourceVersion });
    } catch (error) {
      if (isNotFound(error)) return;
      // A conflict means that the run has changed, or that its name has passed to another.
      if (!hasStatus(error, 409) || (await this.#get().catch(refuse)) !== undefined) refuse(error);
    }
  }

  /** A copy of a head must not pass for one that owes all this, so the head is signed before anything acts on it. */
  #lacksSignature(run: StoredRun): boolean {
    return this.#record.head !== undefined && !this.#record.isSigned && owedOutside(run).length > 0;
  }

  async #get(): Promise<unknown> {
    const object = await this.#options.client.get(this.#target);
    return runHeaderSchema.optional().parse(object)?.metadata.uid === this.#options.run.uid ? object : undefined;
  }

  /** The Workflow is read first, so that the record is never behind what it shows. */
  async #load(): Promise<LoadedRun | undefined> {
    const { client, instanceId, onForeign } = this.#options;
    const object = await this.#get();
    if (object === undefined) return this.#loadRemains();
    const workflow = readWorkflow(object);
    if (!belongsTo(instanceId, workflow.run.metadata.labels)) {
      onForeign();
      throw new PortError("denied", "the run belongs to another controller instance");
    }
    const imported = await this.#importUnlessRecorded(workflow);
    this.#follow(object, workflow);
    if (imported) return { run: imported, requests: workflow.requests };
    // They go with the run in any case.
    await Promise.allSettled(this.#record.garbage.splice(0).map((page) => discard(client, RECORD_PAGES, page)));

    const run = this.#record.recorded.copy();
    const { head } = this.#record;
    if (head && isGuarding(head) && this.#lacksSignature(run)) await this.#record.append([{ type: "run" }], run, true);
    const { stamp, damage } = workflow;
    const isOfThisGeneration = !stamp || (stamp.uid === run.metadata.uid && stamp.retries === run.status?.retries);
    const edits =
      isOfThisGeneration && damage === undefined
        ? requestsIn(workflow.run.status ?? {}, run.status ?? {}, stamp?.lacks === "nodes")
        : [];
    return { run, requests: [...edits, ...workflow.requests] };
  }

  /** Kubernetes takes `orphan` off a run at once. A detached claim had no owner to lose, so only the head still tells. */
  #withPolicy(run: StoredRun): StoredRun {
    const { head } = this.#record;
    const { deletionTimestamp, finalizers = [] } = run.metadata;
    if (!deletionTimestamp || !head || !isLoose(head)) return run;
    return { ...run, metadata: { ...run.metadata, finalizers: [...finalizers, "orphan"] } };
  }

  async #loadRemains(): Promise<LoadedRun | undefined> {
    const { client, clock, log, run } = this.#options;
    const record = this.#record;
    try {
      await record.read();
    } catch (error) {
      if (!(error instanceof DamagedRecordError)) throw error;
      if (!record.head || !isGuarding(record.head)) return undefined;
      log.warn({ error: error.message }, "the run is gone and its record is damaged, so what it owed is unknown");
      await discard(client, RECORDS, record.head);
      return undefined;
    }
    const { head } = record;
    if (!head || !isGuarding(head)) return undefined;
    standIn(record, head, clock.now());
    const remains = record.recorded.copy();
    // Nothing was done on its word. It may be a first write that landed late, after the true record had been settled.
    if (!isFinal(remains.status?.phase) && this.#lacksSignature(remains)) {
      await discard(client, RECORDS, head);
      return undefined;
    }
    this.#writer = "gone";
    this.#hasLikeness = true;
    return { run: remains, requests: requestsOn({ metadata: head }, run.uid) };
  }

  async #importUnlessRecorded(workflow: WorkflowObject): Promise<StoredRun | undefined> {
    const { run, stamp } = workflow;
    try {
      if (await this.#record.read()) return undefined;
    } catch (error) {
      if (!(error instanceof DamagedRecordError)) throw error;
      return this.#doubted(importLagging(workflow, `its record is damaged: ${error.message}`));
    }
    if (stamp?.uid === run.metadata.uid) return this.#doubted(importLagging(workflow, "its record has been deleted"));
    // A node belongs to a name, as do the pods and claims behind it. So a copy under another has all its work to do.
    if (!isFinal(run.status?.phase) && copiedFrom(run) !== undefined) return { ...run, status: undefined };
    const formerUid = stamp?.uid ?? statusOwnerOf(run) ?? run.metadata.uid;
    const mayBeRestored =
      formerUid !== run.metadata.uid &&
      (Boolean(run.status?.phase) || (await hasRestoredRecord(this.#options, formerUid)));
    const status = mayBeRestored ? await adoptFormerSelf(this.#options, run, formerUid) : undefined;
    return status ? { ...run, status } : this.#doubted(importRun(workflow));
  }

  /** Whoever may create a Workflow may write its status, and in that any template. */
  #doubted(run: StoredRun): StoredRun {
    if (!this.#options.isRestricted || saysNothing(run.status)) return run;
    return { ...run, status: { ...run.status, restriction: "unvouched" } };
  }

  #follow(object: unknown, { run }: WorkflowObject): void {
    this.#record.recorded.rebase(run);
    this.#hasLikeness = false;
    this.#writer = new WorkflowWriter(this.#options.client, this.#target, object, this.#options.limits);
  }
}
