// Connections to a PostgreSQL server, with a deadline on everything.
import type { Pool } from "pg";
import { UsageError } from "../model/service-errors.ts";

const MAX_CONNECTIONS = 8;
const CONNECT_TIMEOUT_MS = 5000;
const STATEMENT_TIMEOUT_MS = 30_000;

export function isDatabaseUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//.test(text);
}

export async function openPool(url: string): Promise<Pool> {
  // Not quoted, since it may hold a password.
  if (!isDatabaseUrl(url)) throw new UsageError("a database's address must start with postgres://");
  const { Pool } = await import("pg");
  const pool = new Pool({
    connectionString: url,
    application_name: "wakeless",
    max: MAX_CONNECTIONS,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    statement_timeout: STATEMENT_TIMEOUT_MS,
    // A server that has gone silent enforces no limit of its own.
    query_timeout: 2 * STATEMENT_TIMEOUT_MS,
    keepAlive: true,
    allowExitOnIdle: true,
  });
  // The pool drops an idle connection that breaks, and a query hears of it from its own.
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}
