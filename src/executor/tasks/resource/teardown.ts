// `teardown: Delete`. It deletes what one attempt made, the last object first, and ends once each is seen to be gone.
import type { ExecutorTaskOf } from "../../../model/children/executor-task.ts";
import { CLAIM_PROTECTION_FINALIZER } from "../../../model/keys.ts";
import { parseFlags } from "../../../model/manifest/resource/flags.ts";
import type { ExecutorContext, TaskResult } from "../context.ts";
import { deleteTargetOf, requestDeletion } from "./deleting.ts";
import { UnfitObjectError } from "./errors.ts";
import { follow } from "./follow.ts";
import { markOf, withGeneratedName } from "./marks.ts";
import { type Handled, nameOf, objectsIn, readDocuments, type WrittenObject } from "./objects.ts";
import { named, openSession, type Session, subjectOf } from "./session.ts";
import { read } from "./verbs.ts";

type Task = ExecutorTaskOf<"delete-objects">;

/** After this the try fails, so that the run shows what holds the object. The next try waits again. */
const PATIENCE_MS = 60_000;

export async function deleteMade(task: Task, context: ExecutorContext): Promise<TaskResult> {
  // Apply takes every flag that create does.
  const session = await openSession(context, parseFlags("apply", task.flags ?? []));
  const candidates = task.objects ?? (await writtenObjects(task, context).catch(noneIfUnfit));
  for (const candidate of candidates.toReversed()) {
    const { uid } = task.objects ? candidate.metadata : { uid: undefined };
    for (const found of await objectsLike(session, candidate).catch(noneIfUnfit)) {
      const isOwn = uid ? found.object.metadata.uid === uid : markOf(found.object) === task.mark;
      if (isOwn) await remove(session, found);
      else session.log(`left ${nameOf(found)}, which the step did not make`);
    }
  }
  return {};
}

async function writtenObjects(
  { manifest = "", manifestPath, mark }: Task,
  context: ExecutorContext,
): Promise<WrittenObject[]> {
  const documents = readDocuments(manifestPath === undefined ? manifest : await context.readInput(manifestPath));
  return objectsIn(documents).map((object, index) => withGeneratedName(object, index, mark));
}

async function objectsLike(session: Session, object: WrittenObject): Promise<Handled[]> {
  return read(session, named(await subjectOf(session, object)), true);
}

function noneIfUnfit(error: unknown): never[] {
  if (error instanceof UnfitObjectError) return [];
  throw error;
}

/** In the foreground, so that a Job is gone only when its pods are. */
async function remove(session: Session, made: Handled): Promise<void> {
  if (!(await requestDeletion(session, deleteTargetOf(made), { propagationPolicy: "Foreground" }))) return;
  const timeout = AbortSignal.timeout(PATIENCE_MS);
  let latest = made.object;
  try {
    const remember = (object: typeof latest): boolean => {
      latest = object;
      return false;
    };
    await follow(made, remember, { ...session, signal: AbortSignal.any([session.signal, timeout]) });
  } catch (cause) {
    if (!timeout.aborted) throw cause;
    throw new Error(`${nameOf(made)} is deleted, but not yet gone${holdersOf(latest.metadata.finalizers ?? [])}`, {
      cause,
    });
  }
}

function holdersOf(finalizers: readonly string[]): string {
  if (finalizers.includes(CLAIM_PROTECTION_FINALIZER)) {
    return ": a pod still names it, as a finished step's does until podGC or the run's deletion removes it";
  }
  return finalizers.length > 0 ? `: it has the finalizer ${finalizers.join(", ")}` : "";
}
