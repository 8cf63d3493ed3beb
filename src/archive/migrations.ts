// The archive's tables. A migration that has been released is never changed: a change is one more at the end.
import type { PoolClient } from "pg";
import * as z from "zod";

export const MIGRATIONS: readonly string[] = [
  // A list scans the narrow rows of the first table. `labels` has each as KEY and as KEY=VALUE.
  `CREATE TABLE wakeless_runs (
     uid text COLLATE "C" PRIMARY KEY,
     instance_id text NOT NULL,
     namespace text NOT NULL,
     name text COLLATE "C" NOT NULL,
     labels text[] NOT NULL,
     created_at timestamptz NOT NULL,
     started_at timestamptz,
     finished_at timestamptz NOT NULL
   );
   CREATE TABLE wakeless_run_contents (
     uid text COLLATE "C" PRIMARY KEY REFERENCES wakeless_runs ON DELETE CASCADE,
     outline text NOT NULL,
     run bytea NOT NULL
   );
   CREATE INDEX wakeless_runs_by_age ON wakeless_runs (instance_id, created_at, uid);
   CREATE INDEX wakeless_runs_by_namespace ON wakeless_runs (instance_id, namespace, created_at, uid);
   CREATE INDEX wakeless_runs_by_name ON wakeless_runs (name);
   CREATE INDEX wakeless_runs_by_end ON wakeless_runs (finished_at);
   CREATE INDEX wakeless_runs_by_label ON wakeless_runs USING gin (labels);
   ALTER TABLE wakeless_runs ALTER labels SET STATISTICS 1000`,
];

/** Any number that no other program is likely to lock. */
const LOCK = 0x77_61_6b_65;

const versionSchema = z.tuple([z.object({ version: z.int() })]);

async function versionOf(client: PoolClient): Promise<number> {
  const tables = await client.query("SELECT WHERE to_regclass('wakeless_migrations') IS NOT NULL");
  if (tables.rowCount === 0) return 0;
  const { rows } = await client.query("SELECT coalesce(max(version), 0) AS version FROM wakeless_migrations");
  const [{ version }] = versionSchema.parse(rows);
  return version;
}

/** All or nothing, and one process at a time. It writes nothing to a database that is up to date. */
export async function migrate(client: PoolClient, migrations = MIGRATIONS): Promise<void> {
  const known = await versionOf(client);
  if (known > migrations.length) {
    throw new Error(`its tables are of version ${known}, which a later release has made. Upgrade Wakeless`);
  }
  if (known === migrations.length) return;
  try {
    await client.query(`BEGIN; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(${LOCK})`);
    await client.query("CREATE TABLE IF NOT EXISTS wakeless_migrations (version integer PRIMARY KEY)");
    for (let version = (await versionOf(client)) + 1; version <= migrations.length; version++) {
      await client.query(`${migrations[version - 1]}; INSERT INTO wakeless_migrations VALUES (${version})`);
    }
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK").catch(() => undefined);
    throw error;
  }
}
