// What a run still owed outside the cluster when its record had to go, kept where no namespace's deletion reaches it.
//
// A debt is a run cut down to those entries and what it takes to settle them, as gzip of JSON in as many objects as it
// needs. Like the record it names Secrets, and holds nothing that was read from one.
import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { hasStatus, isUnserved, unlessOvertaken } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { DEBTS } from "../../../kube/resources.ts";
import { storedMetadataSchema } from "../../../model/children/child.ts";
import { ANNOTATION, FINALIZERS, LABEL } from "../../../model/keys.ts";
import { mapAt } from "../../../model/manifest/data.ts";
import { RecordedRun } from "../../../model/record/recorded-run.ts";
import type { LedgerEntry } from "../../../model/run/ledger.ts";
import { countByKind, isOwedOutside } from "../../../model/run/obligation.ts";
import { childMetadata } from "../../../model/run/ownership.ts";
import { isFinal, type StoredRun, storedRunSchema } from "../../../model/run/stored-run.ts";
import type { Clock } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import { groupBy } from "../../../util/lists.ts";
import { ClusterRecord } from "./cluster-record.ts";
import { likenessOf } from "./remains.ts";

const PART_BYTES = 256 * 1024;
const MAX_PLAIN_BYTES = 256 * 1024 * 1024;

const partSchema = z.object({
  metadata: storedMetadataSchema.pick({ name: true, uid: true, labels: true, creationTimestamp: true }),
  parts: z.int(),
  data: z.string().default(""),
});

type Part = z.infer<typeof partSchema>;
export type Entries = readonly (readonly [key: string, entry: LedgerEntry])[];

export interface Debt {
  /** Its ledger has what is owed, all of it blocked. */
  readonly run: StoredRun;
  /** Why it has no entries, if so. */
  readonly damage: string | undefined;
  readonly objects: readonly Part["metadata"][];
}

export function owedOutside({ status }: StoredRun): Entries {
  return Object.entries(status?.ledger ?? {}).filter(([, entry]) => isOwedOutside(entry));
}

/** Files these entries of the run, and resolves to the name of the first object. It is safe to repeat. */
export function fileDebt(
  client: KubeClient,
  run: StoredRun,
  entries: Entries,
  why: string,
  now: number,
): Promise<string> {
  const blocked = entries.map(([key, entry]) => [key, blockedBy(why, entry, now)] as const);
  return write(client, essentialsOf(run, blocked));
}

/** One for each run, the newest first. There are none for a caller who is barred from them. */
export async function findDebts(client: KubeClient, selector: readonly (string | undefined)[]): Promise<Debt[]> {
  const selectors = { labelSelector: [LABEL.runUid, ...selector].filter(Boolean).join() };
  const parts = await client
    .list({ resource: DEBTS }, selectors, (item) => partSchema.parse(item))
    .catch((error: unknown) => {
      if (!isBarredFromDebts(error)) throw error;
      return [];
    });
  parts.sort((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp));
  return Array.from(groupBy(parts, ({ metadata }) => metadata.labels?.[LABEL.runUid] ?? "").values(), debtOf);
}

/** Whether the cluster has no such kind, or the caller no right to it. */
export function isBarredFromDebts(error: unknown): error is Error {
  return hasStatus(error, 403) || isUnserved(error);
}

/** Keeps only these of its entries. */
export async function reduceDebt(client: KubeClient, { run, objects }: Debt, kept: Entries): Promise<void> {
  const first = kept.length > 0 ? await write(client, essentialsOf(run, kept)) : undefined;
  for (const { name, uid } of objects) {
    if (first !== undefined && filingOf(name) === filingOf(first)) continue;
    await client.delete({ resource: DEBTS, name }, { propagationPolicy: "Background", uid }).catch(unlessOvertaken);
  }
}

/** Makes it the record of a deleted run in this namespace, whose controller then settles it like any other. */
export async function reopenDebt(client: KubeClient, clock: Clock, debt: Debt, namespace: string): Promise<void> {
  const entries = owedOutside(debt.run).map(([key, entry]): [string, LedgerEntry] => [
    key,
    { ...entry, state: "owed", since: clock.now(), reason: undefined },
  ]);
  const run: StoredRun = {
    ...debt.run,
    metadata: { ...debt.run.metadata, namespace, finalizers: [FINALIZERS.cleanup] },
    status: { ...debt.run.status, ledger: Object.fromEntries(entries) },
  };
  await new ClusterRecord(client, clock, run.metadata).append(RecordedRun.of(run).entries, run, true);
  await reduceDebt(client, debt, []);
}

function blockedBy(why: string, entry: LedgerEntry, now: number): LedgerEntry {
  const wasBlocked = entry.state === "blocked";
  const reason = wasBlocked && entry.reason ? `${why}; the last error was: ${entry.reason}` : why;
  const standing = { state: "blocked", since: wasBlocked ? entry.since : now, reason } as const;
  return entry.kind === "Teardown"
    ? { ...entry, ...standing, run: undefined, waitsFor: undefined }
    : { ...entry, ...standing };
}

/** The templates and parameters come along only if a teardown or a tag may need them. */
function essentialsOf(run: StoredRun, entries: Entries): StoredRun {
  const { metadata, ...object } = likenessOf(run);
  const { phase, startedAt, finishedAt, resolvedSpec } = run.status ?? {};
  const { storedTemplates, evaluatedParameters, artifactRepositoryRef, outputs } = run.status ?? {};
  const { artifactGC, serviceAccountName, imagePullSecrets } = mapAt(resolvedSpec);
  const settings = { artifactGC, serviceAccountName, imagePullSecrets };
  const needsSpec =
    entries.some(([, { kind }]) => kind === "Teardown") ||
    JSON.stringify([settings, object.spec, entries]).includes("{{");
  const statusOf = run.metadata.annotations?.[ANNOTATION.statusOf];
  const annotations = {
    ...(needsSpec && metadata.annotations),
    ...(statusOf !== undefined && { [ANNOTATION.statusOf]: statusOf }),
  };
  const context = needsSpec
    ? { resolvedSpec, storedTemplates, evaluatedParameters, artifactRepositoryRef, outputs }
    : { resolvedSpec: settings };
  return {
    ...object,
    metadata: { ...metadata, annotations },
    status: {
      phase: isFinal(phase) ? phase : "Failed",
      startedAt,
      finishedAt,
      ...context,
      ledger: Object.fromEntries(entries),
    },
  };
}

async function write(client: KubeClient, run: StoredRun): Promise<string> {
  const bytes = gzipSync(JSON.stringify(run));
  const filing = `${run.metadata.uid}-${createHash("sha256").update(bytes).digest("hex").slice(0, 8)}`;
  const { labels } = childMetadata(run, filing, { [LABEL.namespace]: run.metadata.namespace });
  const summary = countByKind(Object.values(run.status?.ledger ?? {}));
  const parts = Math.ceil(bytes.length / PART_BYTES);
  for (let index = 0; index < parts; index++) {
    const data = bytes.toString("base64", index * PART_BYTES, (index + 1) * PART_BYTES);
    const metadata = { name: `${filing}-${index}`, labels };
    const part = { apiVersion: DEBTS.apiVersion, kind: "Debt", metadata, summary, parts, data };
    await client
      .create({ resource: DEBTS, flow: run.metadata.uid, metadataOnly: true }, part)
      .catch((error: unknown) => {
        if (!hasStatus(error, 409) || error.reason !== "AlreadyExists") throw error;
      });
  }
  return `${filing}-0`;
}

/** A run may have been filed more than once, and a controller that was cut short may have left a part of one filing. */
function debtOf(parts: readonly Part[]): Debt {
  const objects = parts.map(({ metadata }) => metadata);
  const filings = Array.from(groupBy(parts, ({ metadata }) => filingOf(metadata.name)).values(), unpack);
  const runs = filings.filter((each) => typeof each !== "string");
  const ledger = Object.fromEntries(runs.toReversed().flatMap(owedOutside));
  const fullest = runs.find((run) => owedOutside(run).some(([, { kind }]) => kind === "Teardown")) ?? runs[0];
  if (fullest) return { run: { ...fullest, status: { ...fullest.status, ledger } }, damage: undefined, objects };
  const { labels = {}, creationTimestamp = "" } = objects[0] ?? {};
  const [name = "", namespace = "", uid = ""] = [LABEL.workflow, LABEL.namespace, LABEL.runUid].map(
    (key) => labels[key],
  );
  const metadata = { name, namespace, uid, labels, creationTimestamp, resourceVersion: "" };
  const damage = filings.find((each) => typeof each === "string");
  return { run: { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata }, damage, objects };
}

function filingOf(name: string): string {
  return name.replace(/-\d+$/, "");
}

/** Or why that cannot be done. */
function unpack(parts: readonly Part[]): StoredRun | string {
  if (parts.some((part) => part.parts !== parts.length)) return "a part of it is missing";
  const inOrder = parts.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }));
  try {
    const bytes = Buffer.concat(inOrder.map(({ data }) => Buffer.from(data, "base64")));
    return storedRunSchema.parse(JSON.parse(gunzipSync(bytes, { maxOutputLength: MAX_PLAIN_BYTES }).toString()));
  } catch (error) {
    return messageOf(error);
  }
}
