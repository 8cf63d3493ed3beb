// How a container that fetches or saves artifacts gets at the step's files: as which user, and through which mounts.
// It asks for no more than the step itself may have.
import { posix } from "node:path";
import { MIRROR_FOLDER } from "../../../executor/transfers/container.ts";
import { isWithin } from "../../../locations/files.ts";
import type { Container, PodSpec, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";

const IMAGE_UID = 65532;

export interface Identity {
  readonly securityContext: Container["securityContext"];
  /** Neither the step's user nor above file permissions, so files pass between them only if they are open to all. */
  readonly isOtherUser: boolean;
}

export function identityFor(spec: PodSpec, step: Container): Identity {
  const { capabilities, ...own } = step.securityContext ?? {};
  const { runAsUser, runAsGroup, runAsNonRoot, seLinuxOptions } = { ...spec.securityContext, ...own };
  const isConfined = capabilities?.drop?.some((name) => /^(ALL|(CAP_)?DAC_OVERRIDE)$/i.test(name)) ?? false;
  // A step that names no user may well be root. Only root can then write to its volumes and read what it leaves.
  const uid = runAsUser ?? (runAsNonRoot || isConfined ? IMAGE_UID : 0);
  return {
    isOtherUser: runAsUser === undefined && uid !== 0,
    securityContext: {
      runAsUser: uid,
      runAsGroup,
      runAsNonRoot: uid !== 0,
      seLinuxOptions,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], ...(uid === 0 && !isConfined && { add: ["DAC_OVERRIDE"] }) },
      seccompProfile: spec.securityContext?.seccompProfile ?? { type: "RuntimeDefault" },
    },
  };
}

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
  if (!posix.isAbsolute(path) || identityFor(spec, step).isOtherUser) return undefined;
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
  return { volumeMounts, ...variablesFor(volumeMounts, step) };
}

/**
 * What the kubelet needs to expand `subPathExpr`, which it does from the container's own variables. The step's others
 * stay away: its `PATH`, `NODE_OPTIONS` or `AWS_PROFILE` is not meant for our program.
 */
function variablesFor(mounts: readonly VolumeMount[], step: Container): Pick<Container, "env" | "envFrom"> {
  const wanted = new Set(mounts.flatMap(({ subPathExpr }) => referencesIn(subPathExpr)));
  if (wanted.size === 0) return {};
  const env: NonNullable<Container["env"]> = [];
  // A value can refer only to what comes before it, and all of `envFrom` comes first.
  for (const variable of (step.env ?? []).toReversed()) {
    if (!wanted.has(variable.name)) continue;
    env.unshift(variable);
    // An optional one may be absent, and then leaves the earlier value.
    const { configMapKeyRef, secretKeyRef } = variable.valueFrom ?? {};
    if (!(configMapKeyRef ?? secretKeyRef)?.optional) wanted.delete(variable.name);
    for (const name of referencesIn(variable.value)) wanted.add(name);
  }
  return wanted.size > 0 ? { env, envFrom: step.envFrom } : { env };
}

function referencesIn(text = ""): string[] {
  return Array.from(text.matchAll(/\$\(([^$()]*)\)/g), ([, name = ""]) => name);
}
