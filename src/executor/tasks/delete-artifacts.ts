// One batch of `artifactGC`. Deleting is safe to repeat, so a batch that fails is simply tried again.
import { deleteArtifact } from "../../locations/artifacts.ts";
import { withKey } from "../../model/children/address.ts";
import type { ExecutorTaskOf } from "../../model/children/executor-task.ts";
import { messageOf } from "../../util/errors.ts";
import type { ExecutorContext, TaskResult } from "./context.ts";

const DELETIONS_AT_ONCE = 16;
/** So many failures with no success between them are the store's, and not those of single keys. */
const MAX_FAILURES_IN_A_ROW = 2 * DELETIONS_AT_ONCE;

export async function deleteArtifacts(
  { store, keys, trees, owner }: ExecutorTaskOf<"delete-artifacts">,
  context: ExecutorContext,
): Promise<TaskResult> {
  const artifacts = [
    ...keys.map((key) => withKey(store, key)),
    ...trees.map((key) => ({ ...withKey(store, key), archive: { none: {} } })),
  ];
  const queue = artifacts.entries();
  const failures = new Map<number, string>();
  let failuresInARow = 0;

  const work = async (): Promise<void> => {
    for (const [index, artifact] of queue) {
      context.signal.throwIfAborted();
      try {
        await deleteArtifact(artifact, context, owner);
        failuresInARow = 0;
      } catch (error) {
        failures.set(index, messageOf(error));
        if (++failuresInARow >= MAX_FAILURES_IN_A_ROW) return;
      }
    }
  };
  await Promise.all(Array.from({ length: DELETIONS_AT_ONCE }, work));
  if (failures.size === 0) context.log(`deleted ${artifacts.length} from the store`);
  // Always the first, so that the run's condition does not change from one try to the next.
  return { failure: failures.get(Math.min(...failures.keys())) };
}
