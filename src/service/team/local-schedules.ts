// Follows the CronWorkflows that a server on this machine keeps, by the same decisions as a controller.
import { cronUidOf } from "../../engine/schedule/scheduled-run.ts";
import { type Decision, Scheduler } from "../../engine/schedule/scheduler.ts";
import { type CatalogObject, catalogObjectSchema } from "../../model/catalog.ts";
import { documentOf } from "../../model/input/documents.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { mapAt } from "../../model/manifest/data.ts";
import { isFailure, storedRunSchema } from "../../model/run/stored-run.ts";
import { hasReason } from "../../model/service-errors.ts";
import { type CronRun, type StoredCron, storedCronSchema } from "../../model/stored-cron.ts";
import { messageOf } from "../../util/errors.ts";
import { canonicalJson } from "../../util/json.ts";
import { pinnedName } from "../../util/reference.ts";
import { editInCatalog } from "./catalog.ts";
import { objectOf } from "./runs.ts";
import type { Session } from "./session.ts";

export class LocalSchedules {
  readonly #session: Session;
  readonly #watchedSince = Date.now();
  /** By UID. `facts` are those that it last decided on. */
  #known = new Map<string, { scheduler: Scheduler; facts?: string; wakeAt?: number | undefined }>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Resolves to what went wrong. One schedule's trouble keeps no other back. */
  async sync(): Promise<string[]> {
    const crons = await this.#session.catalog.list("CronWorkflow", undefined);
    if (crons.length > 0) await this.#session.site.index.ready();
    const options = { localZone: new Intl.DateTimeFormat().resolvedOptions().timeZone, random: Math.random };
    const before = this.#known;
    this.#known = new Map();
    const troubles: string[] = [];
    for (const cron of crons.map((each) => storedCronSchema.parse(each))) {
      const { uid, name, resourceVersion } = cron.metadata;
      const known = before.get(uid) ?? { scheduler: new Scheduler({ ...options, watchedSince: this.#watchedSince }) };
      this.#known.set(uid, known);
      const runs = this.#runsOf(cron);
      const facts = JSON.stringify([resourceVersion, runs.map((run) => [run.uid, run.outcome])]);
      if (facts === known.facts && Date.now() < (known.wakeAt ?? Infinity)) continue;
      try {
        const decision = known.scheduler.decide(cron, runs, Date.now());
        await this.#carryOut(cron, decision, known.scheduler);
        Object.assign(known, { facts, wakeAt: decision.wakeAt });
      } catch (error) {
        if (!hasReason(error, "Conflict")) troubles.push(`CronWorkflow "${name}": ${messageOf(error)}`);
      }
    }
    return troubles;
  }

  #runsOf({ metadata: { name, namespace, uid } }: StoredCron): CronRun[] {
    const { index } = this.#session.site;
    return index.select({ namespace, selector: { matchLabels: { [LABEL.cronWorkflow]: name } } }).flatMap((indexed) => {
      const { metadata, status: { phase } = {} } = index.unpack(indexed, { withNodes: false });
      if (cronUidOf(metadata) !== uid) return [];
      return {
        name: metadata.name,
        uid: metadata.uid,
        resourceVersion: metadata.resourceVersion,
        outcome: phase === "Succeeded" ? "succeeded" : isFailure(phase) ? "failed" : undefined,
        finishedAt: indexed.finishedAt ?? 0,
        isGated: false,
        presence: metadata.deletionTimestamp ? "deleting" : "present",
      };
    });
  }

  async #carryOut(cron: StoredCron, decision: Decision, scheduler: Scheduler): Promise<void> {
    const { status, usedSchedule, submission, surplus } = decision;
    const { namespace, name } = cron.metadata;
    const runs = this.#session.runsIn(namespace);
    if (canonicalJson(status) !== canonicalJson(cron.status)) {
      const annotations = {
        ...cron.metadata.annotations,
        ...(usedSchedule && { [ANNOTATION.lastUsedSchedule]: usedSchedule }),
      };
      const changed = catalogObjectSchema.parse({ ...cron, metadata: { ...cron.metadata, annotations }, status });
      await this.#session.catalog.update({ kind: "CronWorkflow", namespace, name }, changed);
    }
    decision.commit?.();
    if (submission) {
      for (const run of submission.replaced)
        await runs.changeOne(pinnedName({ ...run, namespace }), { change: "terminate" });
      await this.#submit(cron, submission).catch((error: unknown) => {
        scheduler.refused({ name: submission.name, message: messageOf(error), isFinal: hasReason(error, "Invalid") });
        throw error;
      });
    }
    for (const run of surplus) await runs.changeOne(pinnedName({ ...run, namespace }), { change: "delete" });
  }

  /** A local run has no gate. Its UID is stored at once instead, so that one which soon expires is not started again. */
  async #submit(
    { metadata: { namespace, name } }: StoredCron,
    submission: NonNullable<Decision["submission"]>,
  ): Promise<void> {
    const metadata = mapAt(submission.manifest, "metadata");
    const { [ANNOTATION.unrecorded]: _gate, ...annotations } = mapAt(metadata, "annotations");
    const document = documentOf({ ...submission.manifest, metadata: { ...metadata, annotations } }, submission.name);
    const started = await this.#session.runsIn(namespace).submit({ documents: [document], where: name, overrides: {} });
    const { uid } = storedRunSchema.parse(objectOf(started)).metadata;
    await editInCatalog(this.#session.catalog, { kind: "CronWorkflow", namespace, name }, (stored): CatalogObject => {
      const { status } = storedCronSchema.parse(stored);
      const active = status.active.map((each) => (each.name === submission.name ? { ...each, uid } : each));
      return { ...stored, status: { ...status, active } };
    });
  }
}
