// The downward API: what a pod may ask about itself.
import { availableParallelism, totalmem } from "node:os";
import type { PodManifest } from "../../../../model/children/manifests.ts";
import { parseQuantity } from "../../../../model/manifest/quantity.ts";
import type { Container, EnvVar } from "../../../../model/manifest/schema/kubernetes.ts";
import { LOOPBACK } from "../../runtimes/machine-network.ts";

export const NODE_NAME = "local";

export interface AdmittedPod extends PodManifest {
  readonly uid: string;
  /** Set once the pod has a network. */
  ip?: string;
}

type Reference = Pick<NonNullable<EnvVar["valueFrom"]>, "fieldRef" | "resourceFieldRef">;

/** `container` is the one that asks, if the reference names none. */
export function downwardValue(pod: AdmittedPod, reference: Reference, container?: Container): string {
  if (reference.fieldRef) return fieldOf(pod, reference.fieldRef.fieldPath);
  if (!reference.resourceFieldRef) throw new Error("a local run has no such source of values");
  const { containerName, resource, divisor } = reference.resourceFieldRef;
  const containers = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])];
  const subject = containerName ? containers.find(({ name }) => name === containerName) : container;
  if (subject === undefined) throw new Error(`resourceFieldRef: container "${containerName ?? ""}" not found`);
  // Thousandths are whole numbers, so 700m / 1m does not round up to 701.
  const thousandths = (amount: number): number => Math.round(amount * 1000);
  return String(Math.ceil(thousandths(amountOf(subject, resource)) / thousandths(parseQuantity(divisor) || 1)));
}

function fieldOf({ metadata, spec, uid, ip }: AdmittedPod, path: string): string {
  const [, mapName, key] = /^metadata\.(labels|annotations)(?:\['(.+)'\])?$/.exec(path) ?? [];
  if (mapName !== undefined) {
    const entries = Object.entries((mapName === "labels" ? metadata.labels : metadata.annotations) ?? {});
    if (key !== undefined) return new Map(entries).get(key) ?? "";
    const lines = entries.map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    return lines.sort().join("\n");
  }
  if (/^status\.podIPs?$/.test(path)) return ip ?? LOOPBACK;
  if (/^status\.hostIPs?$/.test(path)) return LOOPBACK;
  const value = new Map([
    ["metadata.name", metadata.name],
    ["metadata.namespace", metadata.namespace],
    ["metadata.uid", uid],
    ["spec.nodeName", spec.nodeName ?? NODE_NAME],
    ["spec.serviceAccountName", spec.serviceAccountName ?? "default"],
  ]).get(path);
  if (value === undefined) throw new Error(`fieldRef: unsupported fieldPath: ${path}`);
  return value;
}

function amountOf({ resources }: Container, resource: string): number {
  const [, kind, name = ""] = /^(limits|requests)\.(cpu|memory|ephemeral-storage)$/.exec(resource) ?? [];
  if (kind === undefined) throw new Error(`resourceFieldRef: unsupported resource: ${resource}`);
  const limit = parseQuantity(resources?.limits?.[name]);
  if (kind === "requests") return parseQuantity(resources?.requests?.[name]) ?? limit ?? 0;
  return limit ?? { cpu: availableParallelism(), memory: totalmem() }[name] ?? 0;
}
