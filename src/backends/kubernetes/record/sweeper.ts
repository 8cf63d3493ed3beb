// Removes the records that Kubernetes' garbage collector would leave: those that a deletion with `Orphan` has cut loose,
// and those that our finalizer still holds although their run has gone or needs them no more, such as a page that no
// head came to name. A record that still guards something is left to its reconciler.
import { isObjectName, RECORDS, type Resource, WORKFLOWS } from "../../../kube/resources.ts";
import type { StoredMetadata } from "../../../model/children/child.ts";
import { ANNOTATION, FINALIZERS, hasFinalizer, LABEL } from "../../../model/keys.ts";
import { runUidOf } from "../../../model/run/ownership.ts";
import { timeOf } from "../../../model/time.ts";
import { type BackoffPolicy, backoffMs } from "../../../util/backoff.ts";
import { messageOf } from "../../../util/errors.ts";
import type { RunRef, RunScope } from "../adapters/selectors.ts";
import { discard, isGuarding, isLoose, metadataSchema, needsRecord, release } from "./cluster-record.ts";
import { stampOn } from "./workflow-object.ts";

/** A backup's record may be restored before its run, and has no owner until then. */
const RESTORE_MS = 10 * 60_000;
/** A page is written before its head, and a debt that is reopened has no reconciler until then. */
const HEADLESS_MS = 60_000;
/** Two watches do not keep step, so a record may be seen to be cut loose after its run was seen to go. */
const MAX_REMEMBERED_RUNS = 1000;

export interface SweeperOptions extends Omit<RunScope, "run" | "instanceId"> {
  readonly backoff: BackoffPolicy;
  /** Whether the controller is at work on the run, and so will say when it has settled or gone. */
  readonly isBusy: (run: RunRef) => boolean;
}

interface Stray {
  readonly resource: Resource;
  readonly metadata: StoredMetadata;
  cancel?: () => void;
}

export class RecordSweeper {
  readonly #options: SweeperOptions;
  /** By their own UIDs. */
  readonly #strays = new Map<string, Stray>();
  /** When each run went, by its UID. */
  readonly #goneAt = new Map<string, number>();

  constructor(options: SweeperOptions) {
    this.#options = options;
  }

  /** For a head or a page. */
  changed(resource: Resource, object: unknown): void {
    const { metadata } = metadataSchema.parse(object);
    this.#drop(metadata.uid);
    if (resource === RECORDS && isGuarding(metadata)) return;
    const isHeld = hasFinalizer(metadata, FINALIZERS.record);
    const isStray = metadata.deletionTimestamp ? isHeld : isLoose(metadata) || (isHeld && resource !== RECORDS);
    if (!isStray) return;
    const stray = { resource, metadata };
    this.#strays.set(metadata.uid, stray);
    this.#schedule(stray);
  }

  gone(object: unknown): void {
    this.#drop(metadataSchema.parse(object).metadata.uid);
  }

  /** For a run that was on this cluster, and not just named by a restored child. */
  runGone(run: RunRef): void {
    this.#goneAt.set(run.uid, this.#options.clock.now());
    for (const oldest of this.#goneAt.keys())
      if (this.#goneAt.size <= MAX_REMEMBERED_RUNS || !this.#goneAt.delete(oldest)) break;
    this.runSettled(run);
  }

  runSettled({ uid }: RunRef): void {
    for (const stray of this.#strays.values()) if (runUidOf(stray) === uid) this.#schedule(stray);
  }

  stop(): void {
    for (const uid of this.#strays.keys()) this.#drop(uid);
  }

  #schedule(stray: Stray, failures = 0): void {
    const { clock, backoff } = this.#options;
    const { uid, annotations, deletionTimestamp, creationTimestamp } = stray.metadata;
    const createdAt = timeOf(creationTimestamp) ?? 0;
    const hasOutlivedRun = createdAt <= (this.#goneAt.get(runOf(stray).uid) ?? -Infinity);
    const isOriginal = hasOutlivedRun || annotations?.[ANNOTATION.recordUid] === uid;
    const mayBeRestored = !deletionTimestamp && isLoose(stray.metadata) && !isOriginal;
    const waitMs = mayBeRestored ? createdAt + RESTORE_MS - clock.now() : 0;
    stray.cancel?.();
    stray.cancel = clock.after(
      failures > 0 ? backoffMs(backoff, failures, clock.random()) : Math.max(waitMs, 0),
      () => {
        this.#sweep(stray).catch((error: unknown) => {
          if (this.#strays.get(stray.metadata.uid) !== stray) return;
          const what = stray.resource === RECORDS ? "record" : "page";
          this.#options.log.warn(
            { [what]: stray.metadata.name, error: messageOf(error) },
            "could not remove it; trying again",
          );
          this.#schedule(stray, failures + 1);
        });
      },
    );
  }

  async #sweep(stray: Stray): Promise<void> {
    const { client, clock, isBusy } = this.#options;
    const { resource, metadata } = stray;
    const run = runOf(stray);
    if (isBusy(run)) return;
    // The watch may not have shown the run yet.
    const object = run.name ? await client.get({ resource: WORKFLOWS, ...run, metadataOnly: true }) : undefined;
    const workflow = metadataSchema.optional().parse(object);
    const exists = workflow?.metadata.uid === run.uid;
    if (exists && needsRecord(workflow)) return;
    const head = resource === RECORDS ? metadata : await this.#headOf(run);
    if (this.#strays.get(metadata.uid) !== stray || isBusy(run) || (head && isGuarding(head))) return;
    if (exists) return release(client, resource, metadata);
    const isAhead = !head && hasFinalizer(metadata, FINALIZERS.record);
    const headlessMs = isAhead ? (timeOf(metadata.creationTimestamp) ?? 0) + HEADLESS_MS - clock.now() : 0;
    // A restored run has the stamp of its former self until it has adopted that one's record.
    const isAwaited = !metadata.deletionTimestamp && workflow && stampOn(workflow)?.uid === run.uid;
    const waitMs = isAwaited ? RESTORE_MS : headlessMs;
    if (waitMs > 0) return void (stray.cancel = clock.after(waitMs, () => this.#schedule(stray)));
    if (!metadata.deletionTimestamp && !isLoose(metadata)) return;
    await discard(client, resource, metadata);
    this.#drop(metadata.uid);
    // A page cannot tell whether it was restored, but is of no use without its head.
    if (resource === RECORDS) this.runGone(run);
  }

  async #headOf({ namespace, uid }: RunRef): Promise<StoredMetadata | undefined> {
    if (!isObjectName(uid)) return undefined;
    const head = await this.#options.client.get({ resource: RECORDS, namespace, name: uid, metadataOnly: true });
    return metadataSchema.optional().parse(head)?.metadata;
  }

  #drop(uid: string): void {
    this.#strays.get(uid)?.cancel?.();
    this.#strays.delete(uid);
  }
}

function runOf({ metadata }: Stray): RunRef {
  return {
    name: metadata.labels?.[LABEL.workflow] ?? metadata.ownerReferences?.[0]?.name ?? "",
    namespace: metadata.namespace,
    uid: runUidOf({ metadata }) ?? "",
  };
}
