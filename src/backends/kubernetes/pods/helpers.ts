// The containers and the volume that capturing outputs and progress adds to a pod.
import { CAPTURE_FOLDER, homeOf } from "../../../executor/capture/frames.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { INSTALLER_CONTAINER } from "../../../model/children/wrappers.ts";
import {
  ANNOTATION,
  ARGO_FOLDER,
  ARGO_VOLUME,
  HELPER_PREFIX,
  MAIN_CONTAINER,
  PROGRESS_CONTAINER,
  PROGRESS_FILE,
} from "../../../model/keys.ts";
import type { Container, PodSpec, Volume, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import collectorScript from "../../../executor/capture/collector.sh";
import installScript from "../../../executor/capture/install.sh";
import launchScript from "../../../executor/capture/launch.sh";
import progressScript from "../../../executor/capture/progress.sh";
import wrapperScript from "../../../executor/capture/wrapper.sh";

export const COLLECTOR_CONTAINER = `${HELPER_PREFIX}collect`;
const NOBODY_UID = 65534;

/** `fixed` is both request and limit, in a Guaranteed pod. */
export type Budget = Record<"requests" | "limits" | "fixed", { cpu: string; memory: string }>;

const BUDGET: Budget = {
  requests: { cpu: "10m", memory: "16Mi" },
  // A tight CPU limit would slow the start of the container.
  limits: { cpu: "500m", memory: "64Mi" },
  fixed: { cpu: "100m", memory: "32Mi" },
};

export const captureVolume: Volume = { name: `${HELPER_PREFIX}capture`, emptyDir: {} };
export const captureMount: VolumeMount = { name: captureVolume.name, mountPath: CAPTURE_FOLDER };

/** The start of the wrapper's command line. */
export function wrapperCommand(container: string): string[] {
  return [`${CAPTURE_FOLDER}/bin/busybox`, "sh", `${CAPTURE_FOLDER}/bin/wrapper`, verbatim(homeOf(container))];
}

export function containerNamed(spec: PodSpec, name: string): Container {
  const container = spec.containers.find((each) => each.name === name);
  if (container !== undefined) return container;
  throw new PortError("denied", `files cannot be passed in or out: the pod has no container named ${name}`);
}

/** Init containers too. */
export function mapContainers(pod: PodManifest, change: (container: Container) => Container): PodManifest {
  const { containers, initContainers } = pod.spec;
  const spec = { ...pod.spec, containers: containers.map(change) };
  return { ...pod, spec: initContainers ? { ...spec, initContainers: initContainers.map(change) } : spec };
}

/** Keeps the kubelet from expanding `$(NAME)` and `$$` in a word of a command. */
export function verbatim(word: string): string {
  return word.replaceAll("$", () => "$$");
}

/** Each pod carries the scripts, so comments and indentation stay behind. */
export function compact(script: string): string {
  const lines = script.split("\n").map((line) => line.trim());
  return verbatim(lines.filter((line) => line !== "" && !line.startsWith("#")).join("\n"));
}

function shellCommand(script: string, ...parameters: string[]): string[] {
  return ["/bin/busybox", "sh", "-c", compact(script), "sh", CAPTURE_FOLDER, ...parameters];
}

const INSTALL_COMMAND = shellCommand(installScript, compact(wrapperScript), compact(launchScript));
const COLLECT_COMMAND = shellCommand(collectorScript);

export function helperContainers(
  spec: PodSpec,
  wrapped: readonly [Container, ...Container[]],
  image: string,
): { installer: Container; collector: Container } {
  const common = { ...helperContainer(spec, wrapped[0], image), volumeMounts: [captureMount] };
  const homes = wrapped.map(({ name }) => verbatim(homeOf(name)));
  return {
    installer: { name: INSTALLER_CONTAINER, command: [...INSTALL_COMMAND, ...homes], ...common },
    collector: { name: COLLECTOR_CONTAINER, command: COLLECT_COMMAND, ...common },
  };
}

/** The kubelet stops a native sidecar by itself, so it takes no write of ours. */
export function withProgressReporter(pod: PodManifest, image: string): PodManifest {
  const { spec, metadata } = pod;
  const isWanted = metadata.annotations?.[ANNOTATION.reportsProgress] !== undefined;
  if (!isWanted || !spec.volumes?.some(({ name }) => name === ARGO_VOLUME)) return pod;
  const reporter: Container = {
    ...helperContainer(spec, containerNamed(spec, MAIN_CONTAINER), image),
    name: PROGRESS_CONTAINER,
    restartPolicy: "Always",
    command: ["/bin/busybox", "sh", "-c", compact(progressScript), "sh", `${ARGO_FOLDER}/${PROGRESS_FILE}`],
    volumeMounts: [{ name: ARGO_VOLUME, mountPath: ARGO_FOLDER, readOnly: true }],
  };
  return { ...pod, spec: { ...spec, initContainers: [...(spec.initContainers ?? []), reporter] } };
}

/** What every container of the helper image has. */
export function helperContainer(spec: PodSpec, main: Container, image: string): Omit<Container, "name"> {
  return {
    image,
    imagePullPolicy: "IfNotPresent",
    resources: helperResources(spec, BUDGET),
    securityContext: {
      // A cluster that hands out UID ranges accepts the step's own. Root (0) will not do.
      runAsUser: main.securityContext?.runAsUser || spec.securityContext?.runAsUser || NOBODY_UID,
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
  };
}

export function helperResources(spec: PodSpec, { requests, limits, fixed }: Budget): Container["resources"] {
  // The helpers then share the pod's budget, which limits of their own might exceed.
  if (spec.resources?.limits !== undefined) return undefined;
  // One container whose requests are below its limits would cost the whole pod its Guaranteed class.
  const isFixed = [...(spec.initContainers ?? []), ...spec.containers].every(isGuaranteed);
  return isFixed ? { requests: fixed, limits: fixed } : { requests, limits };
}

function isGuaranteed({ resources }: Container): boolean {
  return ["cpu", "memory"].every((name) => {
    const limit = resources?.limits?.[name];
    return limit !== undefined && String(resources?.requests?.[name] ?? limit) === String(limit);
  });
}
