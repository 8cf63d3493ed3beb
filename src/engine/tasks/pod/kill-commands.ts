// Argo runs a sidecar's `kill-cmd-NAME` annotation in it. Here the kubelet does, as a `preStop` hook, which takes no
// right to exec.
import * as z from "zod";
import { TemplateError } from "../../../model/errors.ts";
import { KILL_COMMAND_PREFIX, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container, PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { parseJsonAs } from "../../../util/json.ts";

const SIGTERM = "15";
const commandSchema = z.array(z.string()).min(1);

/** A hook that the container has already is kept. */
export function withKillCommands(spec: PodSpec, annotations: Readonly<Record<string, string>>): PodSpec {
  const hooked = (container: Container): Container => {
    const key = KILL_COMMAND_PREFIX + container.name;
    const written = annotations[key];
    if (written === undefined || container.name === MAIN_CONTAINER || container.lifecycle?.preStop) return container;
    const command = parseJsonAs(commandSchema, written)?.map((word) => word.replaceAll("%d", SIGTERM));
    if (!command) throw new TemplateError(`the annotation ${key} must be a JSON list of strings`);
    return { ...container, lifecycle: { ...container.lifecycle, preStop: { exec: { command } } } };
  };
  return spec.containers.length > 1 ? { ...spec, containers: spec.containers.map(hooked) } : spec;
}
