// What a run created and where each thing stands, from its record and from the children that exist.
import * as z from "zod";
import { awaitDeletion } from "../engine/cleanup/deletion.ts";
import type { Child, ChildKind } from "../model/children/child.ts";
import { isAlive, isDeleting } from "../model/children/pod-facts.ts";
import type { ReportKind } from "../model/run/cleanup-report.ts";
import { hadPod } from "../model/run/logs.ts";
import { podNameOf } from "../model/run/pod-name.ts";
import { claimRetention, podFate, type Retention, retentionOf } from "../model/run/retention.ts";
import { DEFAULT_SETTINGS } from "../model/run/settings.ts";
import { executedSpec } from "../model/run/spec.ts";
import { isFinal, type NodeStatus, type StoredRun } from "../model/run/stored-run.ts";

/** Something that a run created. */
export interface Creation {
  readonly kind: string;
  readonly name: string;
  readonly state: "in use" | "gone" | "retained" | "blocked";
  readonly reason: string | undefined;
}

type Standing = Pick<Creation, "state" | "reason">;

const GONE: Standing = { state: "gone", reason: undefined };
const IN_USE: Standing = { state: "in use", reason: undefined };
const GOING: Standing = { state: "in use", reason: "it is to be deleted" };

const wishesSchema = z
  .object({
    volumeClaimTemplates: z.array(z.object({ metadata: z.object({ name: z.string() }) })).catch([]),
    podDisruptionBudget: z.unknown().optional(),
    artifactGC: z.object({ strategy: z.string().optional() }).catch({}),
  })
  .catch({ volumeClaimTemplates: [], artifactGC: {} });

/** A refusal leaves no mark on the object, so only the run can tell of it. */
function recordedBlock(run: StoredRun, kind: ReportKind, name: string): Standing | undefined {
  // The entry of a batch of artifacts names the first, and counts the rest.
  const entry = run.status?.cleanupBlockage?.entries.find(
    (each) => each.kind === kind && (each.name === name || each.name.startsWith(`${name}, `)),
  );
  return entry && { state: "blocked", reason: entry.reason };
}

function standingOf(
  child: Child,
  node: NodeStatus | undefined,
  run: StoredRun,
  policy: Retention,
  now: number,
): Standing {
  const { status = {} } = run;
  if (isDeleting(child)) {
    const { state: standing } = awaitDeletion(child, DEFAULT_SETTINGS, now);
    if (typeof standing === "object" && "blocked" in standing) return { state: "blocked", reason: standing.blocked };
    return { state: "in use", reason: "it is being deleted" };
  }
  if (run.metadata.deletionTimestamp) return GOING;
  if (child.kind === "Pod") {
    const fate = isAlive(child) ? undefined : podFate(policy, { pod: child, node, status }, DEFAULT_SETTINGS);
    if (fate === undefined) return IN_USE;
    if (fate === "undecided") return { state: "retained", reason: "podGC waits for the run to end" };
    return "retainedBecause" in fate ? { state: "retained", reason: fate.retainedBecause } : GOING;
  }
  if (!isFinal(status.phase)) return IN_USE;
  const reason = child.kind === "PersistentVolumeClaim" ? claimRetention(policy, status) : undefined;
  return reason === undefined ? GOING : { state: "retained", reason };
}

function artifactsOf(run: StoredRun, pods: Iterable<NodeStatus>, fallback = "Never"): Creation[] {
  const byKey = new Map<string, Creation>();
  for (const { s3, deleted, artifactGC } of [...pods].flatMap(({ outputs }) => outputs?.artifacts ?? [])) {
    if (!s3?.key) continue;
    const kept: Standing = { state: "retained", reason: `artifactGC is ${artifactGC?.strategy ?? fallback}` };
    const standing = deleted ? GONE : (recordedBlock(run, "Artifact", s3.key) ?? kept);
    byKey.set(s3.key, { kind: "Artifact", name: s3.key, ...standing });
  }
  return [...byKey.values()];
}

export function creationsOf(run: StoredRun, children: readonly Child[], now: number): Creation[] {
  const { name: runName } = run.metadata;
  const spec = executedSpec(run);
  const [wishes, policy] = [wishesSchema.parse(spec), retentionOf(spec)];
  const nodes = Object.values(run.status?.nodes ?? {});
  const pods = new Map(nodes.filter(hadPod).map((node) => [podNameOf(runName, node), node]));
  const all = new Map<string, Creation>();
  const note = (kind: ChildKind, name: string, standing: Standing): void =>
    void all.set(`${kind}/${name}`, { kind, name, ...standing });

  for (const name of pods.keys()) note("Pod", name, GONE);
  // Claims and the budget come before the first node.
  if (nodes.length > 0) {
    for (const { metadata } of wishes.volumeClaimTemplates)
      note("PersistentVolumeClaim", `${runName}-${metadata.name}`, GONE);
    if (wishes.podDisruptionBudget) note("PodDisruptionBudget", runName, GONE);
  }
  for (const child of children) {
    const { name } = child.metadata;
    note(child.kind, name, recordedBlock(run, child.kind, name) ?? standingOf(child, pods.get(name), run, policy, now));
  }
  return [...all.values(), ...artifactsOf(run, pods.values(), wishes.artifactGC.strategy)];
}
