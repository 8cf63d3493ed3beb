// A run's ledger tells the truth about what is in the cluster and the artifact store, and hides nothing that is blocked.
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { isExecutorPod } from "../cluster/kubelet/bucket.ts";
import { type ApiObject, describe, hasFinished, isDeleting, isPod } from "../cluster/objects.ts";
import { storedUnseen } from "./artifacts.ts";
import type { Evidence, RunFacts } from "./evidence.ts";
import type { Excuses, Problem } from "./exemptions.ts";
import { entrySchema, type EntryView, isOpen, runUidOf, type RunView } from "./run-view.ts";

const PROPERTY = "the ledger";
const CHILD_KINDS = ["Pod", "PersistentVolumeClaim", "PodDisruptionBudget"];

const debtPartSchema = z.object({ parts: z.int(), data: z.string() });
const debtSchema = z.object({ status: z.object({ ledger: z.record(z.string(), entrySchema) }) });

export function watchEntries(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  cluster.store.subscribe(({ type, object }) => {
    if (object.kind === "Debt" && type === "ADDED") noteDebt(evidence, object);
  });

  evidence.onCommit((before, after, run) => {
    if (before.ledger === after.ledger && before.cleanedUp?.status === after.cleanedUp?.status) return;
    for (const [problem, excuses] of problemsWithCommit(evidence, run, before, after)) {
      journal.violation(PROPERTY, problem, excuses);
    }
  });

  cluster.ledger.onStart(({ pod }) => {
    const run = evidence.runOf(pod);
    if (run === undefined || hasEntry(run, pod)) return;
    journal.violation(
      PROPERTY,
      `${describe(pod)} started with no open entry`,
      evidence.outOfSight([cluster.ledger.recordOf(pod)]),
    );
  });
}

function* problemsWithCommit(evidence: Evidence, run: RunFacts, before: RunView, after: RunView): Iterable<Problem> {
  for (const [key, entry] of after.ledger) {
    const title = `${entry.kind} ${entry.name}`;
    const isUnsettled = entry.state === "owed" || entry.state === "blocked";
    if (isUnsettled && after.cleanedUp?.status === "True")
      yield [`${run.name} is cleaned up while ${title} is ${entry.state}`];
    if (entry.state === "blocked" && !entry.reason) yield [`${title} is blocked for no reason`];
    if (entry.state !== "abandoned" || before.ledger.get(key)?.state === "abandoned") continue;
    const isAsked = run.requests.some(({ change }) => change === "abandon");
    if (!isAsked && !evidence.debts.has(`${run.uid}/${key}`)) {
      yield [`${title} was abandoned unasked: ${entry.reason}`, { orphaned: run.orphaned }];
    }
  }
  for (const [key, was] of before.ledger) {
    const is = after.ledger.get(key);
    if (!isOpen(was) || (is !== undefined && is.state !== "gone")) continue;
    const file = was.kind === "Artifact" ? evidence.cluster.kubelet.bucket.files.get(was.name) : undefined;
    const object = objectOf(evidence, run, was);
    if (!file && !object) continue;
    yield [
      `the entry of ${was.kind} ${was.name} is ${is ? "closed" : "lost"} while that exists`,
      file ? storedUnseen(evidence, file) : forgotten(evidence, run, object),
    ];
  }
}

function objectOf({ cluster }: Evidence, run: RunFacts, { kind, name, uid }: EntryView): ApiObject | undefined {
  const object = cluster.store.get(kind, run.view.object.metadata.namespace, name);
  return uid !== undefined && object?.metadata.uid === uid ? object : undefined;
}

function forgotten({ records }: Evidence, run: RunFacts, object: ApiObject | undefined): Excuses {
  const isUnlabelled =
    object && isPod(object) && hasFinished(object) && !object.metadata.labels?.["wakeless.dev/run-uid"];
  return { "unlabelled and unrecorded": isUnlabelled && records.damaged.has(run.uid) };
}

function hasEntry({ view }: RunFacts, { kind, metadata: { name, uid } }: ApiObject): boolean {
  return [...view.ledger.values()].some(
    (entry) => entry.kind === kind && entry.name === name && (entry.uid ?? uid) === uid && entry.state !== "gone",
  );
}

/** At rest, the open entries of the cluster's kinds are just what the run has there. */
export function checkEntries(evidence: Evidence, run: RunFacts): void {
  const { cluster, journal } = evidence;
  if (run.deletedBy !== undefined) return;
  for (const object of cluster.store.all()) {
    if (!CHILD_KINDS.includes(object.kind) || runUidOf(object) !== run.uid || hasEntry(run, object)) continue;
    if (!isExecutorPod(object) && !isDeleting(object))
      journal.violation(PROPERTY, `${describe(object)} has no open entry`, forgotten(evidence, run, object));
  }
}

/** A Debt counts once all of its parts are there. */
function noteDebt({ cluster, debts }: Evidence, part: ApiObject): void {
  const parts = Array.from({ length: debtPartSchema.parse(part).parts }, (_, index) =>
    cluster.store.get("Debt", undefined, part.metadata.name.replace(/\d+$/, String(index))),
  );
  if (parts.includes(undefined)) return;
  const bytes = Buffer.concat(parts.map((each) => Buffer.from(debtPartSchema.parse(each).data, "base64")));
  const { ledger } = debtSchema.parse(JSON.parse(gunzipSync(bytes).toString())).status;
  for (const [key, entry] of Object.entries(ledger)) debts.set(`${runUidOf(part)}/${key}`, entry);
}
