// A pod's network: one that the runtime gives it, or else a share of this machine's.
import type { Annotated } from "../../../../model/children/child.ts";
import { ANNOTATION } from "../../../../model/keys.ts";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { onceFulfilled } from "../../../../util/memoize.ts";
import { MACHINE_NETWORK } from "../../runtimes/machine-network.ts";
import type { PodNetwork } from "../../runtimes/runtime.ts";
import type { AdmittedPod } from "../configuration/downward.ts";
import { claimPorts } from "./host-ports.ts";
import { type PodContext, removeWithRetries } from "./pod-context.ts";

export function isDaemon({ metadata }: Annotated): boolean {
  return metadata.annotations?.[ANNOTATION.daemon] === "true";
}

export function isNativeSidecar({ restartPolicy }: Container): boolean {
  return restartPolicy === "Always";
}

export function hostnameOf({ spec, metadata }: AdmittedPod): string {
  return spec.hostname ?? metadata.name.slice(0, 63).replace(/[.-]+$/, "");
}

export interface SharedNetwork {
  /** Resolves to undefined for a pod that needs none. After a rejection, the next call tries again. */
  open(): Promise<PodNetwork | undefined>;
  /** Call it once nothing waits for `open`. */
  close(): Promise<void>;
}

export function sharedNetwork(context: PodContext): SharedNetwork {
  let network: PodNetwork | undefined;
  return {
    open: onceFulfilled(async () => {
      network = await openNetwork(context);
      if (network) context.pod.ip = network.ip;
      return network;
    }),
    close: () => removeWithRetries(context, () => network?.close?.()),
  };
}

async function openNetwork({ pod, machine, ending }: PodContext): Promise<PodNetwork | undefined> {
  const request = {
    pod: pod.spec,
    hostname: hostnameOf(pod),
    tracker: machine.tracker,
    isDaemon: isDaemon(pod),
    isServer: isServer(pod),
    isProbed: isProbed(pod),
  };
  const own = machine.runtime.openNetwork?.(request, ending);
  if (own !== undefined || !request.isServer) return own;
  const containers = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
  const release = await claimPorts(containers, { name: pod.metadata.name, isDaemon: request.isDaemon });
  return { ...MACHINE_NETWORK, close: async () => release() };
}

function isServer(pod: AdmittedPod): boolean {
  const { containers, initContainers = [] } = pod.spec;
  return isDaemon(pod) || containers.length > 1 || initContainers.some(isNativeSidecar) || isProbed(pod);
}

function isProbed({ spec: { containers, initContainers = [] } }: AdmittedPod): boolean {
  return [...initContainers.filter(isNativeSidecar), ...containers]
    .flatMap(({ startupProbe, readinessProbe, livenessProbe, lifecycle }) => [
      startupProbe,
      readinessProbe,
      livenessProbe,
      lifecycle?.postStart,
      lifecycle?.preStop,
    ])
    .some((action) => action?.httpGet ?? action?.tcpSocket);
}
