// Rewrites a pod so that its outputs can be had with no shell in its image and no rights on the API.
import type { Annotated } from "../../../model/children/child.ts";
import { captureRequestOf, MAX_FILE_BYTES, MAX_RESULT_BYTES } from "../../../model/children/capture.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { captureMount, captureVolume, containerNamed, helperContainers, verbatim, wrapperCommand } from "./helpers.ts";
import { identityFor, readableVolumeAt } from "./transfer-access.ts";

/** The `musl` build is static, so it runs inside any image. */
export const DEFAULT_HELPER_IMAGE = "busybox:1.37.0-musl";

/** The kubelet shares this evenly among the termination messages of a pod's containers. */
const POD_MESSAGE_BYTES = 12 * 1024;
const HELPER_CONTAINERS = 2;
/** Room for containers that admission webhooks or `kubectl debug` add later. */
const UNFORESEEN_CONTAINERS = 5;

export interface WrapOptions {
  readonly helperImage: string;
  entrypointOf(image: string): Promise<ImageEntrypoint>;
}

/** The containers that have a log to archive, and `main` if it has outputs. */
export function wrappedContainersOf(pod: Annotated): Set<string> {
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const names = new Set(logs.map(({ container }) => container));
  return captureRequestOf(pod) !== undefined || outputs.length > 0 ? names.add(MAIN_CONTAINER) : names;
}

/** A pod that asks for no capture, and stores no files, comes back as it is. */
export async function wrapPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  const { spec } = pod;
  const names = wrappedContainersOf(pod);
  const [first, ...others] = [...names].map((name) => containerNamed(spec, name));
  if (first === undefined) return pod;

  const wrap = async (container: Container): Promise<Container> => ({
    ...container,
    command: [...wrapperCommand(container.name), ...wrapperParameters(pod, container)],
    args: await commandLineOf(container, options),
    volumeMounts: [...(container.volumeMounts ?? []), captureMount],
  });
  const containers = await Promise.all(spec.containers.map(async (each) => (names.has(each.name) ? wrap(each) : each)));
  const { installer, collector } = helperContainers(spec, [first, ...others], options.helperImage);
  return {
    ...pod,
    spec: {
      ...spec,
      initContainers: [installer, ...(spec.initContainers ?? [])],
      containers: names.has(MAIN_CONTAINER) ? [...containers, collector] : containers,
      volumes: [...(spec.volumes ?? []), captureVolume],
    },
  };
}

/** In the order in which wrapper.sh takes them. */
function wrapperParameters(pod: PodManifest, container: Container): string[] {
  const { spec } = pod;
  const isMain = container.name === MAIN_CONTAINER;
  const { result = false, files = [] } = (isMain ? captureRequestOf(pod) : undefined) ?? {};
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const artifacts = isMain ? outputs : [];
  const containers = (spec.initContainers?.length ?? 0) + spec.containers.length + HELPER_CONTAINERS;
  return (
    [
      container.terminationMessagePath || "/dev/termination-log",
      isMain ? container.terminationMessagePolicy || "File" : "Untouched",
      Math.floor(POD_MESSAGE_BYTES / (containers + UNFORESEEN_CONTAINERS)),
      result ? MAX_RESULT_BYTES : 0,
      MAX_FILE_BYTES,
      files.length,
      logs.some((log) => log.container === container.name) ? "yes" : "no",
      identityFor(spec, container).isOtherUser ? "yes" : "no",
      artifacts.length,
      ...files,
      ...artifacts.flatMap(({ path }) => [path, readableVolumeAt(spec, container, path) ?? ""]),
    ]
      .map(String)
      // No file has a NUL in its path, and no argument can carry one.
      .map((parameter) => (parameter.includes("\0") ? "" : verbatim(parameter)))
  );
}

/** What the container would have run. The kubelet expands variables in the manifest's words, but not in the image's. */
export async function commandLineOf(main: Container, options: WrapOptions): Promise<string[]> {
  const { command = [], args = [], image = "" } = main;
  if (command.length > 0) return [...command, ...args];
  const { entrypoint, cmd } = await options.entrypointOf(image);
  const commandLine = [...entrypoint.map(verbatim), ...(args.length > 0 ? args : cmd.map(verbatim))];
  if (commandLine.length === 0) {
    throw new PortError("denied", `image "${image}" has no entrypoint and no default command: give the step a command`);
  }
  return commandLine;
}
