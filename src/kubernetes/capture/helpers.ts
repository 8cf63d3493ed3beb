// The two containers and the volume that capturing adds to a pod.
import { HELPER_PREFIX } from "../../engine/keys.ts";
import type { Container, PodSpec, Volume, VolumeMount } from "../../manifest/schema/kubernetes.ts";
import collectorScript from "./scripts/collector.sh";
import installScript from "./scripts/install.sh";
import launchScript from "./scripts/launch.sh";
import wrapperScript from "./scripts/wrapper.sh";

export const COLLECTOR_CONTAINER = `${HELPER_PREFIX}collect`;
const INSTALLER_CONTAINER = `${HELPER_PREFIX}install`;
const HOME = "/.wakeless";
const NOBODY_UID = 65534;

export const captureVolume: Volume = { name: `${HELPER_PREFIX}capture`, emptyDir: {} };
export const captureMount: VolumeMount = { name: captureVolume.name, mountPath: HOME };
/** The start of the wrapper's command line. */
export const WRAPPER_COMMAND = [`${HOME}/bin/busybox`, "sh", `${HOME}/bin/wrapper`, HOME];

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
  return ["/bin/busybox", "sh", "-c", compact(script), "sh", HOME, ...parameters];
}

const INSTALL_COMMAND = shellCommand(installScript, "wrapper", compact(wrapperScript), "launch", compact(launchScript));
const COLLECT_COMMAND = shellCommand(collectorScript);

export function helperContainers(
  spec: PodSpec,
  main: Container,
  image: string,
): { installer: Container; collector: Container } {
  const common = { ...helperContainer(spec, main, image), volumeMounts: [captureMount] };
  return {
    installer: { name: INSTALLER_CONTAINER, command: INSTALL_COMMAND, ...common },
    collector: { name: COLLECTOR_CONTAINER, command: COLLECT_COMMAND, ...common },
  };
}

/** What every container of the helper image has. */
export function helperContainer(spec: PodSpec, main: Container, image: string): Omit<Container, "name"> {
  return {
    image,
    imagePullPolicy: "IfNotPresent",
    resources: helperResources(spec),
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

function helperResources(spec: PodSpec): Container["resources"] {
  // The helpers then share the pod's budget, which limits of their own might exceed.
  if (spec.resources?.limits !== undefined) return undefined;
  // One container whose requests are below its limits would cost the whole pod its Guaranteed class.
  if ([...(spec.initContainers ?? []), ...spec.containers].every(isGuaranteed)) {
    const fixed = { cpu: "100m", memory: "32Mi" };
    return { requests: fixed, limits: fixed };
  }
  // A tight CPU limit would slow the start of the container.
  return { requests: { cpu: "10m", memory: "16Mi" }, limits: { cpu: "500m", memory: "64Mi" } };
}

function isGuaranteed({ resources }: Container): boolean {
  return ["cpu", "memory"].every((name) => {
    const limit = resources?.limits?.[name];
    return limit !== undefined && String(resources?.requests?.[name] ?? limit) === String(limit);
  });
}
