// `memoize`: a template whose key is in the cache does not run, and one that succeeds is put there.
import * as z from "zod";
import { formatTime } from "../../expression/time.ts";
import type { CacheEntry } from "../../model/effects.ts";
import { TemplateError } from "../../model/errors.ts";
import { toArgoValues } from "../../model/record/argo-status.ts";
import { importValues } from "../../model/record/import-status.ts";
import { CLAIMS_REPLACED } from "../../model/run/generation.ts";
import { valuesSchema } from "../../model/run/node-schema.ts";
import { hasEnded, type NodeStatus, type NodeValues, runConditionOf } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import { parseJsonAs } from "../../util/json.ts";
import {
  acquireArtifacts,
  isAmong,
  type Lifetime,
  lifetimeOf,
  lifetimeSchema,
} from "../cleanup/artifacts/borrowing.ts";
import { type Done, type Invocation, nodeTypeOf, type RunContext, type RunTemplate } from "../context/frame.ts";
import { configMapsIn, type FindConfigMap, requireType } from "../scope/config-maps.ts";
import { durationMsOf, resolveFully } from "../scope/resolve.ts";
import { errorEnding } from "../state/node-table.ts";
import type { Find } from "../state/object-reader.ts";

const KEY = /^[a-zA-Z0-9][-a-zA-Z0-9]{0,252}$/;

/** Takes the place of an entry that is of no use. */
const NO_ENTRY = "{}";

/** A cache entry in Argo's format, to which we add how long its artifacts last. */
const entrySchema = z.object({
  outputs: valuesSchema.nullish(),
  creationTimestamp: z.string(),
  artifactGC: lifetimeSchema.optional(),
});

interface CachedResult {
  /** As it is stored. */
  readonly text: string;
  readonly outputs: NodeValues | undefined;
  readonly createdAt: number;
  readonly lifetime: Lifetime | undefined;
}

interface LookUp {
  readonly key: string;
  readonly cacheName: string;
  readonly entry: CachedResult | undefined;
}

export function memoized(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template, nodeFields } = invocation;
  const { workQueue, nodes, reader } = frame.run;
  if (!template.memoize) return run(invocation, done);
  const runAndRemember = (marked: Invocation): void =>
    run(marked, (node) => (node?.phase === "Succeeded" ? remember(invocation, node, done) : done(node)));

  const stored = nodes.begun(place.name);
  if (stored?.memoizationStatus?.hit) return workQueue.defer(() => done(stored));
  // A replay must not put an old result over a newer one.
  if (stored) {
    const hasSucceeded = nodes.replacementChain(place.name).at(-1)?.phase === "Succeeded";
    const fields = { ...nodeFields, memoizationStatus: stored.memoizationStatus };
    return hasSucceeded ? run(invocation, done) : runAndRemember({ ...invocation, nodeFields: fields });
  }

  reader.withObjects(
    (find) => lookUp(invocation, find),
    frame.cancellation,
    (found) => {
      if (!found) return done(undefined);
      if (found instanceof TemplateError) {
        const node = nodes.ensureUnstarted(place, errorEnding(found), nodeFields);
        return workQueue.defer(() => done(node));
      }
      const { key, cacheName, entry } = found;
      const fields = { ...nodeFields, memoizationStatus: { hit: entry !== undefined, key, cacheName } };
      if (!entry) return runAndRemember({ ...invocation, nodeFields: fields });
      const node = nodes.ensure(place, { ...fields, type: nodeTypeOf(template), phase: "Pending" });
      nodes.end(node, place.within, { phase: "Succeeded", outputs: entry.outputs });
      noteHit(invocation, node, entry.text, () => done(node));
    },
  );
}

/** An entry that cannot be read is a miss, and the next success replaces it. */
function readEntry(cacheName: string, key: string, find: FindConfigMap): CachedResult | undefined {
  const cache = find(cacheName);
  if (!cache) return undefined;
  requireType(cacheName, cache, "Cache");
  const text = cache.data.get(key) ?? NO_ENTRY;
  const entry = parseJsonAs(entrySchema, text);
  return (
    entry && {
      text,
      outputs: entry.outputs ? importValues(entry.outputs) : undefined,
      createdAt: timeOf(entry.creationTimestamp) ?? 0,
      lifetime: entry.artifactGC,
    }
  );
}

function entryFor(node: NodeStatus, lifetime: Lifetime | undefined, now: number): string {
  const time = formatTime(now);
  const outputs = node.outputs && toArgoValues(node.outputs);
  return JSON.stringify({
    nodeID: node.id,
    outputs,
    creationTimestamp: time,
    lastHitTimestamp: time,
    artifactGC: lifetime,
  });
}

function cacheNamespace({ record, settings }: RunContext): string {
  return settings.controllerNamespace ?? record.run.metadata.namespace;
}

function lookUp({ frame: { run }, template, scope, wantsResult }: Invocation, find: Find): LookUp {
  const { key = "", maxAge, cache } = resolveFully(template.memoize, scope) ?? {};
  if (!KEY.test(key)) throw new TemplateError(`invalid cache key: ${key}`);
  const cacheName = cache?.configMap?.name ?? "";
  const maxAgeMs = maxAge ? durationMsOf("memoize.maxAge", maxAge) : Infinity;
  // A hit would not put back what the step had written to a claim.
  if (runConditionOf(run.record.status, CLAIMS_REPLACED)) return { key, cacheName, entry: undefined };
  const entry = readEntry(cacheName, key, configMapsIn(cacheNamespace(run), find));
  // Standard output is captured only when a caller mentions it, which the entry's caller may not have done.
  const lacksResult = wantsResult && nodeTypeOf(template) === "Pod" && entry?.outputs?.result === undefined;
  const isUsable = entry !== undefined && run.workQueue.now - entry.createdAt <= maxAgeMs && !lacksResult;
  return { key, cacheName, entry: isUsable && acquireArtifacts(run, entry, find) ? entry : undefined };
}

/** A full cache drops the entries that were hit longest ago, and so does Argo's collector. */
function noteHit(invocation: Invocation, node: NodeStatus, text: string, done: () => void): void {
  const { workQueue } = invocation.frame.run;
  const value = JSON.stringify({
    ...parseJsonAs(z.looseObject({}), text),
    lastHitTimestamp: formatTime(workQueue.now),
  });
  if (value === text) workQueue.defer(done);
  else write(invocation, node, { value, replaces: text }, done);
}

function remember(invocation: Invocation, node: NodeStatus, done: Done): void {
  const { run } = invocation.frame;
  write(invocation, node, { value: entryFor(node, lifetimeOf(run, node), run.workQueue.now) }, () => done(node));
}

/**
 * Only a pod can find out that a hit's artifacts were removed by something other than `artifactGC`. Once one has failed
 * to fetch them the entry is cleared, so that the work is done again.
 */
export function invalidatingStaleHits(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template } = invocation;
  const { nodes } = frame.run;
  if (!template.inputs?.artifacts) return run(invocation, done);
  const stored = nodes.begun(place.name);
  if (stored && hasEnded(stored)) return run(invocation, done);
  run(invocation, (node) => {
    const verdict = node && verdictOf(node);
    if (!node || verdict?.reason !== "FetchFailed" || verdict.fault === "System") return done(node);
    const hits = nodes
      .cacheHits()
      .filter(({ outputs }) =>
        outputs?.artifacts?.some((each) => !each.deleted && isAmong(each, node.inputs?.artifacts)),
      );
    const forgetNext = (): void => {
      const hit = hits.pop();
      if (!hit) return done(node);
      const artifacts = hit.outputs?.artifacts?.map((each) =>
        isAmong(each, node.inputs?.artifacts) ? { ...each, deleted: true } : each,
      );
      nodes.update(hit, { outputs: { ...hit.outputs, artifacts } });
      write(invocation, hit, { value: NO_ENTRY }, forgetNext);
    };
    forgetNext();
  });
}

/** What follows waits for it, so that whoever gets the template's lock next finds the entry. */
function write(
  { frame: { run, cancellation } }: Invocation,
  node: NodeStatus,
  content: Pick<CacheEntry, "value" | "replaces">,
  done: () => void,
): void {
  const { workQueue, lookups, record } = run;
  const { key, cacheName } = node.memoizationStatus ?? {};
  if (!key || !cacheName || cancellation.cause) return workQueue.defer(done);
  const work = `to put ${key} in the cache ${cacheName}`;
  const finish = (): void => {
    withdraw();
    record.showWait(work, undefined);
    stopListening();
    workQueue.defer(done);
  };
  const entry = { namespace: cacheNamespace(run), cache: cacheName, key, ...content };
  const withdraw = lookups.ask({ type: "remember", entry }, (reply) => {
    // A hit is none the worse for not being noted.
    const error = "error" in reply && content.replaces === undefined ? reply.error : undefined;
    if (error?.kind === "transient" || error?.kind === "conflict") return record.showWait(work, error.message);
    if (error) record.warn("MemoizationError", `failed ${work}: ${error.message}`);
    finish();
  });
  const stopListening = cancellation.listen(finish);
}
