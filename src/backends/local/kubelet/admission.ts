// Turns a manifest into a stored object, or refuses it as an API server would.
import { randomUUID } from "node:crypto";
import type { Child, StoredMetadata } from "../../../model/children/child.ts";
import type { ChildManifest, PodManifest } from "../../../model/children/manifests.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { ANNOTATION, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { refusalsOfPod } from "../runtimes/compatibility/assessment.ts";
import type { RuntimeName } from "../runtimes/runtime.ts";
import { isObjectName } from "./folders.ts";
import { now, unscheduledStatus } from "./pod-status.ts";
import { isExecutorPod } from "./pod/pod-context.ts";

export const DEFAULT_GRACE_SECONDS = 30;

export function admit(manifest: ChildManifest, runtime: RuntimeName): Child {
  const { name } = manifest.metadata;
  const faults = isObjectName(name) ? [] : ["metadata.name: must be letters, digits, dashes and dots"];
  if (manifest.kind === "Pod") faults.push(...faultsOf(manifest.spec), ...refusalsOf(manifest, runtime));
  if (faults.length > 0) throw new PortError("denied", `${manifest.kind} "${name}" is invalid: ${faults.join("; ")}`);

  // Files would be written again with each change of the pod.
  const {
    [ANNOTATION.script]: _script,
    [ANNOTATION.files]: _files,
    ...annotations
  } = manifest.metadata.annotations ?? {};
  const metadata: StoredMetadata = {
    ...manifest.metadata,
    annotations,
    uid: randomUUID(),
    resourceVersion: "0",
    creationTimestamp: now(),
  };
  if (manifest.kind !== "Pod") return { kind: manifest.kind, metadata };

  const { nodeName, schedulingGates, activeDeadlineSeconds, terminationGracePeriodSeconds, volumes } = manifest.spec;
  return {
    kind: "Pod",
    metadata,
    spec: {
      nodeName,
      schedulingGates,
      activeDeadlineSeconds,
      terminationGracePeriodSeconds: terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
      volumes: volumes?.map(({ persistentVolumeClaim }) => (persistentVolumeClaim ? { persistentVolumeClaim } : {})),
    },
    status: schedulingGates?.length
      ? unscheduledStatus("SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates")
      : { phase: "Pending" },
  };
}

function refusalsOf(pod: PodManifest, runtime: RuntimeName): string[] {
  if (!isExecutorPod(pod)) return refusalsOfPod(pod.spec, runtime, transferRequestOf(pod)?.inputs);
  // An executor task's own container is not run, and is given its Secrets and inputs without any mount.
  const containers = pod.spec.containers.filter(({ name }) => name !== MAIN_CONTAINER);
  return refusalsOfPod({ ...pod.spec, containers }, runtime);
}

function faultsOf({ containers, initContainers = [], volumes = [] }: PodSpec): string[] {
  const all = [...initContainers, ...containers];
  const volumeNames = volumes.map(({ name }) => name);
  const repeated = (names: string[]): string[] => names.filter((name, index) => names.indexOf(name) !== index);
  return [
    ...(containers.length === 0 ? ["spec.containers: Required value"] : []),
    ...[...all, ...volumes].filter(({ name }) => !isObjectName(name)).map(({ name }) => `Invalid name: "${name}"`),
    ...[...repeated(all.map(({ name }) => name)), ...repeated(volumeNames)].map((name) => `Duplicate name: "${name}"`),
    ...all
      .flatMap(({ volumeMounts = [] }) => volumeMounts)
      .filter(({ name }) => !volumeNames.includes(name))
      .map(({ name }) => `volumeMounts: Not found: "${name}"`),
  ];
}
