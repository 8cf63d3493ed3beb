// A cache entry only names artifacts. They belong to the run that stored them, whose `artifactGC` may delete them.
//
// Artifacts that are deleted when that run completes may go at any moment, so no other run uses them. Those that are
// deleted with the run can be borrowed: the borrower labels itself, and then checks that the owner is not being
// deleted. An owner that is being deleted looks for that label, and waits. Each writes before it reads, so at least one
// of the two sees the other.
import * as z from "zod";
import { keyOf } from "../../../model/children/address.ts";
import { catchTemplateError, TemplateError } from "../../../model/errors.ts";
import { BORROWS_PREFIX } from "../../../model/keys.ts";
import { runGeneration, whyStepsAreRepeated } from "../../../model/run/generation.ts";
import { podNameOf } from "../../../model/run/pod-name.ts";
import { storedBy } from "../../../model/run/stored-objects.ts";
import { isFinal, type NodeStatus, type NodeValues, type StoredArtifact } from "../../../model/run/stored-run.ts";
import type { Find } from "../../state/object-reader.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { ownFieldsOf } from "./policy.ts";

const LOOK_AGAIN_MS = 10_000;

/** How long an entry's artifacts last: for good, until a run is deleted, or until its generation `pass` ends. */
export const lifetimeSchema = z.union([
  z.literal("Never"),
  z.object({ run: z.string(), uid: z.string().regex(/^[a-z0-9-]{0,62}[a-z0-9]$/), pass: z.string().optional() }),
]);
export type Lifetime = z.infer<typeof lifetimeSchema>;

const runSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    labels: z.record(z.string(), z.string()).optional(),
    deletionTimestamp: z.string().nullish(),
  }),
  status: z.object({ phase: z.string().optional() }).nullish(),
});

function keysOf(artifacts: readonly StoredArtifact[] = []): string[] {
  return artifacts.flatMap((artifact) => keyOf(artifact) ?? []);
}

/** Whether one of `artifacts` is this one, or a part of it that a `subPath` picks. */
export function isAmong(artifact: StoredArtifact, artifacts: readonly StoredArtifact[] | undefined): boolean {
  const key = keyOf(artifact)?.replace(/\/+$/, "");
  return key !== undefined && keysOf(artifacts).some((other) => `${other}/`.startsWith(`${key}/`));
}

/** Undefined if the node hands on nothing that is in a store. */
export function lifetimeOf({ nodes, record }: RunState, node: NodeStatus): Lifetime | undefined {
  const { artifacts } = node.outputs ?? {};
  if (keysOf(artifacts).length === 0) return undefined;
  const { name, uid, labels = {} } = record.run.metadata;
  const { strategy: fallback } = ownFieldsOf(record.run);
  const isHandedOn = (artifact: StoredArtifact): boolean => isAmong(artifact, artifacts);
  const producers = node.type === "Pod" ? [node] : [...nodes.all()];
  const strategies = new Set(
    producers.flatMap((producer) =>
      storedBy(producer)
        .filter(isHandedOn)
        .map((artifact) => {
          const key = keyOf(artifact) ?? "";
          const strategy = artifact.artifactGC?.strategy ?? fallback;
          // Another run that stores at the same key may collect it at any moment.
          const isOwnKey =
            key.split("/").includes(name) || [uid, podNameOf(name, producer)].some((mark) => key.includes(mark));
          return strategy === "OnWorkflowDeletion" && !isOwnKey ? "OnWorkflowCompletion" : strategy;
        }),
    ),
  );
  // Borrowed artifacts are safe only until this generation ends, so no third run may rely on them.
  const mayBeBorrowed =
    Object.keys(labels).some((label) => label.startsWith(BORROWS_PREFIX)) &&
    producers.some(({ memoizationStatus, outputs }) => memoizationStatus?.hit && outputs?.artifacts?.some(isHandedOn));

  if (mayBeBorrowed || strategies.has("OnWorkflowCompletion")) {
    return { run: name, uid, pass: runGeneration(record.status) };
  }
  return strategies.has("OnWorkflowDeletion") ? { run: name, uid } : "Never";
}

/** Whether an entry's artifacts are there, and will be for as long as this run goes on. It borrows them if need be. */
export function acquireArtifacts(
  { record }: RunState,
  { lifetime, outputs }: { readonly lifetime: Lifetime | undefined; readonly outputs: NodeValues | undefined },
  find: Find,
): boolean {
  const { namespace, uid } = record.run.metadata;
  if (lifetime === "Never") return true;
  // Argo's entries and our former ones do not say. Most likely their writer had the policy that their reader has.
  if (lifetime === undefined) {
    return (outputs?.artifacts ?? []).every(
      (artifact) =>
        !keyOf(artifact) || (artifact.artifactGC?.strategy ?? ownFieldsOf(record.run).strategy ?? "Never") === "Never",
    );
  }
  if (lifetime.pass !== undefined) return lifetime.uid === uid && lifetime.pass === record.status.startedAt;
  if (lifetime.uid === uid) return true;

  record.updateMetadata("labels", { [BORROWS_PREFIX + lifetime.uid]: uid });
  const found = catchTemplateError(() => find({ kind: "Workflow", namespace, name: lifetime.run, uid: lifetime.uid }));
  const owner = runSchema.safeParse(found).data?.metadata;
  return owner?.uid === lifetime.uid && !owner.deletionTimestamp;
}

/** With the reason why the artifacts must stay for now, if they must. */
type OnChange = (obstacle: string | undefined) => void;

/** The runs that may still read the artifacts of one that is being deleted. */
export class Borrowers {
  areDone: boolean;
  readonly #state: RunState;
  readonly #onChange: OnChange;
  readonly #workItem: WorkItem;

  constructor(state: RunState, onChange: OnChange) {
    const { workQueue, nodes, record } = state;
    this.#state = state;
    this.#onChange = onChange;
    this.#workItem = workQueue.item(() => this.#look(), "cleanup");
    // A retry may have forgotten the node that made an entry.
    const wasRetried = Boolean(record.status.retries ?? whyStepsAreRepeated(record.status));
    const mayBeBorrowedFrom = wasRetried || [...nodes.all()].some((node) => node.memoizationStatus);
    this.areDone = !record.isDeleting || !mayBeBorrowedFrom;
    if (!this.areDone) this.#workItem.wake();
  }

  #look(): void {
    const { workQueue, reader, record } = this.#state;
    const { namespace, uid } = record.run.metadata;
    const label = BORROWS_PREFIX + uid;
    const findBorrower = (find: Find): string | undefined =>
      z
        .array(runSchema)
        .parse(find({ kind: "WorkflowList", namespace, label }) ?? [])
        // A resubmission has the labels of the run that it came from.
        .find(({ metadata, status }) => metadata.labels?.[label] === metadata.uid && !isFinal(status?.phase))?.metadata
        .name;

    this.#workItem.wakeAt(undefined);
    reader.withObjects(findBorrower, undefined, (found) => {
      this.areDone = found === undefined;
      const obstacle =
        found instanceof TemplateError
          ? found.message
          : found && `the run ${found} has taken it from a cache, and has not ended`;
      if (!this.areDone) this.#workItem.wakeAt(workQueue.now + LOOK_AGAIN_MS);
      this.#onChange(obstacle);
    });
  }
}
