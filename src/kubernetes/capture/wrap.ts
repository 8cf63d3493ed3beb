// Rewrites a pod so that its outputs can be had with no shell in its image and no rights on the API.
import {
  type CaptureRequest,
  captureRequestOf,
  MAX_FILE_BYTES,
  MAX_RESULT_BYTES,
} from "../../engine/children/capture.ts";
import type { PodManifest } from "../../engine/children/manifests.ts";
import { MAIN_CONTAINER } from "../../engine/keys.ts";
import type { Container, PodSpec } from "../../manifest/schema/kubernetes.ts";
import { PortError } from "../../runner/ports.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { captureMount, captureVolume, helperContainers, verbatim, WRAPPER_COMMAND } from "./helpers.ts";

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

/** A pod that asks for no capture comes back as it is. */
export async function wrapPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  const request = captureRequestOf(pod);
  if (request === undefined) return pod;
  const { spec } = pod;
  const main = spec.containers.find(({ name }) => name === MAIN_CONTAINER);
  if (main === undefined) {
    throw new PortError("denied", `outputs cannot be captured: the pod has no container named ${MAIN_CONTAINER}`);
  }
  const wrapped: Container = {
    ...main,
    command: [...WRAPPER_COMMAND, ...wrapperParameters(spec, main, request)],
    args: await commandLineOf(main, options),
    volumeMounts: [...(main.volumeMounts ?? []), captureMount],
  };
  const { installer, collector } = helperContainers(spec, main, options.helperImage);
  return {
    ...pod,
    spec: {
      ...spec,
      initContainers: [installer, ...(spec.initContainers ?? [])],
      containers: [...spec.containers.map((container) => (container === main ? wrapped : container)), collector],
      volumes: [...(spec.volumes ?? []), captureVolume],
    },
  };
}

/** In the order in which scripts/wrapper.sh takes them. */
function wrapperParameters(spec: PodSpec, main: Container, request: CaptureRequest): string[] {
  const containers = (spec.initContainers?.length ?? 0) + spec.containers.length + HELPER_CONTAINERS;
  return [
    main.terminationMessagePath || "/dev/termination-log",
    main.terminationMessagePolicy || "File",
    Math.floor(POD_MESSAGE_BYTES / (containers + UNFORESEEN_CONTAINERS)),
    request.result ? MAX_RESULT_BYTES : 0,
    MAX_FILE_BYTES,
    request.files.length,
    // No file has a NUL in its path, and no argument can carry one.
    ...request.files.map((path) => (path.includes("\0") ? "" : path)),
  ].map((parameter) => verbatim(String(parameter)));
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
