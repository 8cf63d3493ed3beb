// The pod mutator: turns the engine's plain pod into the one that is created on a cluster.
import { type SecretKey, secretProjections, secretsOf } from "../../../locations/secrets.ts";
import {
  EXECUTOR_FOLDER,
  EXECUTOR_OUTPUT_FOLDER,
  EXECUTOR_SECRETS,
  EXECUTOR_TASK_FILE,
  type ExecutorTask,
  executorTaskOf,
} from "../../../model/children/executor-task.ts";
import { isForWindows, type PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE, ANNOTATION, ARGO_VOLUME, HELPER_PREFIX, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container, PodSpec, Volume } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { orderPod } from "./container-order.ts";
import { mapContainers, withProgressReporter } from "./helpers.ts";
import { stagePod } from "./staging.ts";
import { transferPod } from "./transfer-containers.ts";
import { type WrapOptions, wrapPod } from "./wrap.ts";

const REQUEST_VOLUME = `${HELPER_PREFIX}errand`;
const OUTPUT_VOLUME = `${HELPER_PREFIX}errand-outputs`;
/** A namespace with a quota takes no container without them. */
const RESOURCES = { requests: { cpu: "50m", memory: "64Mi" }, limits: { cpu: "1", memory: "512Mi" } };

/** The entrypoint of our own image, for which no registry is asked. */
export const AGENT_ENTRYPOINT: ImageEntrypoint = { entrypoint: ["wakeless"], cmd: [] };

/** Adds what a pod's annotations ask for. A plain step gets no further container. */
export async function mutatePod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  const ordered = await orderPod(mountExecutorTask(pod), options);
  // The wrapper goes on last, since it must outlast all tries of a container set's member.
  const wrapped = await wrapPod(stagePod(transferPod(ordered), options.helperImage), options);
  const isShared = ordered === pod && isLoneStep(wrapped.spec);
  const shared = isShared ? { ...wrapped, spec: { shareProcessNamespace: true, ...wrapped.spec } } : wrapped;
  return withProgressReporter(shared, options.helperImage);
}

/**
 * Linux drops a signal for process 1 unless that handles it, so a command in its place could neither be stopped nor
 * abort. In a shared namespace the pod's own idle process has that place, at no cost. A wrapper does the same for a step
 * with company, from which it is thus kept apart. A Job's pod, which has no volume of Argo's, stays as Kubernetes has it.
 */
function isLoneStep(spec: PodSpec): boolean {
  const { containers, initContainers = [], volumes = [], hostPID } = spec;
  const isAlone = containers.length === 1 && initContainers.every(({ restartPolicy }) => restartPolicy !== "Always");
  return isAlone && !hostPID && !isForWindows(spec) && volumes.some(({ name }) => name === ARGO_VOLUME);
}

/**
 * Gives an executor task its request and its Secrets as files, so that it needs no right to read either. What a
 * `podSpecPatch` has set is kept.
 */
function mountExecutorTask(pod: PodManifest): PodManifest {
  const task = executorTaskOf(pod);
  if (!task) return pod;
  const request = {
    path: EXECUTOR_TASK_FILE,
    fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.executorTask}']` },
  };
  const sources = [{ downwardAPI: { items: [request] } }, ...secretProjections(keysOf(task), EXECUTOR_SECRETS)];
  const volumes: Volume[] = [
    ...(pod.spec.volumes ?? []),
    { name: REQUEST_VOLUME, projected: { sources } },
    { name: OUTPUT_VOLUME, emptyDir: {} },
  ];
  const containers = pod.spec.containers.map((each) =>
    each.name === MAIN_CONTAINER ? withTaskMounts(each, pod.spec) : each,
  );
  return { ...pod, spec: { ...pod.spec, containers, volumes } };
}

function withTaskMounts(main: Container, pod: PodSpec): Container {
  const isRoot = (main.securityContext?.runAsUser ?? pod.securityContext?.runAsUser) === 0;
  return {
    ...main,
    resources: main.resources ?? (pod.resources?.limits ? undefined : RESOURCES),
    securityContext: {
      runAsNonRoot: !isRoot,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: pod.securityContext?.seccompProfile ?? { type: "RuntimeDefault" },
      ...main.securityContext,
    },
    volumeMounts: [
      ...(main.volumeMounts ?? []),
      { name: REQUEST_VOLUME, mountPath: EXECUTOR_FOLDER, readOnly: true },
      { name: OUTPUT_VOLUME, mountPath: EXECUTOR_OUTPUT_FOLDER },
    ],
  };
}

function keysOf(task: ExecutorTask): SecretKey[] {
  switch (task.type) {
    case "resource":
    case "delete-objects":
      return [];
    case "http":
      return (task.http.headers ?? []).flatMap(({ valueFrom }) => {
        const { name, key } = valueFrom?.secretKeyRef ?? {};
        return name && key ? { name, key } : [];
      });
    case "data":
      return secretsOf(task.source);
    case "delete-artifacts":
      return secretsOf(task.store);
  }
}

export type ExecutorSettings = Pick<Container, "env" | "resources" | "imagePullPolicy"> &
  Pick<PodManifest["spec"], "imagePullSecrets">;

/** For the containers of our own image. What a `podSpecPatch` has set is kept. */
export function withExecutorSettings(pod: PodManifest, settings: ExecutorSettings): PodManifest {
  const { env = [], resources, imagePullPolicy, imagePullSecrets = [] } = settings;
  const configured = (container: Container): Container => {
    const { name, image, env: own = [] } = container;
    if (image !== AGENT_IMAGE) return container;
    const added = env.filter((variable) => own.every((each) => each.name !== variable.name));
    const isSizedByUs = name.startsWith(HELPER_PREFIX) || container.resources === RESOURCES;
    return {
      ...(imagePullPolicy && { imagePullPolicy }),
      ...container,
      ...(added.length > 0 && { env: [...added, ...own] }),
      ...(resources && isSizedByUs && { resources }),
    };
  };
  const { containers, initContainers = [], imagePullSecrets: own = [] } = pod.spec;
  const pullsOurs = [...initContainers, ...containers].some(
    ({ name, image }) => image === AGENT_IMAGE || name.startsWith(HELPER_PREFIX),
  );
  const added = pullsOurs ? imagePullSecrets.filter(({ name }) => own.every((each) => each.name !== name)) : [];
  const spec = added.length > 0 ? { ...pod.spec, imagePullSecrets: [...own, ...added] } : pod.spec;
  return mapContainers({ ...pod, spec }, configured);
}

/** Puts the configured image in place of the name that stands for it. */
export function withAgentImage(pod: PodManifest, image: string | undefined): PodManifest {
  const named = (container: Container): Container => {
    if (container.image !== AGENT_IMAGE) return container;
    if (image !== undefined) return { ...container, image };
    throw new PortError(
      "denied",
      "artifacts, and resource, HTTP and data templates, need Wakeless's own image, and the controller has none: " +
        "set `image` in its configuration",
    );
  };
  return mapContainers(pod, named);
}
