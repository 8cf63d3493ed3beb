// A resource template: act, wait for the conditions, read the outputs.
import { fromPlain } from "../../../expression/json.ts";
import { ApiError } from "../../../kube/api-error.ts";
import { type ExecutorTaskOf, MADE_OBJECTS_PATH, type MadeObjects } from "../../../model/children/executor-task.ts";
import { parseCondition, type Requirement } from "../../../model/manifest/resource/conditions.ts";
import { dryRunOf, isResourceAction, parseFlags, type ResourceAction } from "../../../model/manifest/resource/flags.ts";
import { messageOf } from "../../../util/errors.ts";
import type { ExecutorContext, TaskResult } from "../context.ts";
import { act, type ActionRequest } from "./act.ts";
import { stopObjects } from "./deleting.ts";
import { UnfitObjectError } from "./errors.ts";
import { follow } from "./follow.ts";
import { type Handled, type LiveObject, nameOf, readDocuments } from "./objects.ts";
import { checkOutputs, outputFiles } from "./outputs.ts";
import { openSession, type Session } from "./session.ts";

/** What the action has done so far. */
interface Progress {
  readonly handled: Handled[];
  /** A request may have made an object that is not among those. */
  isInDoubt: boolean;
}

export async function actOnResource(task: ExecutorTaskOf<"resource">, context: ExecutorContext): Promise<TaskResult> {
  const progress: Progress = { handled: [], isInDoubt: false };
  const result = await carryOut(task, context, progress).catch((error: unknown): TaskResult => ({
    failure: messageOf(error),
  }));
  if (task.mark === undefined || progress.isInDoubt) return result;
  return { ...result, files: { ...result.files, [MADE_OBJECTS_PATH]: JSON.stringify(madeAmong(progress.handled)) } };
}

function madeAmong(handled: readonly Handled[]): MadeObjects {
  return handled.flatMap(({ resource: { apiVersion, kind }, namespace, object, isNew }) => {
    const { name, uid } = object.metadata;
    return isNew && uid ? { apiVersion, kind, metadata: { name, namespace, uid } } : [];
  });
}

async function carryOut(
  task: ExecutorTaskOf<"resource">,
  context: ExecutorContext,
  progress: Progress,
): Promise<TaskResult> {
  const { resource, outputs } = task;
  const { action } = resource;
  // Whatever can be wrong with the template comes to light before anything is changed.
  if (!isResourceAction(action)) throw new Error(`resource.action cannot be '${action}'`);
  const flags = parseFlags(action, resource.flags ?? []);
  const success = parseCondition(resource.successCondition);
  const failure = parseCondition(resource.failureCondition);
  await checkOutputs(outputs);
  const request = await requestOf(task, action, context);

  const session = await openSession(context, flags);
  const { signal } = context;
  const { handled } = progress;
  try {
    progress.isInDoubt = true;
    for await (const each of act(session, request)) {
      handled.push(dryRunOf(flags) ? { ...each, isNew: false } : each);
      session.log(`${action}: ${nameOf(each)}`);
    }
    progress.isInDoubt = false;
    signal.throwIfAborted();
    const isSelection = flags.subjects.some(({ name }) => name === undefined);
    if (action === "get" && handled.length === 0 && success.length > 0) {
      throw new Error("no object was found that could meet the successCondition");
    }
    const objects = await awaitConditions(session, handled, { success, failure });
    return { files: await outputFiles(outputs, objects, isSelection && action === "get") };
  } catch (error) {
    const isRefusal = error instanceof ApiError && (error.status ?? 500) < 500;
    if (isRefusal || error instanceof UnfitObjectError) progress.isInDoubt = false;
    if (!signal.aborted) throw error;
    const started = resource.setOwnerReference ? handled.filter(({ isNew }) => isNew) : [];
    return { failure: ["stopped", ...(await stopObjects(session, started))].join("; ") };
  }
}

async function requestOf(
  task: ExecutorTaskOf<"resource">,
  action: ResourceAction,
  context: ExecutorContext,
): Promise<ActionRequest> {
  const { manifest = "", mergeStrategy, setOwnerReference } = task.resource;
  return {
    action,
    documents: readDocuments(task.manifestPath === undefined ? manifest : await context.readInput(task.manifestPath)),
    mergeStrategy: mergeStrategy || "strategic",
    owner: setOwnerReference && context.isInCluster ? task.owner : undefined,
    mark: task.mark,
  };
}

/** Every object must succeed, and the first to fail ends the wait for all. */
async function awaitConditions(
  session: Session,
  all: Handled[],
  { success, failure }: Record<"success" | "failure", readonly Requirement[]>,
): Promise<LiveObject[]> {
  const failedBy = (object: LiveObject): Requirement | undefined =>
    failure.find((requirement) => requirement.isMetBy(fromPlain(object)));
  const isDecided = (object: LiveObject): boolean =>
    failedBy(object) !== undefined || success.every((requirement) => requirement.isMetBy(fromPlain(object)));
  const over = new AbortController();
  const following = { ...session, signal: AbortSignal.any([session.signal, over.signal]) };

  const settle = async (handled: Handled): Promise<LiveObject> => {
    const isWaiting = !isDecided(handled.object);
    if (isWaiting) session.log(`waiting for ${nameOf(handled)}: ${success.map(({ text }) => text).join(", ")}`);
    const object = isWaiting ? await follow(handled, isDecided, following) : handled.object;
    if (!object) throw new Error(`${nameOf(handled)} was deleted before it met the successCondition`);
    const met = failedBy(object);
    if (met) throw new Error(`${nameOf(handled)}: failure condition '${met.text}' evaluated true`);
    return object;
  };
  return Promise.all(all.map(settle)).finally(() => over.abort());
}
