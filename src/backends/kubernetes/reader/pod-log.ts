// Logs from pods: of one container, or of all steps of a run as they start.
import { setMaxListeners } from "node:events";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { objectPath, PODS, type Query, type Target } from "../../../kube/resources.ts";
import { type ContainerStatus, type Pod, podSchema } from "../../../model/children/child.ts";
import { containersOf, isAlive, isHelper } from "../../../model/children/pod-facts.ts";
import type { Report } from "../../../model/feedback.ts";
import { ANNOTATION, LABEL, MAIN_CONTAINER } from "../../../model/keys.ts";
import { hadPod, type LogPiece, type LogPlace, type LogRequest } from "../../../model/run/logs.ts";
import { hasEnded, type StoredRun } from "../../../model/run/stored-run.ts";
import { messageOf } from "../../../util/errors.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import { Bell } from "../../../util/waiting.ts";
import type { TailObserver } from "../../backend.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { reflect } from "./reflector.ts";

/** A reader that falls this far behind is waited for, so that it cannot fill the memory. */
const MAX_BACKLOG_LENGTH = 64 * 1024;
const MAX_OPEN_LOGS = 64;
/** Once the run has ended, a log that stays silent this long is on a node that will not answer. */
const MAX_SILENCE_MS = 15_000;
/** What a kubelet answers, with status 200, once it has removed the container. */
const REMOVED = /^(unable to retrieve container logs for |failed to try resolving symlinks in path )/;

async function* streamLog(client: KubeClient, pod: Target, query: Query, signal: AbortSignal): AsyncGenerator<string> {
  const connection = new AbortController();
  const [bell, drained] = [new Bell(), new Bell()];
  const state = { backlog: "", isOver: false };
  const reading = client.stream(`${objectPath(pod)}/log`, query, connection, (line) => {
    state.backlog += `${line}\n`;
    bell.ring();
    return state.backlog.length > MAX_BACKLOG_LENGTH ? drained.heard(connection.signal) : undefined;
  });
  const end = (): void => {
    state.isOver = true;
    bell.ring();
  };
  reading.then(end, end);
  try {
    while (!signal.aborted && (!state.isOver || state.backlog !== "")) {
      if (state.backlog === "") await bell.heard(signal);
      const { backlog } = state;
      state.backlog = "";
      drained.ring();
      if (backlog !== "") yield backlog;
    }
    if (!signal.aborted) await reading;
  } finally {
    connection.abort();
  }
}

function containerOf(pod: Pod, name: string | undefined): ContainerStatus | undefined {
  const wanted = name ?? pod.metadata.annotations?.[ANNOTATION.defaultContainer] ?? MAIN_CONTAINER;
  const named = containersOf(pod).find((container) => container.name === wanted);
  return (
    named ?? (name === undefined ? pod.status.containerStatuses?.find((container) => !isHelper(container)) : undefined)
  );
}

function hasStarted(container: ContainerStatus | undefined): container is ContainerStatus {
  return Boolean(container?.state?.running ?? container?.state?.terminated?.startedAt);
}

/** With `follow`, it waits until the container has started, or never will. */
async function findPod(
  client: KubeClient,
  target: Target,
  place: LogPlace,
  follow: boolean,
  signal: AbortSignal,
): Promise<Pod | undefined> {
  if (!follow || hasEnded(place.node)) return podSchema.optional().parse(await client.get(target));
  const selectors = { fieldSelector: `metadata.name=${target.name}` };
  const options = { client, collection: target, selectors, read: (item: unknown) => podSchema.parse(item) };
  let isExpected = !hadPod(place.node);
  for await (const pods of reflect(options, signal)) {
    const [pod] = pods.values();
    if (pod ? !isAlive(pod) || hasStarted(containerOf(pod, place.container)) : !isExpected) return pod;
    isExpected &&= pod === undefined;
  }
  return undefined;
}

/** Returns false, having given nothing, if the pod or its container is no longer there to ask. */
export async function* readPodLog(
  client: KubeClient,
  { metadata: { namespace, uid } }: StoredRun,
  place: LogPlace,
  { follow, tailLines, podOptions }: LogRequest,
  signal: AbortSignal,
): AsyncGenerator<LogPiece, boolean, void> {
  const target = { resource: PODS, namespace, name: place.podName };
  const pod = await findPod(client, target, place, follow, signal);
  const isOwn = pod?.metadata.labels?.[LABEL.runUid] === uid;
  const container = isOwn ? containerOf(pod, place.container) : undefined;
  const names = isOwn ? containersOf(pod).map(({ name }) => name) : [];
  if (container === undefined && names.length > 0) {
    yield { missing: `Its pod has no container named ${place.container}. It has: ${names.join(", ")}.` };
    return true;
  }
  if (!hasStarted(container)) {
    const isYetToStart = !hasEnded(place.node) && (isOwn ? isAlive(pod) : !hadPod(place.node));
    if (isYetToStart) yield { missing: "It has not started yet." };
    return isYetToStart;
  }

  const texts = streamLog(client, target, { ...podOptions, container: container.name, follow, tailLines }, signal);
  try {
    // A running container may stay silent for hours, and its log is there.
    const first =
      container.state?.running && follow
        ? undefined
        : await texts.next().catch((error: unknown) => {
            if (!hasStatus(error, 400, 404)) throw error;
            return "gone" as const;
          });
    if (first === "gone" || (first?.done === false && REMOVED.test(first.value))) return false;
    yield { origin: "pod" };
    if (first?.done === false) yield { text: first.value };
    for await (const text of texts) yield { text };
    return true;
  } finally {
    await texts.return(undefined);
  }
}

/** It watches pods, not the run, so as to reach a log before podGC does. Best effort: a failure is only passed on. */
export function tailPods(client: KubeClient, run: RunRef, observer: TailObserver, report: Report): () => Promise<void> {
  const collection = { resource: PODS, namespace: run.namespace };
  const selectors = { labelSelector: `${LABEL.runUid}=${run.uid}` };
  const queue = new FairQueue(MAX_OPEN_LOGS);
  const readingsByUid = new Map<string, Promise<void>>();
  const patience = new AbortController();
  setMaxListeners(0, patience.signal);
  let silence: NodeJS.Timeout | undefined;

  const read = async (pod: Pod): Promise<void> => {
    const query = { container: MAIN_CONTAINER, follow: true };
    for await (const text of streamLog(client, { ...collection, name: pod.metadata.name }, query, patience.signal)) {
      silence?.refresh();
      observer.onText(pod, text);
    }
    silence?.refresh();
    patience.signal.throwIfAborted();
  };
  const onChanged = (object: unknown): void => {
    const pod = podSchema.parse(object);
    if (!hasStarted(containerOf(pod, MAIN_CONTAINER)) || readingsByUid.has(pod.metadata.uid)) return;
    const onEnd = (error?: unknown): void => observer.onEnd(pod, error);
    readingsByUid.set(pod.metadata.uid, queue.run("", () => read(pod)).then(onEnd, onEnd));
  };
  // The list at the end makes up for a watch that fails, and reports its own failure.
  const informer = new Informer({ client, collection, selectors, onChanged });
  void informer.start();

  return async () => {
    informer.stop();
    await client
      .list(collection, selectors, onChanged)
      .catch((error: unknown) =>
        report({ severity: "warning", message: `some output may be missing: ${messageOf(error)}` }),
      );
    silence = setTimeout(() => patience.abort(new Error("the cluster has stopped answering")), MAX_SILENCE_MS);
    await Promise.all(readingsByUid.values());
    clearTimeout(silence);
  };
}
