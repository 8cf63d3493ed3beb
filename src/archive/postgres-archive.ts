// The runs that have ended, in PostgreSQL. It connects when it is first used, so a database that is down stops no start.
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Pool } from "pg";
import * as z from "zod";
import { LABEL } from "../model/keys.ts";
import { memberAt } from "../model/manifest/data.ts";
import { archivedCopyOf, type ArchivedName, type ArchiveReader } from "../model/run/archived.ts";
import { headingOf, type RunQuery } from "../model/run/query.ts";
import { type StoredRun, storedRunSchema } from "../model/run/stored-run.ts";
import { UnavailableError } from "../model/service-errors.ts";
import { messageOf } from "../util/errors.ts";
import { onceFulfilled } from "../util/memoize.ts";
import { addQuery, Conditions, labelTerms, needsLabel } from "./conditions.ts";
import { openPool } from "./database.ts";
import { migrate } from "./migrations.ts";

const EXPIRED_AT_ONCE = 1000;
const MAX_LABELS_LISTED = 10_000;
const RUNS_WALKED_FOR_EACH = 100;
const NEWEST_FIRST = "ORDER BY created_at DESC, uid DESC";

/** A write that lands late must not replace the row of a later end. */
const STORE = `
  WITH stored AS (
    INSERT INTO wakeless_runs AS old VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (uid) DO UPDATE
      SET labels = excluded.labels, started_at = excluded.started_at, finished_at = excluded.finished_at
      WHERE $11 AND old.finished_at <= excluded.finished_at AND old.namespace = excluded.namespace
    RETURNING uid
  )
  INSERT INTO wakeless_run_contents SELECT uid, $9, $10 FROM stored
  ON CONFLICT (uid) DO UPDATE SET outline = excluded.outline, run = excluded.run
  RETURNING uid`;

const uidSchema = z.object({ uid: z.string() });

export interface ArchiveOptions {
  /** It is asked again after a failure, since a password may have been changed. */
  url(): Promise<string>;
  readonly instanceId: string | undefined;
}

/** What a list shows of a run. */
function outlineOf({ spec, status = {}, ...object }: StoredRun): StoredRun {
  const { phase, message, startedAt, finishedAt, progress, estimatedDuration, resourcesDuration, endReason } = status;
  const fields = ["arguments", "entrypoint", "priority", "workflowTemplateRef"];
  return {
    ...object,
    spec: Object.fromEntries(fields.map((field) => [field, memberAt(spec, field)])),
    status: { phase, message, startedAt, finishedAt, progress, estimatedDuration, resourcesDuration, endReason },
  };
}

export class PostgresArchive implements ArchiveReader {
  readonly #options: ArchiveOptions;
  #url: string | undefined;
  #pool: Pool | undefined;
  #connected = onceFulfilled(() => this.#connect());

  constructor(options: ArchiveOptions) {
    this.#options = options;
  }

  /** It has read the run before it returns its promise. Resolves to whether it was written. */
  async store(run: StoredRun, { replaces = true } = {}): Promise<boolean> {
    const copy = archivedCopyOf(run);
    const { uid, namespace, name, labels, createdAt, startedAt, finishedAt = createdAt } = headingOf(copy);
    const times = [createdAt, startedAt, finishedAt].map((time) => (time === undefined ? null : new Date(time)));
    const heading = [uid, labels[LABEL.instanceId] ?? "", namespace, name, labelTerms(labels), ...times];
    const contents = [JSON.stringify(outlineOf(copy)), await promisify(gzip)(JSON.stringify(copy))];
    return (await this.#query(STORE, [...heading, ...contents, replaces], uidSchema)).length > 0;
  }

  async find({ namespace, name, uid }: ArchivedName): Promise<StoredRun | undefined> {
    const { sql, values } = this.#ours().and("namespace = ?", namespace).and("name = ?", name).and("uid = ?", uid);
    // OFFSET keeps the planner from walking all runs by age in search of one name.
    const [row] = await this.#query(
      `SELECT run FROM wakeless_run_contents WHERE uid =
         (SELECT uid FROM (SELECT * FROM wakeless_runs WHERE ${sql} OFFSET 0) AS named ${NEWEST_FIRST} LIMIT 1)`,
      values,
      z.object({ run: z.instanceof(Buffer) }),
    );
    return row && storedRunSchema.parse(JSON.parse((await promisify(gunzip)(row.run)).toString()));
  }

  /**
   * The planner takes a label to be spread evenly over time, and would walk every run by age for one that is no longer
   * used. So that walk covers only the latest runs, and the labels' index finds the rest.
   */
  async list(query: RunQuery, limit: number): Promise<StoredRun[]> {
    const horizon = needsLabel(query) ? await this.#horizonOf(query, limit * RUNS_WALKED_FOR_EACH) : undefined;
    const latest = await this.#page({ ...query, createdAfter: horizon ?? query.createdAfter }, limit, "");
    return horizon === undefined || latest.length === limit ? latest : this.#page(query, limit, "OFFSET 0");
  }

  /** The keys of all labels, or with `key` the values of that one. */
  async labels(namespace: string | undefined, key?: string): Promise<string[]> {
    const prefix = key === undefined ? undefined : `${key}=`;
    const { sql, values } = this.#ours()
      .and("namespace = ?", namespace)
      .and("labels && ?", key === undefined ? undefined : [key])
      .and(prefix === undefined ? "strpos(term, ?) = 0" : "starts_with(term, ?)", prefix ?? "=");
    const rows = await this.#query(
      `SELECT DISTINCT term FROM wakeless_runs, unnest(labels) AS term WHERE ${sql} ORDER BY term LIMIT ${MAX_LABELS_LISTED}`,
      values,
      z.object({ term: z.string() }),
    );
    return rows.map(({ term }) => term.slice(prefix?.length));
  }

  async remove(uid: string): Promise<void> {
    const { sql, values } = this.#ours().and("uid = ?", uid);
    await this.#query(`DELETE FROM wakeless_runs WHERE ${sql}`, values, z.never());
  }

  /** Removes some of the runs that ended before then, and resolves to how many. */
  async expire(namespace: string | undefined, beforeMs: number): Promise<number> {
    const { sql, values } = this.#ours().and("namespace = ?", namespace).and("finished_at < ?", new Date(beforeMs));
    const expired = `SELECT uid FROM wakeless_runs WHERE ${sql} ORDER BY finished_at LIMIT ${EXPIRED_AT_ONCE}`;
    return (await this.#query(`DELETE FROM wakeless_runs WHERE uid IN (${expired}) RETURNING uid`, values, uidSchema))
      .length;
  }

  /** After a large change, so that lists are planned well at once. */
  async analyze(): Promise<void> {
    await this.#query("ANALYZE wakeless_runs", [], z.never());
  }

  async close(): Promise<void> {
    const pool = this.#pool;
    this.#pool = this.#url = undefined;
    await pool?.end();
  }

  /** When the run was created that has so many newer than itself. */
  async #horizonOf({ namespace, after, createdAfter }: RunQuery, count: number): Promise<number | undefined> {
    const { sql, values } = addQuery(this.#ours(), { namespace, after, createdAfter });
    const [row] = await this.#query(
      `SELECT created_at AS at FROM wakeless_runs WHERE ${sql} ${NEWEST_FIRST} OFFSET ${count} LIMIT 1`,
      values,
      z.object({ at: z.date() }),
    );
    return row?.at.getTime();
  }

  /** With the fence, it finds all that match before it sorts them. */
  async #page(query: RunQuery, limit: number, fence: "" | "OFFSET 0"): Promise<StoredRun[]> {
    const { sql, values } = addQuery(this.#ours(), query);
    const found = `SELECT uid, created_at FROM wakeless_runs WHERE ${sql} ${fence}`;
    const rows = await this.#query(
      `SELECT outline FROM (SELECT * FROM (${found}) AS found ${NEWEST_FIRST} LIMIT ${limit}) AS page
       JOIN wakeless_run_contents USING (uid) ${NEWEST_FIRST}`,
      values,
      z.object({ outline: z.string() }),
    );
    return rows.map(({ outline }) => storedRunSchema.parse(JSON.parse(outline)));
  }

  #ours(): Conditions {
    return new Conditions().and("instance_id = ?", this.#options.instanceId ?? "");
  }

  async #connect(): Promise<Pool> {
    const url = await this.#options.url();
    if (url !== this.#url) void this.close();
    const pool = (this.#pool ??= await openPool(url));
    this.#url = url;
    const client = await pool.connect();
    await migrate(client).finally(() => client.release());
    return pool;
  }

  async #query<Row>(sql: string, values: unknown[], schema: z.ZodType<Row>): Promise<Row[]> {
    const connected = this.#connected;
    try {
      const { rows } = await (await connected()).query(sql, values);
      return z.array(schema).parse(rows);
    } catch (cause) {
      if (this.#connected === connected) this.#connected = onceFulfilled(() => this.#connect());
      throw new UnavailableError(`the archive cannot be used: ${messageOf(cause)}`, { cause });
    }
  }
}
