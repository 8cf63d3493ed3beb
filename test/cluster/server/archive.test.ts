// The archive, in a real PostgreSQL.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { Pool } from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PostgresArchive } from "../../../src/archive/postgres-archive.ts";
import { migrate, MIGRATIONS } from "../../../src/archive/migrations.ts";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { type Postgresql, startPostgresql, urlOf } from "../../../tools/testcluster/postgresql.ts";
import { runCli, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { TestNamespace } from "../../support/cluster/fixture.ts";
import { argoObject, type Client, GATE, INSTANT, type Server } from "../../support/server.ts";
import { conditionOf, shell, workflow } from "../../support/workflows.ts";
import { accountWith, argoThrough, serverFor } from "./support.ts";

const FLEETING = { ttlStrategy: { secondsAfterCompletion: 0 } };

describe.runIf(onTestCluster)("the archive", () => {
  const cluster = new TestNamespace();
  const sockets = new Set<Socket>();
  let database: Postgresql, pool: Pool, server: Server, client: Client, token: string, config;
  let isDown = false;

  /** The way to the database, which a test can cut. */
  const relay = createServer((socket) => {
    if (isDown) return socket.destroy();
    const upstream = connect(Number(database.variables.PGPORT), API_ADDRESS);
    for (const each of [socket, upstream])
      sockets.add(each.on("error", () => {}).on("close", () => [socket, upstream].forEach((end) => end.destroy())));
    return socket.pipe(upstream).pipe(socket);
  });

  const gone = (name: string) =>
    waitFor(`${name} to go`, async () => !(await cluster.find(name)), {
      timeoutMs: 150_000,
      explain: () => cluster.controller.log(),
    });
  const namesIn = async (path: string) => (await client.get(path)).items.map(({ metadata }) => metadata.name);

  beforeAll(async () => {
    database = await startPostgresql();
    pool = new Pool({ connectionString: urlOf(database) });
    await once(relay.listen(0, API_ADDRESS), "listening");
    await cluster.open({
      startController: false,
      config: { keptLogs: {}, podDeleteDelay: 0, api: { retryMaxDelay: "1s" } },
    });
    await api.create(cluster.path("secrets"), {
      metadata: { name: "database" },
      stringData: { url: `${urlOf(database, relay.address().port)}\n` },
    });
    cluster.controller.start();
    await cluster.run(workflow(INSTANT.templates, {}, { name: "earlier" }));
    const archive = { urlSecret: { name: "database", key: "url" }, labelSelector: "archive!=no" };
    config = { keptLogs: {}, podDeleteDelay: 0, api: { retryMaxDelay: "1s" }, archive };
    await cluster.controller.restart({ config });
    [server, token] = await Promise.all([serverFor(cluster, config), accountWith(cluster, ["* *"])]);
    client = server.as(token);
  });

  afterAll(async () => {
    await cluster.close();
    relay.close();
    await pool?.end();
    await database?.stop();
  });

  test("takes the runs that ended before it was set up, but none that its selector leaves out", async () => {
    await cluster.run(workflow(INSTANT.templates, {}, { name: "left-out", labels: { archive: "no" } }));
    await cluster.waitForRun(
      "earlier",
      "be archived",
      ({ metadata }) => metadata.labels["workflows.argoproj.io/workflow-archiving-status"] === "Archived",
    );
    expect(await namesIn("archived-workflows")).toEqual(["earlier"]);
    expect((await namesIn("workflows/")).toSorted()).toEqual(["earlier", "left-out"]);
  });

  test("still has a run that has expired, for `list`, `get`, `logs`, `why` and `resubmit`", async () => {
    const spec = { ...FLEETING, podGC: { strategy: "OnPodCompletion" } };
    await gone(
      await cluster.create(
        workflow([shell("main", "echo out of luck; exit 3")], spec, { name: "expired", labels: { team: "a" } }),
      ),
    );
    const run = await client.get(`workflows/${cluster.namespace}/expired`);
    expect([run.status.phase, await client.logs(run)]).toEqual(["Failed", ["out of luck"]]);

    for (const archive of [server.origin, urlOf(database)]) {
      const cli = async (...args: string[]) => {
        const { stdout, stderr, exitCode } = await cluster.cli(args, {
          env: { WAKELESS_ARCHIVE: archive, WAKELESS_SERVER_TOKEN: token },
        });
        expect(exitCode, stderr).toBe(0);
        return stdout;
      };
      const [list, get, logs, why] = await Promise.all([
        cli("list", "--status", "failed", "-l", "team", "--since", "1h", "-o", "name"),
        cli("get", "expired"),
        cli("logs", "expired"),
        cli("why", "expired"),
      ]);
      expect([list, logs]).toEqual(["expired\n", expect.stringContaining("out of luck")]);
      expect(get).toContain("This is the archive's copy");
      expect(why).toMatch(/exit(ed with)? code 3[^]*out of luck/);
    }

    const argo = await argoThrough(server.origin, token, cluster.namespace);
    expect(await argo("archive", "list", "-l", "team=a")).toMatch(/ expired +Failed/);
    expect(await argo("archive", "get", run.metadata.uid)).toContain("expired");
    expect(await argo("archive", "list-label-keys")).toContain("team");
    expect(await argo("archive", "list-label-values", "-l", "team")).toBe("a");
    await expect(argo("wait", "expired")).rejects.toThrow();
    await expect(argo("archive", "retry", run.metadata.uid)).rejects.toThrow("Use resubmit");
    const [, again] = /^Name: +(\S+)/.exec(await argo("archive", "resubmit", run.metadata.uid));
    await gone(again);
    await argo("archive", "delete", run.metadata.uid);
    expect(await namesIn("archived-workflows?listOptions.labelSelector=team=a")).toEqual([again]);
  });

  test("has the last end of a run that was retried", async () => {
    const run = await client.suspended(await client.create(cluster.namespace, argoObject("Workflow", "retried", GATE)));
    const phase = async () => (await client.get(`archived-workflows/${run.metadata.uid}`)).status.phase;
    await client.settled(await client.change(run, "stop"));
    expect(await phase()).toBe("Failed");
    await client.suspended(await client.change(run, "retry"));
    const failed = `workflows/?listOptions.labelSelector=workflows.argoproj.io/phase=Failed&listOptions.fieldSelector=metadata.name=retried`;
    await waitFor("the list to go by the live run", async () => (await namesIn(failed)).length === 0);
    await client.settled(await client.change(run, "resume"));
    expect(await phase()).toBe("Succeeded");
  });

  test("that is down delays deletion and nothing else, also across a restart", async () => {
    isDown = true;
    for (const socket of sockets) socket.destroy();
    const synchronization = { mutexes: [{ name: "one-at-a-time" }] };
    const names = [
      await cluster.create(workflow(INSTANT.templates, { ...FLEETING, synchronization })),
      await cluster.create(workflow(INSTANT.templates, { synchronization })),
    ];
    for (const name of names) {
      const run = await cluster.waitForRun(name, "be blocked", (each) =>
        conditionOf(each, "CleanedUp")?.message?.startsWith("Blocked"),
      );
      expect([run.status.phase, conditionOf(run, "CleanedUp").message]).toEqual([
        "Succeeded",
        expect.stringContaining("the archive cannot be used"),
      ]);
    }
    await api.delete(cluster.path("workflows", names[1]));
    await cluster.controller.restart({ config });
    const list = await client.send("GET", "/api/v1/workflows/");
    expect(list.body.items.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(names));
    expect(list.headers.get("Warning")).toContain("the archive cannot be used");
    expect((await client.send("GET", "/api/v1/archived-workflows")).status).toBe(503);
    expect((await cluster.cli(["why", names[0]])).stdout).toContain("the archive cannot be used");

    isDown = false;
    for (const name of names) await gone(name);
    expect(await namesIn("archived-workflows")).toEqual(expect.arrayContaining(names));
    expect(cluster.controller.log() + server.process.output()).not.toContain(database.variables.PGPASSWORD);
  });

  test("finds a label that no recent run has, and one that both old and new ones have", async ({ onTestFinished }) => {
    const archive = new PostgresArchive({ instanceId: "eras", url: async () => urlOf(database) });
    onTestFinished(() => archive.close());
    const labelsAt = { 0: { era: "old", end: "yes" }, 1: { era: "old" }, 249: { end: "yes" } };
    for (let index = 0; index < 250; index++) {
      const labels = { ...labelsAt[index], "workflows.argoproj.io/controller-instanceid": "eras" };
      const metadata = {
        name: `run-${index}`,
        namespace: "eras",
        uid: randomUUID(),
        resourceVersion: "1",
        creationTimestamp: new Date(index * 1000).toISOString(),
        labels,
      };
      await archive.store({
        apiVersion: "argoproj.io/v1alpha1",
        kind: "Workflow",
        metadata,
        spec: INSTANT,
        status: { phase: "Succeeded" },
      });
    }
    const listed = async (matchLabels, limit) =>
      (await archive.list({ selector: { matchLabels } }, limit)).map(({ metadata }) => metadata.name);
    expect([await listed({ era: "old" }, 1), await listed({ end: "yes" }, 1), await listed({ end: "yes" }, 2)]).toEqual(
      [["run-1"], ["run-249"], ["run-249", "run-0"]],
    );
  });

  test("takes in Argo's history, once, pages through it, and lets it go after the retention period", async () => {
    await pool.query(
      `CREATE TABLE argo_archived_workflows (clustername varchar(64), instanceid varchar(64), uid varchar(128), namespace varchar(256), workflow jsonb)`,
    );
    const insert = (uid: string, object: object, clusterName = "default") =>
      pool.query("INSERT INTO argo_archived_workflows VALUES ($1, '', $2, $3, $4)", [
        clusterName,
        uid,
        cluster.namespace,
        object,
      ]);
    const names = Array.from({ length: 60 }, (_, index) => `argos-${index}`);
    for (const [index, name] of names.entries()) {
      const [uid, at] = [randomUUID(), `2001-01-01T00:${String(59 - index).padStart(2, "0")}:00Z`];
      const node = {
        id: name,
        name,
        displayName: name,
        type: "Pod",
        phase: "Succeeded",
        outputs: { result: "aARGO_POSTGRES_NULL_REPLACEMENTb" },
      };
      const metadata = {
        name,
        uid,
        namespace: cluster.namespace,
        resourceVersion: "1",
        creationTimestamp: at,
        labels: { half: String(index % 2) },
      };
      await insert(uid, {
        metadata,
        spec: INSTANT,
        status: { phase: "Succeeded", startedAt: at, finishedAt: at, nodes: { [name]: node } },
      });
    }
    await insert("broken", { metadata: {} });
    await insert("elsewhere", {}, "another");
    const imported = () => runCli(["archive", "import", "--from", urlOf(database), "--archive", urlOf(database)]);
    expect(await imported()).toMatchObject({
      exitCode: 1,
      stdout: "Imported 60 runs; 0 there already, 1 unreadable.\n",
      stderr: expect.stringContaining("broken"),
    });
    expect((await imported()).stdout).toContain("Imported 0 runs; 60 there already");
    expect((await client.get(`workflows/${cluster.namespace}/argos-7`)).status.nodes["argos-7"].outputs.result).toBe(
      "a\0b",
    );

    const paged = [];
    for (let token = ""; token !== undefined;) {
      const page = await client.get(`workflows/?listOptions.limit=3&listOptions.continue=${token}`);
      paged.push(...page.items.map(({ metadata }) => metadata.name));
      token = page.metadata.continue;
    }
    expect(paged).toEqual(await namesIn("workflows/"));
    expect([new Set(paged).size, paged.slice(-60)]).toEqual([paged.length, names]);
    const filter =
      "listOptions.labelSelector=half notin (0),!team&namePrefix=argos&listOptions.fieldSelector=spec.startedAt>2001-01-01T00:55:00Z";
    expect(await namesIn(`archived-workflows?${filter}`)).toEqual(["argos-1", "argos-3"]);

    await cluster.controller.restart({ config: { ...config, archive: { ...config.archive, retention: "52w" } } });
    await waitFor(
      "the old ones to go",
      async () => (await namesIn("archived-workflows?namePrefix=argos")).length === 0,
    );
    expect(await namesIn("archived-workflows")).toContain("earlier");
  });

  test("is migrated once by processes that race, wholly or not at all, and never by an earlier release", async () => {
    const migrated = async (migrations: string[]) => {
      const connection = await pool.connect();
      await migrate(connection, migrations).finally(() => connection.release());
    };
    const later = [...MIGRATIONS, "ALTER TABLE wakeless_runs ADD later text"];
    await expect(migrated([...later, "not SQL"])).rejects.toThrow("syntax error");
    await Promise.all([migrated(later), migrated(later), migrated(later)]);
    expect(await database.query("SELECT name FROM wakeless_runs WHERE later IS NULL AND name = 'earlier'")).toEqual([
      "earlier",
    ]);
    await expect(migrated([...MIGRATIONS])).rejects.toThrow("Upgrade Wakeless");
  });
});
