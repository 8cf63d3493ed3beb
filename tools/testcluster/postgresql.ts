// A real PostgreSQL server that both pods and programs inside the test cluster can reach.
import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { API_ADDRESS, CONTROL_SCRIPT } from "./cluster.ts";
import { freePorts } from "./object-store.ts";
import { outputOf, startProcess } from "./process.ts";
import { waitFor } from "./wait.ts";

/** PostgreSQL refuses to run as root. In a user namespace it has another's ID, and can still read root's files. */
const AS_NOBODY = ["--map-user=65534", "--map-group=65534"];

export interface Postgresql {
  /** The folder that holds `psql`. */
  readonly programs: string;
  /** What a client needs to connect. */
  readonly variables: Readonly<Record<"PGHOST" | "PGPORT" | "PGUSER" | "PGPASSWORD" | "PGDATABASE", string>>;
  /** One line for each row. */
  query(sql: string): Promise<string[]>;
  stop(): Promise<void>;
}

export function urlOf({ variables }: Postgresql, port = variables.PGPORT): string {
  const { PGUSER, PGPASSWORD, PGHOST, PGDATABASE } = variables;
  return `postgres://${PGUSER}:${PGPASSWORD}@${PGHOST}:${port}/${PGDATABASE}`;
}

/** Only inside the test cluster. The server ends with this process at the latest. */
export async function startPostgresql(): Promise<Postgresql> {
  const programs = (await outputOf(CONTROL_SCRIPT, ["postgresql"])).trim();
  const folder = await mkdtemp(join(tmpdir(), "wakeless-postgresql-"));
  const [data, passwordFile] = [join(folder, "data"), join(folder, "password")];
  const [port] = await freePorts(1);
  const variables = {
    PGHOST: API_ADDRESS,
    PGPORT: String(port),
    PGUSER: "tests",
    PGPASSWORD: randomBytes(16).toString("hex"),
    PGDATABASE: "postgres",
  };
  await writeFile(passwordFile, variables.PGPASSWORD);
  const setup = [data, "--no-sync", "--no-locale", `--username=${variables.PGUSER}`, `--pwfile=${passwordFile}`];
  await outputOf("unshare", [...AS_NOBODY, join(programs, "initdb"), ...setup]);
  await writeFile(join(data, "pg_hba.conf"), "host all all all scram-sha-256\n");

  const flags = ["-D", data, "-h", API_ADDRESS, "-p", variables.PGPORT, "-k", "", "-F"];
  const server = startProcess("unshare", [
    ...AS_NOBODY,
    "setpriv",
    "--pdeathsig=QUIT",
    join(programs, "postgres"),
    ...flags,
  ]);
  const postgresql: Postgresql = {
    programs,
    variables,
    async query(sql) {
      const args = ["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql];
      const rows = await outputOf(join(programs, "psql"), args, { env: { ...process.env, ...variables } });
      return rows.split("\n").filter(Boolean);
    },
    async stop() {
      server.signal("SIGQUIT");
      await server.exit;
      await rm(folder, { recursive: true, force: true });
    },
  };
  const answers = (): Promise<boolean> => postgresql.query("SELECT 1").then(Boolean, () => false);
  await waitFor("PostgreSQL to answer", answers, { explain: server.output }).catch(async (error: unknown) => {
    await postgresql.stop();
    throw error;
  });
  return postgresql;
}
