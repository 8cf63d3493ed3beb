// The history that Argo keeps in PostgreSQL. It is only read.
import * as z from "zod";
import { UnavailableError } from "../model/service-errors.ts";
import { messageOf } from "../util/errors.ts";
import { Conditions } from "./conditions.ts";
import { openPool } from "./database.ts";

/** A row may hold many megabytes. */
const ROWS_AT_ONCE = 50;
/** PostgreSQL's JSON cannot hold a NUL, so Argo writes this in its place. */
const NUL_MARK = "ARGO_POSTGRES_NULL_REPLACEMENT";

const rowsSchema = z.array(z.object({ uid: z.string(), workflow: z.string() }));

export interface ArgoRows {
  readonly url: string;
  /** Argo's `persistence.clusterName`. */
  readonly clusterName: string;
  readonly namespace?: string | undefined;
  readonly instanceId?: string | undefined;
}

/** Each Workflow as JSON, in batches. */
export async function* readArgoArchive(wanted: ArgoRows): AsyncGenerator<{ uid: string; json: string }[]> {
  const pool = await openPool(wanted.url);
  try {
    for (let last = ""; ;) {
      const { sql, values } = new Conditions()
        .and("clustername = ?", wanted.clusterName)
        .and("instanceid = ?", wanted.instanceId ?? "")
        .and("namespace = ?", wanted.namespace)
        .and("uid > ?", last);
      const select = `SELECT uid, workflow::text FROM argo_archived_workflows WHERE ${sql}`;
      const result = await pool
        .query(`${select} ORDER BY uid LIMIT ${ROWS_AT_ONCE}`, values)
        .catch((cause: unknown) => {
          throw new UnavailableError(`cannot read Argo's archive: ${messageOf(cause)}`, { cause });
        });
      const rows = rowsSchema.parse(result.rows);
      if (rows.length === 0) return;
      yield rows.map(({ uid, workflow }) => ({ uid, json: workflow.replaceAll(NUL_MARK, String.raw`\u0000`) }));
      last = rows.at(-1)?.uid ?? last;
    }
  } finally {
    await pool.end();
  }
}
