// Times pages of live and archived runs through `wakeless server`, and measures what watches and memory cost.
// The arguments are the numbers of live and of archived runs.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { z } from "zod";
import { DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { createNamespace } from "../testcluster/namespaces.ts";
import { startPostgresql, urlOf } from "../testcluster/postgresql.ts";
import { outputOf, startProcess } from "../testcluster/process.ts";
import { median } from "./figure.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const TARGET = { pageMs: 100, watches: 1, megabytes: 300 };
const PAGE = 100;
const ROUNDS = 21;
const WATCHES = 200;
const WRITERS = 16;
const STEPS = 8;
const TEAMS = 20;
const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const TYPE = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow" };

const size = z.coerce.number().int().min(10_000);
const [liveCount, archivedCount] = [size.parse(process.argv[2] ?? 10_000), size.parse(process.argv[3] ?? 1_000_000)];
const kubeconfig = z.string().parse(process.env.WAKELESS_TEST_KUBECONFIG);
const api = new DirectApi(kubeconfig);

const pageSchema = z.object({ metadata: z.object({ continue: z.string() }), items: z.array(z.unknown()).length(PAGE) });

function report(subject: string, value: number, unit: string, isMet: boolean, detail = ""): void {
  console.log(`${subject.padEnd(56)}${`${value.toFixed(0)} ${unit}`.padEnd(9)}${detail}${isMet ? "" : "  MISSED"}`);
  if (!isMet) process.exitCode = 1;
}

function endedRun(index: number): object {
  const name = `pipeline-${index}`;
  const times = { startedAt: "2026-01-01T00:00:00Z", finishedAt: "2026-01-01T00:05:00Z" };
  const steps = Array.from({ length: STEPS }, (_, step) => `step-${step}`);
  const outputs = { exitCode: "0", parameters: [{ name: "rows", value: String(index) }] };
  const nodes = steps.map((step) => ({
    id: `${name}-${step}`,
    name: `${name}.${step}`,
    displayName: step,
    templateName: step,
    type: "Pod",
    phase: "Succeeded",
    outputs,
    ...times,
  }));
  const templates = steps.map((step) => ({ name: step, container: { image: "example.com/etl:1", args: [step] } }));
  return {
    ...TYPE,
    metadata: { name, labels: { team: `t${index % TEAMS}`, "workflows.argoproj.io/completed": "true" } },
    spec: { entrypoint: "step-0", templates },
    status: { phase: "Succeeded", ...times, nodes: Object.fromEntries(nodes.map((node) => [node.id, node])) },
  };
}

async function plantLive(namespace: string): Promise<void> {
  let planted = 0;
  const writers = Array.from({ length: WRITERS }, async () => {
    while (planted < liveCount) await api.text("POST", pathOf(namespace, "workflows"), endedRun(planted++));
  });
  await Promise.all(writers);
}

/** One run each 30 s. A team has a twentieth of them, a job a 5,000th, and only the oldest fiftieth is of the old era. */
async function plantArchived(url: string, namespace: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(
    `WITH runs AS (
       SELECT n, md5(n::text) AS uid, timestamptz '2025-01-01' + n * interval '30 s' AS at, jsonb_build_object(
         'team', 't' || n % ${TEAMS}, 'job', 'j' || n % ($2::int / 200),
         'era', CASE WHEN n <= $2::int / 50 THEN 'old' ELSE 'new' END, 'workflows.argoproj.io/phase', 'Succeeded') AS labels
       FROM generate_series(1, $2::int) AS n
     ), headings AS (
       INSERT INTO wakeless_runs SELECT uid, '', $1::text, 'archived-' || n,
         ARRAY(SELECT unnest(ARRAY[key, key || '=' || value]) FROM jsonb_each_text(labels)), at, at, at FROM runs
     )
     INSERT INTO wakeless_run_contents SELECT uid, $3::jsonb || jsonb_build_object(
       'metadata', jsonb_build_object('namespace', $1::text, 'name', 'archived-' || n, 'uid', uid,
         'resourceVersion', '1', 'labels', labels, 'creationTimestamp', at),
       'spec', '{"entrypoint": "main"}'::jsonb,
       'status', jsonb_build_object('phase', 'Succeeded', 'startedAt', at, 'finishedAt', at)), repeat(uid, 24)::bytea FROM runs`,
    [namespace, archivedCount, TYPE],
  );
  await client.query("VACUUM ANALYZE");
  await client.end();
}

async function readerToken(namespace: string): Promise<string> {
  const metadata = { name: "reader" };
  const rules = [{ apiGroups: ["argoproj.io"], resources: ["workflows"], verbs: ["list", "watch"] }];
  const subjects = [{ kind: "ServiceAccount", namespace, ...metadata }];
  await api.create(pathOf(namespace, "serviceaccounts"), { metadata });
  await api.create(`${RBAC}/namespaces/${namespace}/roles`, { metadata, rules });
  const binding = { metadata, roleRef: { kind: "Role", ...metadata }, subjects };
  await api.create(`${RBAC}/namespaces/${namespace}/rolebindings`, binding);
  const answer = await api.text("POST", `${pathOf(namespace, "serviceaccounts", "reader")}/token`, { spec: {} });
  return z.object({ status: z.object({ token: z.string() }) }).parse(JSON.parse(answer)).status.token;
}

/** By the API server's own count. */
async function watchesOfWorkflows(): Promise<number> {
  const metric = /^apiserver_longrunning_requests\{.*resource="workflows".*verb="WATCH".*\} (\d+)$/gm;
  const lines = (await api.text("GET", "/metrics")).matchAll(metric);
  return Array.from(lines).reduce((sum, [, count]) => sum + Number(count), 0);
}

type Ask = (path: string, signal?: AbortSignal) => Promise<Response>;

/** With a filter each round asks for the first page, which costs most. Without, each asks for the next. */
async function timePages(ask: Ask, subject: string, path: string, selector = ""): Promise<void> {
  const times: number[] = [];
  for (let [round, token] = [0, ""]; round < ROUNDS; round++) {
    const query = new URLSearchParams({
      "listOptions.limit": String(PAGE),
      "listOptions.labelSelector": selector,
      "listOptions.continue": selector ? "" : token,
    });
    const startedAt = performance.now();
    const text = await (await ask(`${path}?${query.toString()}`)).text();
    times.push(performance.now() - startedAt);
    token = pageSchema.parse(JSON.parse(text)).metadata.continue;
  }
  report(subject, median(times), "ms", median(times) < TARGET.pageMs, `slowest ${Math.max(...times).toFixed(0)} ms`);
}

async function hear(response: Response, text: string): Promise<void> {
  let heard = "";
  for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    if ((heard += chunk).includes(text)) return;
  }
  throw new Error(`A watch ended with: ${heard.slice(-500)}`);
}

async function measureWatches(ask: Ask, namespace: string, watchesBefore: number): Promise<void> {
  const listed = await (await ask(`workflows/${namespace}?listOptions.limit=1`)).json();
  const { resourceVersion } = z.object({ metadata: z.object({ resourceVersion: z.string() }) }).parse(listed).metadata;
  const path = `workflow-events/${namespace}?listOptions.resourceVersion=${resourceVersion}`;
  const watches = await Promise.all(Array.from({ length: WATCHES }, () => ask(path, AbortSignal.timeout(60_000))));
  const cost = (await watchesOfWorkflows()) - watchesBefore;
  const startedAt = performance.now();
  await api.patch(pathOf(namespace, "workflows", "pipeline-1"), { metadata: { labels: { poked: "yes" } } });
  await Promise.all(watches.map((watch) => hear(watch, '"poked"')));
  const detail = `a change reached all in ${(performance.now() - startedAt).toFixed(0)} ms`;
  report(`Watches of the API server, for ${WATCHES} callers'`, cost, "", cost === TARGET.watches, detail);
}

await outputOf(process.execPath, [WAKELESS, "install", "--crds-only", "--kubeconfig", kubeconfig]);
const namespace = await createNamespace(api, "wakeless-server");
const database = await startPostgresql();
const url = urlOf(database);
const folder = await mkdtemp(join(tmpdir(), "wakeless-benchmark-"));
await writeFile(join(folder, "config.json"), JSON.stringify({ archive: { url } }));
const token = await readerToken(namespace);
console.error(`Planting ${liveCount} live runs`);
await plantLive(namespace);

const watchesBefore = await watchesOfWorkflows();
const flags = ["-n", namespace, "--kubeconfig", kubeconfig, "--config", join(folder, "config.json")];
const server = startProcess(process.execPath, [WAKELESS, "server", "--port", "0", ...flags]);
try {
  await server.waitForOutput(/^http.*\n/m);
  const ask: Ask = async (path, signal) => {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(new URL(`/api/v1/${path}`, server.stdout().trim()), { headers, signal });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  };
  // The server makes the tables.
  await ask("archived-workflows");
  console.error(`Planting ${archivedCount} archived runs`);
  await plantArchived(url, namespace);

  const live = `workflows/${namespace}`;
  await timePages(ask, "A page of live runs", live);
  await timePages(ask, "  with a label that 5% have", live, "team=t7");
  await timePages(ask, "A page of archived runs", "archived-workflows");
  await timePages(ask, "  with a label that 5% have", "archived-workflows", "team=t7");
  await timePages(ask, "  with a label that 200 have", "archived-workflows", "job=j7");
  await timePages(ask, "  with a label that only the oldest 2% have", "archived-workflows", "era=old");
  await timePages(ask, "  with two labels that 0.1% have, all old", "archived-workflows", "era=old,team=t7");
  await timePages(ask, "  without a label that the newest 98% have", "archived-workflows", "era!=new");
  await timePages(ask, "A page of both, with a label that no live run has", live, "job=j7");
  await measureWatches(ask, namespace, watchesBefore);
  const peak =
    (Number(/^VmHWM:\s*(\d+)/m.exec(await readFile(`/proc/${server.pid}/status`, "utf8"))?.[1]) * 1024) / 1e6;
  report("The server's peak memory", peak, "MB", peak < TARGET.megabytes);
} finally {
  server.signal("SIGTERM");
  await server.exit;
  await database.stop();
  await rm(folder, { recursive: true });
  await api.delete(`/api/v1/namespaces/${namespace}`);
}
