// The containers that a template asks for, and the order in which those of a container set run.
import type { ContainerOrder } from "../../../model/children/order.ts";
import { TemplateError } from "../../../model/errors.ts";
import { AGENT_IMAGE, HELPER_PREFIX, MAIN_CONTAINER, SCRIPT_PATH, SCRIPT_VOLUME } from "../../../model/keys.ts";
import type { Container, PodSpec, VolumeMount } from "../../../model/manifest/schema/kubernetes.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { durationMsOf, integerOf } from "../../scope/resolve.ts";
import type { PodPlan } from "./plan.ts";

const SCRIPT_MOUNT: VolumeMount = {
  name: SCRIPT_VOLUME,
  mountPath: SCRIPT_PATH.slice(0, SCRIPT_PATH.lastIndexOf("/")),
};

/** Those whose end is the step's end: `main`, or the members of a container set. */
export function workContainers({ container, script, containerSet }: Template): Container[] {
  if (containerSet) {
    return (containerSet.containers ?? []).map(({ dependencies: _dependencies, ...member }) => {
      const volumeMounts = [...(containerSet.volumeMounts ?? []), ...(member.volumeMounts ?? [])];
      return volumeMounts.length > 0 ? { ...member, volumeMounts } : member;
    });
  }
  if (!script) return [{ ...container, name: MAIN_CONTAINER }];
  const { source, ...fields } = script;
  const volumeMounts = [...(fields.volumeMounts ?? []), SCRIPT_MOUNT];
  const args = source ? [...(fields.args ?? []), SCRIPT_PATH] : fields.args;
  return [{ ...fields, name: MAIN_CONTAINER, args, volumeMounts }];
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

/** Undefined for any other template. Names may have come from tags, so what lint could not know is checked here. */
export function orderFor({ template: { containerSet }, capture }: PodPlan): ContainerOrder | undefined {
  if (!containerSet) return undefined;
  const { containers = [], retryStrategy: { retries = 1, duration } = {} } = containerSet;
  const after = new Map(containers.map(({ name, dependencies }) => [name, [...new Set(dependencies)]]));
  if (after.size === 0) throw new TemplateError("containerSet must have at least one container");
  if (after.size < containers.length) throw new TemplateError("containerSet.containers must have unique names");
  if (capture && !after.has(MAIN_CONTAINER)) {
    throw new TemplateError(`a containerSet with outputs must have a container named ${MAIN_CONTAINER}`);
  }
  refuseDeadlocks(after);
  return {
    after: Object.fromEntries(after),
    // As in Argo, `retries` counts the first try too.
    tries: Math.max(1, integerOf("containerSet.retryStrategy.retries", retries)),
    pauseMs: duration ? durationMsOf("containerSet.retryStrategy.duration", duration) : 0,
  };
}

/** Such containers would wait for ever. */
function refuseDeadlocks(after: ReadonlyMap<string, string[]>): void {
  const states = new Map<string, "open" | "checked">();
  const visit = (name: string, dependant: string): void => {
    if (states.get(name) === "checked") return;
    const dependencies = after.get(name);
    if (!dependencies) throw new TemplateError(`containerSet: ${dependant} depends on ${name}, which is not defined`);
    if (states.has(name)) throw new TemplateError(`containerSet: ${name} depends on itself, through ${dependant}`);
    states.set(name, "open");
    for (const dependency of dependencies) visit(dependency, name);
    states.set(name, "checked");
  };
  for (const name of after.keys()) visit(name, name);
}
