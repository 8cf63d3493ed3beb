// Changes to runs on a cluster. They only ask: the controller does the stopping, the going on and the cleaning up.
import * as z from "zod";
import type { ChangeRequest, Effect } from "../../backends/local/store/requests.ts";
import { aim, editSuspension } from "../../engine/edits/suspension.ts";
import { hasStatus, isNotFound } from "../../kube/api-error.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Target, WORKFLOWS } from "../../kube/resources.ts";
import { ActionRefusal } from "../../model/errors.ts";
import { FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { CHANGE_WORDS, describeEffect } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import type { DeleteOptions } from "../options.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { describePlace, withCluster } from "./connect.ts";
import { editRun, findClusterRun, findEndedBefore } from "./runs.ts";

const terminatedSpecSchema = z.object({ shutdown: z.literal("Terminate") });

export function changeClusterRuns(
  request: ChangeRequest,
  names: readonly string[],
  options: DeleteOptions,
): Promise<number> {
  const { verb, doing } = CHANGE_WORDS[request.change];
  return withCluster(options, async (cluster) => {
    // All are found before any is changed, so a mistyped name changes nothing.
    const runs = new Map<string, StoredRun>();
    for (const run of await findEndedBefore(cluster, options)) runs.set(run.metadata.uid, run);
    for (const name of names) {
      const run = await findClusterRun(cluster, name, verb, options);
      runs.set(run.metadata.uid, run);
    }
    if (runs.size === 0) stderr.line(`No run in ${describePlace(cluster)} ended that long ago.`);

    let status: number = EXIT.success;
    for (const run of runs.values()) {
      const { name } = run.metadata;
      stderr.line(`${doing} ${name} in ${describePlace(cluster)}`, "dim");
      try {
        stdout.line(`${name} ${await changeRun(cluster.client, run, request)}`);
      } catch (error) {
        if (!(error instanceof ActionRefusal)) throw error;
        stderr.line(`error: cannot ${verb} ${name}: ${error.message}`, "red");
        status = EXIT.usage;
      }
    }
    return status;
  });
}

/** `run` is as the asker saw it. Resolves to what can be said of it afterwards. */
async function changeRun(client: KubeClient, run: StoredRun, request: ChangeRequest): Promise<string> {
  const { name, namespace, uid } = run.metadata;
  const target: Target = { resource: WORKFLOWS, namespace, name };
  try {
    if (request.change !== "delete") return describeEffect(request, await steer(client, target, run, request));
    await client.delete(target, { propagationPolicy: "Background", uid });
    const isHeld = [FINALIZERS.cleanup, FINALIZERS.artifacts].some((finalizer) =>
      hasFinalizer(run.metadata, finalizer),
    );
    return isHeld ? "will go once it is cleaned up" : "deleted";
  } catch (error) {
    if (isNotFound(error) || (request.change === "delete" && hasStatus(error, 409))) return "is already gone";
    throw error;
  }
}

async function steer(client: KubeClient, target: Target, run: StoredRun, request: ChangeRequest): Promise<Effect> {
  // A patch, unlike an update, cannot lose the race against a busy controller.
  const patch = async (spec: object): Promise<Effect> => {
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
  // A later Stop must not bring back the exit handler that a Terminate has ruled out.
  if (terminatedSpecSchema.safeParse(run.spec).success) return "unchanged";
  return patch({ shutdown: request.change === "stop" ? "Stop" : "Terminate" });
}
