// Lists and watches of runs. They read what all callers share, so each asks first whether this caller may.
import { toArgoRun } from "../../model/record/argo-status.ts";
import { isArchivedCopy } from "../../model/run/archived.ts";
import { headingOf, newestFirst, type Position, type RunQuery } from "../../model/run/query.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { type RunSummary, summarize } from "../../model/run/summary.ts";
import { messageOf } from "../../util/errors.ts";
import { splitReference } from "../../util/reference.ts";
import type { IndexedRun, RunChange } from "./run-index.ts";
import { findRun, resolveLatest } from "./runs.ts";
import type { Session } from "./session.ts";

export interface Listed extends Position {
  /** In Argo's shape. One from the archive has no nodes and no templates. */
  read(options: { withNodes: boolean }): StoredRun;
}

export interface Listing {
  readonly runs: readonly Listed[];
  /** From which a watch goes on. */
  readonly version: number;
  /** Why it lacks the archive's runs. */
  readonly gap?: string;
}

function listedOf(run: StoredRun): Listed {
  const { createdAt, uid } = headingOf(run);
  return { createdAt, uid, read: () => toArgoRun(run) };
}

async function scoped(session: Session, verb: "list" | "watch", query: RunQuery): Promise<RunQuery> {
  const namespace = session.scopeOf(query.namespace);
  const name = query.name?.filter === "Exact" ? query.name.text : undefined;
  await session.authorize({ verb, resource: "workflows", namespace, name });
  return { ...query, namespace };
}

/** The newest `limit` of those in the archive. */
export async function listArchived(session: Session, wanted: RunQuery, limit: number): Promise<Listing> {
  const query = await scoped(session, "list", wanted);
  const runs = (await session.site.host.archive?.list(query, limit)) ?? [];
  return { runs: runs.map(listedOf), version: 0 };
}

/** The newest `limit` of those that are live or in the archive, each once. */
export async function listRuns(session: Session, wanted: RunQuery, limit: number): Promise<Listing> {
  const { index, host } = session.site;
  const query = await scoped(session, "list", wanted);
  await index.ready();
  const { version } = index;
  const selected = index.select(query, limit);
  const runs = selected.map((run): Listed => ({ ...run, read: (options) => index.unpack(run, options) }));
  // No run that is older than a full page of live ones can be on it.
  const createdAfter = selected[limit - 1]?.createdAt ?? query.createdAfter;
  const isLive = (uid: string): boolean => index.has(uid) || selected.some((run) => run.uid === uid);
  let gap: string | undefined;
  try {
    for (let [after, found] = [query.after, 0]; host.archive && found < limit;) {
      const batch = (await host.archive.list({ ...query, createdAfter, after }, limit + 1)).map(listedOf);
      const departed = batch.filter(({ uid }) => !isLive(uid));
      runs.push(...departed);
      found += departed.length;
      after = batch[limit];
      if (after === undefined) break;
    }
  } catch (error) {
    gap = messageOf(error);
  }
  return { runs: runs.sort(newestFirst).slice(0, limit), version, gap };
}

const summaries = new WeakMap<IndexedRun, RunSummary>();

/** All the live runs, newest first, and again after each change. */
export async function* watchSummaries(session: Session, signal: AbortSignal): AsyncGenerator<RunSummary[]> {
  const { index } = session.site;
  const summaryOf = (run: IndexedRun): RunSummary => {
    const summary = summaries.get(run) ?? summarize(index.unpack(run, { withNodes: run.finishedAt === undefined }));
    summaries.set(run, summary);
    return summary;
  };
  const query = await scoped(session, "watch", {});
  await index.ready();
  for await (const _ of index.watch(query, index.version, signal)) {
    await scoped(session, "watch", query);
    yield index.select(query).map(summaryOf);
  }
}

export interface Watch {
  /** The run that was asked for by name, if only the archive has it. Whoever waits for its end would wait for ever. */
  readonly ended: StoredRun | undefined;
  /** They end with an error once the caller may no longer watch. */
  readonly changes: (signal: AbortSignal) => AsyncGenerator<RunChange>;
}

/** It rejects at once if the caller may not watch, or if `since` is too old. */
export async function watchRuns(session: Session, wanted: RunQuery, since: number | undefined): Promise<Watch> {
  const { index, host } = session.site;
  const { namespace, name } = wanted;
  const isNamed = namespace !== undefined && name?.filter === "Exact";
  const exact = isNamed ? splitReference(await resolveLatest(session, { namespace, name: name.text })).name : "";
  const query = await scoped(session, "watch", isNamed ? { ...wanted, name: { ...name, text: exact } } : wanted);
  await index.ready();
  index.checkVersion(since);
  const mayBeArchived = isNamed && host.archive && since === undefined && index.select(query, 1).length === 0;
  const found = mayBeArchived ? await findRun(session, { namespace, name: exact }).catch(() => undefined) : undefined;
  return {
    ended: found && isArchivedCopy(found.run) ? found.run : undefined,
    async *changes(signal) {
      for await (const changes of index.watch(query, since ?? 0, signal)) {
        await scoped(session, "watch", query);
        yield* changes;
      }
    },
  };
}
