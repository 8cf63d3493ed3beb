// A pod's network. In the container runtime that costs a container, so a plain step goes without.
import type { Annotated } from "../../../engine/children/annotation.ts";
import { ANNOTATION } from "../../../engine/keys.ts";
import type { Container } from "../../../manifest/schema/kubernetes.ts";
import { MACHINE_NETWORK } from "../../runtimes/machine-network.ts";
import type { PodNetwork } from "../../runtimes/runtime.ts";
import type { AdmittedPod } from "../configuration/downward.ts";
import { claimPorts } from "./machine-ports.ts";
import type { PodContext } from "./pod-context.ts";
import { insistOnRemoval } from "./waiting.ts";

export function isDaemon({ metadata }: Annotated): boolean {
  return metadata.annotations?.[ANNOTATION.daemon] === "true";
}

export function isNativeSidecar({ restartPolicy }: Container): boolean {
  return restartPolicy === "Always";
}

export function hostnameOf({ spec, metadata }: AdmittedPod): string {
  return spec.hostname ?? metadata.name.slice(0, 63).replace(/[.-]+$/, "");
}

export class SharedNetwork {
  readonly #context: PodContext;
  #opening: Promise<PodNetwork> | undefined;

  constructor(context: PodContext) {
    this.#context = context;
  }

  /** Resolves to undefined for a pod that needs none. After a rejection, the next call tries again. */
  async open(): Promise<PodNetwork | undefined> {
    const { pod } = this.#context;
    if (!needsNetwork(pod)) return undefined;
    const opening = (this.#opening ??= this.#open());
    try {
      const network = await opening;
      pod.ip = network.ip;
      return network;
    } catch (error) {
      if (this.#opening === opening) this.#opening = undefined;
      throw error;
    }
  }

  async close(): Promise<void> {
    const network = await this.#opening?.catch(() => undefined);
    await insistOnRemoval(this.#context, () => network?.close?.());
  }

  async #open(): Promise<PodNetwork> {
    const { pod, machine, ending } = this.#context;
    const request = { pod: pod.spec, hostname: hostnameOf(pod), traces: machine.traces, isDaemon: isDaemon(pod) };
    if (machine.runtime.openNetwork) return machine.runtime.openNetwork(request, ending);
    const containers = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
    const release = await claimPorts(containers, { name: pod.metadata.name, isDaemon: request.isDaemon });
    return { ...MACHINE_NETWORK, close: async () => release() };
  }
}

function needsNetwork(pod: AdmittedPod): boolean {
  const { containers, initContainers = [] } = pod.spec;
  if (isDaemon(pod) || containers.length > 1 || initContainers.some(isNativeSidecar)) return true;
  return containers
    .flatMap(({ startupProbe, readinessProbe, livenessProbe, lifecycle }) => [
      startupProbe,
      readinessProbe,
      livenessProbe,
      lifecycle?.postStart,
      lifecycle?.preStop,
    ])
    .some((action) => action?.httpGet ?? action?.tcpSocket);
}
