// Adds the containers that move a pod's artifacts. They need no rights on the API: the kubelet brings them their
// request and their Secrets, which the step's own containers never see.
import { posix } from "node:path";
import {
  INPUT_FOLDER,
  MIRROR_FOLDER,
  REQUEST_FILE,
  REQUEST_FOLDER,
  SECRETS,
} from "../../../executor/transfers/container.ts";
import { secretProjections, secretsOf } from "../../../locations/secrets.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import {
  entryNameOf,
  FETCH_CONTAINER,
  SAVE_CONTAINER,
  type TransferRequest,
  transferRequestOf,
} from "../../../model/children/transfers.ts";
import { AGENT_IMAGE, ANNOTATION, HELPER_PREFIX, INPUT_VOLUME, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container, PodSpec, Volume, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { type Budget, captureMount, containerNamed, helperResources, verbatim } from "./helpers.ts";
import { identityFor, mirrorOf, mountAt, readableVolumeAt, targetOf } from "./transfer-access.ts";

const REQUEST_VOLUME = `${HELPER_PREFIX}transfers`;
const SCRATCH_VOLUME = `${HELPER_PREFIX}scratch`;
const BUDGET: Budget = {
  requests: { cpu: "50m", memory: "64Mi" },
  // Streaming needs less than half of this memory. The rest is for git.
  limits: { cpu: "1", memory: "512Mi" },
  fixed: { cpu: "500m", memory: "256Mi" },
};

/** A pod that moves nothing comes back as it is. One that stores files has yet to be wrapped. */
export function transferPod(pod: PodManifest): PodManifest {
  const request = transferRequestOf(pod);
  if (request === undefined) return pod;
  const spec = withSaver(withFetcher(pod.spec, request), request);
  const volumes = [...(spec.volumes ?? []), requestVolume(request), { name: SCRATCH_VOLUME, emptyDir: {} }];
  return { ...pod, spec: { ...spec, volumes } };
}

function requestVolume({ inputs, outputs, logs }: TransferRequest): Volume {
  const request = { path: REQUEST_FILE, fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.transfers}']` } };
  const secrets = secretProjections([...inputs, ...outputs, ...logs].flatMap(secretsOf), SECRETS);
  return { name: REQUEST_VOLUME, projected: { sources: [{ downwardAPI: { items: [request] } }, ...secrets] } };
}

function withFetcher(spec: PodSpec, request: TransferRequest): PodSpec {
  const { inputs, readers = [MAIN_CONTAINER], volume = INPUT_VOLUME } = request;
  if (inputs.length === 0) return spec;
  const main = containerNamed(spec, MAIN_CONTAINER);
  const targets = inputs.map(({ path }) => posix.resolve("/", path));
  const added = mountsFor(inputs, volume, main.volumeMounts ?? []);
  const used: string[] = [];
  const places = targets.map((target) => {
    const mount = mountAt([...(main.volumeMounts ?? []), ...added], target);
    if (mount === undefined || mount.readOnly) throw new PortError("denied", `${target} is in a read-only volume`);
    if (added.includes(mount)) return `${INPUT_FOLDER}/${mount.subPath}${target.slice(targetOf(mount).length)}`;
    used.push(targetOf(mount));
    return MIRROR_FOLDER + target;
  });

  const args = ["fetch", ...(identityFor(spec, main).isOtherUser ? ["--shared"] : []), ...places.map(verbatim)];
  const fetcher = agent(FETCH_CONTAINER, args, spec, main, used, { name: volume, mountPath: INPUT_FOLDER });
  const supplied = (container: Container): Container =>
    readers.includes(container.name)
      ? { ...container, volumeMounts: [...(container.volumeMounts ?? []), ...added] }
      : container;
  return {
    ...spec,
    initContainers: [fetcher, ...(spec.initContainers ?? []).map(supplied)],
    containers: spec.containers.map(supplied),
    volumes: spec.volumes?.some(({ name }) => name === volume)
      ? spec.volumes
      : [...(spec.volumes ?? []), { name: volume, emptyDir: {} }],
  };
}

/** One for each input that lies neither in a volume nor in another input. */
function mountsFor(inputs: TransferRequest["inputs"], name: string, volumes: readonly VolumeMount[]): VolumeMount[] {
  const mounts: VolumeMount[] = [];
  const targets = inputs.map((input) => ({
    mountPath: posix.resolve("/", input.path),
    subPath: entryNameOf(input, inputs),
  }));
  for (const { mountPath, subPath } of targets.toSorted((a, b) => a.mountPath.length - b.mountPath.length)) {
    if (mountPath === "/") throw new PortError("denied", "an input artifact cannot take the place of /");
    if (!mountAt([...volumes, ...mounts], mountPath)) mounts.push({ name, mountPath, subPath });
  }
  return mounts;
}

function withSaver(spec: PodSpec, { outputs, logs }: TransferRequest): PodSpec {
  const name = outputs.length > 0 ? MAIN_CONTAINER : logs[0]?.container;
  if (name === undefined) return spec;
  const step = containerNamed(spec, name);
  const used = outputs.flatMap(({ path }) => readableVolumeAt(spec, step, path) ?? []);
  return { ...spec, containers: [...spec.containers, agent(SAVE_CONTAINER, ["save"], spec, step, used, captureMount)] };
}

/** It sees the volumes that `step` has at `folders`. */
function agent(
  name: string,
  args: string[],
  spec: PodSpec,
  step: Container,
  folders: string[],
  mount: VolumeMount,
): Container {
  const { volumeMounts = [], ...variables } = mirrorOf(step, folders);
  return {
    name,
    image: AGENT_IMAGE,
    command: ["wakeless", "agent", ...args],
    ...variables,
    resources: helperResources(spec, BUDGET),
    securityContext: identityFor(spec, step).securityContext,
    volumeMounts: [
      { name: REQUEST_VOLUME, mountPath: REQUEST_FOLDER, readOnly: true },
      { name: SCRATCH_VOLUME, mountPath: "/tmp" },
      mount,
      ...volumeMounts,
    ],
  };
}
