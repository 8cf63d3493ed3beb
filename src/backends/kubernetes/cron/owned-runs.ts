// What is known of the runs that CronWorkflows own: a few bytes for each, never older than the last that was heard.
import * as z from "zod";
import { cronUidOf, isGated } from "../../../engine/schedule/scheduled-run.ts";
import { isNewerVersion, readAnnotation, storedMetadataSchema } from "../../../model/children/child.ts";
import { ANNOTATION, FINALIZERS, hasFinalizer } from "../../../model/keys.ts";
import { isFailure } from "../../../model/run/stored-run.ts";
import type { CronRun } from "../../../model/stored-cron.ts";
import { timeOf } from "../../../model/time.ts";

const runSchema = z.object({
  metadata: storedMetadataSchema.omit({ labels: true }),
  status: z.object({ phase: z.string().optional(), finishedAt: z.string().nullish() }).catch({}),
});
const stampSchema = z.object({ generation: z.int() });

/** With the namespace, since an owner reference cannot reach into another. */
export function cronKeyOf({ namespace, uid }: { namespace: string; uid: string }): string {
  return `${namespace}/${uid}`;
}

export class OwnedRuns {
  readonly #onChange: (cronKey: string) => void;
  /** By the key of the CronWorkflow, and then by UID. */
  readonly #runs = new Map<string, Map<string, CronRun>>();
  readonly #owners = new Map<string, string>();

  /** `onChange` is called when a run is created, ends, is retried or is deleted. */
  constructor(onChange: (cronKey: string) => void) {
    this.#onChange = onChange;
  }

  of(cronKey: string): CronRun[] {
    return [...(this.#runs.get(cronKey)?.values() ?? [])];
  }

  /** Takes any Workflow, and returns what is now known of it if a CronWorkflow owns it. */
  put(object: unknown, { isGone = false } = {}): CronRun | undefined {
    const { metadata, status } = runSchema.parse(object);
    const { name, namespace, uid, resourceVersion } = metadata;
    const cronUid = cronUidOf(metadata);
    const key = cronUid && cronKeyOf({ namespace, uid: cronUid });
    if (this.#owners.get(uid) !== key) this.#drop(uid);
    if (key === undefined) return undefined;
    const known = this.#runs.get(key)?.get(uid);
    if (known && !isGone && !isNewerVersion(resourceVersion, known.resourceVersion)) return known;
    const stamp = known && readAnnotation({ metadata }, ANNOTATION.projection, stampSchema);
    const isEdited = stamp?.generation !== metadata.generation;
    // Only a retry takes an end back, and the controller then writes the status itself. Nor does an edit end a run
    // whose status the controller has yet to write again.
    const isHeld = stamp && !isGone && !metadata.deletionTimestamp && hasFinalizer(metadata, FINALIZERS.cleanup);
    const kept = isEdited && (known?.outcome || isHeld) ? known : undefined;
    const shown = status.phase === "Succeeded" ? "succeeded" : isFailure(status.phase) ? "failed" : undefined;
    const presence =
      isGone || known?.presence === "gone" ? "gone" : metadata.deletionTimestamp ? "deleting" : "present";
    const { outcome, finishedAt } = kept ?? { outcome: shown, finishedAt: timeOf(status.finishedAt) ?? 0 };
    const run: CronRun = { name, uid, resourceVersion, outcome, presence, finishedAt, isGated: isGated(metadata) };
    this.#set(key, run);
    return run;
  }

  mark(cronKey: string, uid: string, presence: CronRun["presence"]): void {
    const known = this.#runs.get(cronKey)?.get(uid);
    if (known && known.presence !== "gone") this.#set(cronKey, { ...known, presence });
  }

  /** A run that a list lacks has gone, or is newer than the list. If it matters, it is asked for by name. */
  listed(uids: ReadonlySet<string>): void {
    for (const [uid, key] of this.#owners) {
      if (uids.has(uid)) continue;
      if (this.#runs.get(key)?.get(uid)?.outcome) this.mark(key, uid, "gone");
      else this.#drop(uid);
    }
  }

  /** For runs that had gone by the time that they were counted. */
  forget(runs: readonly CronRun[]): void {
    for (const { uid, presence } of runs) if (presence === "gone") this.#remove(uid);
  }

  #set(key: string, run: CronRun): void {
    const runs = this.#runs.get(key) ?? new Map<string, CronRun>();
    const known = runs.get(run.uid);
    this.#runs.set(key, runs.set(run.uid, run));
    this.#owners.set(run.uid, key);
    if (known?.presence !== run.presence || known.outcome !== run.outcome) this.#onChange(key);
  }

  #drop(uid: string): void {
    const key = this.#remove(uid);
    if (key !== undefined) this.#onChange(key);
  }

  #remove(uid: string): string | undefined {
    const key = this.#owners.get(uid);
    if (key === undefined) return undefined;
    this.#owners.delete(uid);
    this.#runs.get(key)?.delete(uid);
    if (this.#runs.get(key)?.size === 0) this.#runs.delete(key);
    return key;
  }
}
