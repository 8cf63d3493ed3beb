// Builders for Jobs and their failure policies.
import { SHELL_IMAGE } from "./workflows.ts";

export function container(name: string, script = "true", fields = {}) {
  return { name, image: SHELL_IMAGE, command: ["sh", "-c", script], ...fields };
}

export function job(spec = {}, pod = {}, name = "test") {
  const template = { spec: { restartPolicy: "Never", containers: [container("worker")], ...pod } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec: { template, ...spec } };
}

export function indexed(completions: number, parallelism = completions) {
  return { completionMode: "Indexed", completions, parallelism };
}

export function onExit(action: string, operator: string, values: number[], containerName?: string) {
  return { action, onExitCodes: { operator, values, containerName } };
}

export function onDisruption(action: string, status?: string) {
  return { action, onPodConditions: [{ type: "DisruptionTarget", status }] };
}

export function policy(...rules: object[]) {
  return { podFailurePolicy: { rules } };
}

export function succeedsWith(...rules: object[]) {
  return { successPolicy: { rules } };
}
