// Small workflows over two templates: `work`, and `echo`, whose script is its input.
import type { PodStatus } from "../../src/model/children/child.ts";
import { inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { scriptOf, type Stage } from "./stage.ts";

type Template = { name: string; [field: string]: unknown };

export const work = shell("work", "true");
export const echo = shell("echo", "{{inputs.parameters.text}}", inputs("text"));

export const step = (name: string, fields = {}) => ({ name, template: "work", ...fields });
export const say = (name: string, text: string, fields = {}) =>
  step(name, { template: "echo", arguments: parameters({ text }), ...fields });

export const steps = (groups: object[][], fields = {}, spec = {}, others: Template[] = []) =>
  workflow([{ name: "main", steps: groups, ...fields }, work, echo, ...others], spec);
export const dag = (tasks: object[], fields = {}, spec = {}, others: Template[] = []) =>
  workflow([{ name: "main", dag: { tasks }, ...fields }, work, echo, ...others], spec);

export const failing = (pattern: RegExp) => ({ behave: (name: string) => ({ exitCode: pattern.test(name) ? 1 : 0 }) });

export const outcomeOf = ({ run: { status } }: Stage) => [status?.phase, status?.message].filter(Boolean).join(": ");
export const timetableOf = ({ starts }: Stage) => Object.fromEntries(starts.map(({ step, second }) => [step, second]));
export const scriptsOf = ({ starts }: Stage) => starts.map(scriptOf);

export function configMap(name: string, data: object, type?: string, metadata = {}) {
  const labels = type ? { "workflows.argoproj.io/configmap-type": type } : {};
  return { kind: "ConfigMap", metadata: { name, labels, ...metadata }, data };
}

export function ready(podIP: string): { status: PodStatus } {
  return {
    status: { phase: "Running", podIP, containerStatuses: [{ name: "main", ready: true, state: { running: {} } }] },
  };
}

export function exited(exitCode: number): { status: PodStatus } {
  const containerStatuses = [{ name: "main", state: { terminated: { exitCode, reason: "Error" } } }];
  return { status: { phase: exitCode ? "Failed" : "Succeeded", containerStatuses } };
}
