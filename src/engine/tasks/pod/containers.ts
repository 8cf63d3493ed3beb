// The containers that a template asks for.
import { TemplateError } from "../../../model/errors.ts";
import { AGENT_IMAGE, HELPER_PREFIX, MAIN_CONTAINER, SCRIPT_PATH } from "../../../model/keys.ts";
import type { Container, PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { SCRIPT_MOUNT } from "./volumes.ts";

/** Those whose end is the step's end: `main`, or the members of a container set. */
export function workContainers({ container, script, containerSet }: Template): Container[] {
  if (containerSet) {
    return (containerSet.containers ?? []).map(({ dependencies: _dependencies, ...member }) => {
      const volumeMounts = [...(containerSet.volumeMounts ?? []), ...(member.volumeMounts ?? [])];
      return volumeMounts.length > 0 ? { ...member, volumeMounts } : member;
    });
  }
  if (!script) return [{ ...container, name: MAIN_CONTAINER }];
  const { source: _, ...fields } = script;
  const volumeMounts = [...(fields.volumeMounts ?? []), SCRIPT_MOUNT];
  return [{ ...fields, name: MAIN_CONTAINER, args: [...(fields.args ?? []), SCRIPT_PATH], volumeMounts }];
}

/** Sidecars or init containers. One that mirrors gets each mount of the work whose path it has not taken itself. */
export function companions(written: Template["sidecars"], work: readonly Container[]): Container[] {
  return (written ?? []).map(({ mirrorVolumeMounts, ...container }) => {
    if (!mirrorVolumeMounts) return container;
    const volumeMounts = [...(container.volumeMounts ?? [])];
    for (const mount of work.flatMap((source) => source.volumeMounts ?? [])) {
      if (volumeMounts.every(({ mountPath }) => mountPath !== mount.mountPath)) volumeMounts.push(mount);
    }
    return { ...container, volumeMounts };
  });
}

/** A container that passed for one of our helpers would have its failure overlooked. */
export function refuseReservedNames({ initContainers = [], containers }: PodSpec, isExecutorPod: boolean): void {
  for (const { name, image } of [...initContainers, ...containers]) {
    if (name.startsWith(HELPER_PREFIX)) {
      throw new TemplateError(`container ${name}: names that start with ${HELPER_PREFIX} are reserved`);
    }
    if (image === AGENT_IMAGE && !(isExecutorPod && name === MAIN_CONTAINER)) {
      throw new TemplateError(`container ${name}: the image name ${AGENT_IMAGE} is reserved`);
    }
  }
}
