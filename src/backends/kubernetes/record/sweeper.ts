// Removes the records that Kubernetes' garbage collector would leave: those that a deletion with `Orphan` has cut loose,
// and those that our finalizer still holds although their run has gone or needs them no more, such as a page that no
// head came to name.
import { RECORDS, type Resource, WORKFLOWS } from "../../../kube/resources.ts";
import type { StoredMetadata } from "../../../model/children/child.ts";
import { FINALIZERS, hasFinalizer, LABEL } from "../../../model/keys.ts";
import { runUidOf } from "../../../model/run/ownership.ts";
import { timeOf } from "../../../model/time.ts";
import { type BackoffPolicy, backoffMs } from "../../../util/backoff.ts";
import { messageOf } from "../../../util/errors.ts";
import type { RunRef, RunScope } from "../adapters/selectors.ts";
import { discard, metadataSchema, needsRecord, release } from "./cluster-record.ts";

/** A backup's record may be restored before its run, and has no owner until then. */
const RESTORE_MS = 10 * 60_000;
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
  readonly #goneRunUids = new Set<string>();

  constructor(options: SweeperOptions) {
    this.#options = options;
  }

  /** For a head or a page. */
  changed(resource: Resource, object: unknown): void {
    const { metadata } = metadataSchema.parse(object);
    this.#drop(metadata.uid);
    // A head that is not being deleted is released by the commit that ends its run's cleanup.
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

  runGone(run: RunRef): void {
    const { uid } = run;
    this.#goneRunUids.add(uid);
    for (const oldest of this.#goneRunUids)
      if (this.#goneRunUids.size <= MAX_REMEMBERED_RUNS || !this.#goneRunUids.delete(oldest)) break;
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
    const { deletionTimestamp, creationTimestamp } = stray.metadata;
    const mayBeRestored = !deletionTimestamp && isLoose(stray.metadata) && !this.#goneRunUids.has(runOf(stray).uid);
    const waitMs = mayBeRestored ? (timeOf(creationTimestamp) ?? 0) + RESTORE_MS - clock.now() : 0;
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
    const { client, isBusy } = this.#options;
    const { resource, metadata } = stray;
    const run = runOf(stray);
    if (isBusy(run)) return;
    // The watch may not have shown the run yet.
    const object = run.name ? await client.get({ resource: WORKFLOWS, ...run, metadataOnly: true }) : undefined;
    const workflow = metadataSchema.optional().parse(object);
    if (this.#strays.get(metadata.uid) !== stray || isBusy(run)) return;
    if (workflow?.metadata.uid === run.uid)
      return needsRecord(workflow) ? undefined : release(client, resource, metadata);
    if (!metadata.deletionTimestamp && !isLoose(metadata)) return;
    await discard(client, resource, metadata);
    this.#drop(metadata.uid);
  }

  #drop(uid: string): void {
    this.#strays.get(uid)?.cancel?.();
    this.#strays.delete(uid);
  }
}

function isLoose({ ownerReferences }: StoredMetadata): boolean {
  return !ownerReferences?.length;
}

function runOf({ metadata }: Stray): RunRef {
  return {
    name: metadata.labels?.[LABEL.workflow] ?? metadata.ownerReferences?.[0]?.name ?? "",
    namespace: metadata.namespace,
    uid: runUidOf({ metadata }) ?? "",
  };
}
