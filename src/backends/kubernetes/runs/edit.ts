// Changes to a run on a cluster. They only ask: the controller does the stopping, the going on and the cleaning up.
import { podsToRedo, type RetryEdit, retryRun } from "../../../engine/edits/retry.ts";
import { aim, editSuspension } from "../../../engine/edits/suspension.ts";
import { hasStatus, isNotFound, unlessOvertaken } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { PODS, type Target, WORKFLOWS } from "../../../kube/resources.ts";
import { podSchema } from "../../../model/children/child.ts";
import { ActionRefusal } from "../../../model/errors.ts";
import { FINALIZERS, hasFinalizer, LABEL } from "../../../model/keys.ts";
import { isDataMap } from "../../../model/manifest/data.ts";
import { type ChangeEffect, type ChangeRequest, escalatesShutdown } from "../../../model/run/actions.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { decodeRun, RunEncoder } from "../adapters/run-codec.ts";

/** A busy run is written several times a second. */
const MAX_CONFLICTS = 50;

/** Applies `edit` to the latest state of the run. Nothing is written if it returns the object that it was given. */
async function editRun(
  client: KubeClient,
  { metadata: { name, namespace, uid } }: StoredRun,
  edit: (run: StoredRun) => StoredRun | Promise<StoredRun>,
): Promise<{ before: StoredRun; after: StoredRun }> {
  const target: Target = { resource: WORKFLOWS, namespace, name };
  for (let conflicts = 0; ; conflicts++) {
    const object = await client.get(target);
    const { run: before, damage } = isDataMap(object) ? decodeRun(object) : {};
    if (!isDataMap(object) || before?.metadata.uid !== uid) throw new ActionRefusal("it is gone");
    if (damage) throw new ActionRefusal(damage.message);
    const after = await edit(before);
    if (after === before) return { before, after };
    const threshold = isDataMap(object.status) && object.status.compressedNodes ? 0 : Infinity;
    try {
      const json = new RunEncoder({ minNodes: threshold, minBytes: threshold }).encode(after);
      const written = await client.updateFromJson(target, json);
      return { before, after: decodeRun(written).run };
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
    }
  }
}

/** `run` is as the asker saw it. */
export async function changeRun(client: KubeClient, run: StoredRun, request: ChangeRequest): Promise<ChangeEffect> {
  const { name, namespace, uid } = run.metadata;
  const target: Target = { resource: WORKFLOWS, namespace, name };
  try {
    if (request.change !== "delete") return await steer(client, target, run, request);
    await client.delete(target, { propagationPolicy: "Background", uid });
    const isHeld = [FINALIZERS.cleanup, FINALIZERS.artifacts].some((finalizer) =>
      hasFinalizer(run.metadata, finalizer),
    );
    return isHeld ? "held" : "changed";
  } catch (error) {
    if (isNotFound(error) || (request.change === "delete" && hasStatus(error, 409))) return "gone";
    throw error;
  }
}

async function steer(
  client: KubeClient,
  target: Target,
  run: StoredRun,
  request: ChangeRequest,
): Promise<ChangeEffect> {
  // A patch, unlike an update, cannot lose the race against a busy controller.
  const patch = async (spec: object): Promise<ChangeEffect> => {
    await client.mergePatch(target, { metadata: { uid: run.metadata.uid }, spec });
    return "changed";
  };
  if (request.change === "resume" || request.change === "fail") {
    const edit = aim(run, request);
    const { before, after } = await editRun(client, run, (latest) => editSuspension(latest, edit, Date.now()));
    return after === before ? "unchanged" : "changed";
  }
  if (request.change === "suspend") {
    return editSuspension(run, request, Date.now()) === run ? "unchanged" : patch({ suspend: true });
  }
  if (isFinal(run.status?.phase)) return "late";
  if (!escalatesShutdown(run.spec, "Terminate")) return "unchanged";
  return patch({ shutdown: request.change === "stop" ? "Stop" : "Terminate" });
}

/** Deletes the pods of the steps that run again, then stores the run. Resolves to it as it was stored. */
export async function restartRun(client: KubeClient, seen: StoredRun, edit: RetryEdit): Promise<StoredRun> {
  const collection = { resource: PODS, namespace: seen.metadata.namespace };
  const selectors = { labelSelector: `${LABEL.runUid}=${seen.metadata.uid}` };
  const { after } = await editRun(client, seen, async (latest) => {
    const { run } = retryRun(latest, edit, Date.now());
    const pods = await client.list(collection, selectors, (object) => podSchema.parse(object));
    const deletions = podsToRedo(latest, run, pods).map(({ metadata: { name, uid } }) =>
      client.delete({ ...collection, name }, { propagationPolicy: "Background", uid }).catch(unlessOvertaken),
    );
    await Promise.all(deletions);
    return run;
  });
  return after;
}
