// All that a container needs before it can start: its image, the pod's network, its environment and its mounts.
import { attendedOf } from "../../../../model/children/staging.ts";
import { ANNOTATION, ARGO_VOLUME } from "../../../../model/keys.ts";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { backoffMs, type BackoffPolicy } from "../../../../util/backoff.ts";
import { messageOf } from "../../../../util/errors.ts";
import { sleep } from "../../../../util/waiting.ts";
import { ImageError, type Launch, type PodNetwork } from "../../runtimes/runtime.ts";
import { environmentOf } from "../configuration/environment.ts";
import { outerFirst, type PodVolumes } from "../configuration/volumes.ts";
import { PortTakenError } from "../pod/host-ports.ts";
import { aborted, type PodContext } from "../pod/pod-context.ts";
import type { SharedNetwork } from "../pod/pod-network.ts";
import type { ArtifactSaver, FetchWorker } from "./transfers.ts";

const PULL_BACKOFF: BackoffPolicy = { initialDelayMs: 2000, maxDelayMs: 60_000 };
const PORT_BACKOFF: BackoffPolicy = { initialDelayMs: 100, maxDelayMs: 2000 };

/** What a pod's containers share. */
export interface PodServices {
  readonly volumes: PodVolumes;
  readonly network: SharedNetwork;
  readonly inputs: FetchWorker | undefined;
  readonly saver: ArtifactSaver;
}

export interface Configuration extends Pick<Launch, "image" | "env" | "mounts"> {
  readonly network: PodNetwork | undefined;
}

/**
 * Resolves to undefined once the pod is to end. As on a cluster, a container that cannot start waits for that: writing
 * it off is the engine's decision.
 */
export async function prepare(
  container: Container,
  { pod, machine, ending }: PodContext,
  services: PodServices,
  onWaiting: (reason: string, message: string) => void,
): Promise<Configuration | undefined> {
  const { name, image: named = "" } = container;
  // On the host a step could not reach Argo's folder, and is the quicker for not making it.
  const isUsed = attendedOf(pod).includes(name) || pod.metadata.annotations?.[ANNOTATION.reportsProgress] !== undefined;
  const isUnreachable = machine.runtime.name === "host" && !isUsed;
  const volumeMounts = container.volumeMounts?.filter((mount) => !isUnreachable || mount.name !== ARGO_VOLUME);
  for (let failures = 1; !ending.aborted; failures += 1) {
    let reason = "ErrImagePull";
    try {
      const image = (await machine.runtime.pull?.(container, machine.tracker, ending)) ?? named;
      reason = "CreateContainerError";
      const network = await services.network.open();
      reason = "CreateContainerConfigError";
      const env = environmentOf(pod, container, machine.supplied, machine.runtime.name);
      const mounts = outerFirst([
        ...services.volumes.mountsOf({ ...container, volumeMounts }, env),
        ...(services.inputs?.mountsOf(name) ?? []),
      ]);
      return ending.aborted ? undefined : { image, network, env, mounts };
    } catch (error) {
      if (ending.aborted) break;
      if (error instanceof ImageError) reason = error.reason;
      if (error instanceof PortTakenError && error.willBeFreed) reason = "ContainerCreating";
      onWaiting(reason, messageOf(error));
      if (reason === "ErrImagePull") {
        onWaiting("ImagePullBackOff", `Back-off pulling image "${named}": ErrImagePull: ${messageOf(error)}`);
      }
      const backoff = error instanceof PortTakenError ? PORT_BACKOFF : PULL_BACKOFF;
      const mayPass = error instanceof PortTakenError || reason === "ErrImagePull" || reason === "CreateContainerError";
      await (mayPass ? sleep(backoffMs(backoff, failures, Math.random()), ending) : aborted(ending));
    }
  }
  return undefined;
}
