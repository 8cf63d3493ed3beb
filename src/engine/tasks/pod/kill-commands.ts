// Argo runs a sidecar's `kill-cmd-NAME` annotation in it. Here the kubelet does, as a `preStop` hook, which takes no
// right to exec.
import { KILL_COMMAND_PREFIX, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container, PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { killCommandOf } from "../../../model/manifest/rules/pods.ts";

export function withKillCommands(spec: PodSpec, annotations: Readonly<Record<string, string>>): PodSpec {
  const hooked = (container: Container): Container => {
    const command = killCommandOf(annotations[KILL_COMMAND_PREFIX + container.name]);
    if (!command || container.name === MAIN_CONTAINER) return container;
    return { ...container, lifecycle: { ...container.lifecycle, preStop: { exec: { command } } } };
  };
  return spec.containers.length > 1 ? { ...spec, containers: spec.containers.map(hooked) } : spec;
}
