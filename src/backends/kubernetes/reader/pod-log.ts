// A container's log, from its pod.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { objectPath, PODS, type Query, type Target } from "../../../kube/resources.ts";
import { type ContainerStatus, type Pod, podSchema } from "../../../model/children/child.ts";
import { containersOf, isAlive, isHelper } from "../../../model/children/pod-facts.ts";
import { ANNOTATION, LABEL, MAIN_CONTAINER } from "../../../model/keys.ts";
import { hadPod, type LogPiece, type LogPlace, type LogRequest } from "../../../model/run/logs.ts";
import { hasEnded, type StoredRun } from "../../../model/run/stored-run.ts";
import { Bell } from "../../../util/waiting.ts";
import { counted } from "../../../util/words.ts";
import { reflect } from "./reflector.ts";

/** A reader that falls this far behind misses lines, so that it cannot fill the memory. */
const MAX_BACKLOG_LENGTH = 64 * 1024 * 1024;
/** What a kubelet answers, with status 200, once it has removed the container. */
const REMOVED = /^(unable to retrieve container logs for |failed to try resolving symlinks in path )/;

async function* streamText(
  client: KubeClient,
  path: string,
  query: Query,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const connection = new AbortController();
  const bell = new Bell();
  const state = { backlog: "", dropped: 0, isOver: false };
  const reading = client.stream(path, query, connection, (line) => {
    if (state.backlog.length > MAX_BACKLOG_LENGTH) state.dropped += 1;
    else state.backlog += `${line}\n`;
    bell.ring();
  });
  const end = (): void => {
    state.isOver = true;
    bell.ring();
  };
  reading.then(end, end);
  try {
    while (!signal.aborted && (!state.isOver || state.backlog !== "")) {
      if (state.backlog === "") await bell.heard(signal);
      const { backlog, dropped } = state;
      Object.assign(state, { backlog: "", dropped: 0 });
      if (backlog !== "") yield backlog;
      if (dropped > 0) yield `[wakeless: ${counted(dropped, "line")} left out, because the reader was too slow]\n`;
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
  const options = {
    client,
    collection: target,
    selectors,
    read: (item: unknown) => podSchema.parse(item),
    onTrouble: () => {},
  };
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
  { follow, tailLines }: LogRequest,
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

  const texts = streamText(
    client,
    `${objectPath(target)}/log`,
    { container: container.name, follow, tailLines },
    signal,
  );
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
