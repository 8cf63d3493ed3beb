import { expect, test } from "vitest";
import { DELETED, FakeCluster, FORBIDDEN, object, pod, run, under } from "./fake-cluster.ts";

const [CLEANUP, ARTIFACTS, RECORD] = ["cleanup", "artifacts", "record"].map((name) => `wakeless.dev/${name}`);
const LABELS = { "workflows.argoproj.io/workflow": "a", "wakeless.dev/run-uid": "a-uid" };

const owned = (metadata = {}) => object("RunRecord", "head", under(run("a"), { finalizers: [RECORD], ...metadata }));
const loose = (kind = "RunRecord") => object(kind, "head", { labels: LABELS, finalizers: [RECORD] });
const deletedRun = (...finalizers) => run("a", "Failed", { ...DELETED, finalizers });

const releases = { deletes: false, releases: [RECORD], needsNaming: false };
const deletes = { deletes: true, releases: [RECORD], needsNaming: false };

test.each([
  ["deleted after its run", [owned(DELETED)], "stuck-finalizer", releases],
  ["to go with a run that is stuck", [owned(), deletedRun(CLEANUP)], "stuck-finalizer", releases],
  ["deleted before its run's artifacts", [owned(DELETED), deletedRun(ARTIFACTS)], "awaited-finalizer"],
  [
    "deleted before its run's pods",
    [owned(DELETED), run("a", "Running", DELETED), pod("p", "Running", under(run("a")))],
    "awaited-finalizer",
  ],
  [
    "deleted under a run that is cleaning up",
    [owned(DELETED), run("a", "Failed", { finalizers: [CLEANUP] })],
    "awaited-finalizer",
  ],
  ["orphaned", [loose()], "ownerless-record", deletes],
  ["orphaned, as a page", [loose("RunRecordPage")], "ownerless-record", deletes],
  [
    "orphaned, beside a namesake of its run",
    [loose(), run("a", "Running", { uid: "new" })],
    "ownerless-record",
    { ...deletes, needsNaming: true },
  ],
  ["cut loose from a run that is still there", [loose(), run("a", "Succeeded")]],
  ["kept with an ended run", [owned(), run("a", "Succeeded", { finalizers: [ARTIFACTS] })]],
])("a record that is %s", async (_, objects, rule?, action?) => {
  const { findings } = await new FakeCluster(...objects).audit();
  expect(findings.filter(({ name }) => name === "head")).toMatchObject(rule ? [{ rule, action }] : []);
});

test("a scan is complete without the right to read records", async () => {
  const cluster = new FakeCluster(loose());
  cluster.intercept = (request) => (request.includes("/runrecord") ? FORBIDDEN : undefined);
  const { unscanned, scanned } = await cluster.audit();
  expect(unscanned).toEqual([]);
  expect(scanned).not.toHaveProperty("RunRecord");
});
