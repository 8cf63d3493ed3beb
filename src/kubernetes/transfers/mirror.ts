// Which of a step's volumes hold its artifacts, and how another container comes to see them.
import { posix } from "node:path";
import { isWithin } from "../../artifacts/names.ts";
import type { Container, PodSpec, VolumeMount } from "../../manifest/schema/kubernetes.ts";
import { identityFor } from "./identity.ts";
import { MIRROR_FOLDER } from "./layout.ts";

export function targetOf({ mountPath }: VolumeMount): string {
  return posix.resolve("/", mountPath);
}

/** The innermost. */
export function mountAt(mounts: readonly VolumeMount[], path: string): VolumeMount | undefined {
  const holders = mounts.filter((mount) => isWithin(path, targetOf(mount)));
  return holders.toSorted((a, b) => targetOf(b).length - targetOf(a).length)[0];
}

/** Where the volume is mounted from which an output can be saved without being copied first. */
export function readableVolumeAt(spec: PodSpec, step: Container, path: string): string | undefined {
  if (!posix.isAbsolute(path) || identityFor(spec, step).isStranger) return undefined;
  const mount = mountAt(step.volumeMounts ?? [], posix.resolve(path));
  return mount && targetOf(mount);
}

/** The step's mounts at and beneath `folders`. */
export function mirrorOf(
  step: Container,
  folders: readonly string[],
): Pick<Container, "volumeMounts" | "env" | "envFrom"> {
  const volumeMounts = (step.volumeMounts ?? [])
    .filter((mount) => folders.some((folder) => isWithin(targetOf(mount), folder)))
    .map((mount) => ({ ...mount, mountPath: MIRROR_FOLDER + targetOf(mount), mountPropagation: undefined }));
  // The kubelet expands it from the container's own variables.
  const needsVariables = volumeMounts.some(({ subPathExpr }) => subPathExpr);
  return needsVariables ? { volumeMounts, env: step.env, envFrom: step.envFrom } : { volumeMounts };
}
