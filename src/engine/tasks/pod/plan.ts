// A pod template with its tags resolved and its limits worked out.
import { extendScope, type Variables } from "../../../expression/layers.ts";
import type { Scope } from "../../../expression/scope.ts";
import { substituteLeniently } from "../../../expression/tags.ts";
import { keyOf } from "../../../model/children/address.ts";
import type { CaptureRequest } from "../../../model/children/capture.ts";
import type { ArtifactRepository } from "../../../model/manifest/schema/artifacts.ts";
import type { PodFailurePolicy, Template } from "../../../model/manifest/schema/template.ts";
import { isUncreated, type NodeStatus } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { Invocation } from "../../context/frame.ts";
import { durationMsOf, resolveFully, resolveShared } from "../../scope/resolve.ts";
import { limitsOf, type TimeLimits } from "../time-limits.ts";
import { renderField } from "./rendering.ts";

const DEFAULT_START_GRACE_PERIOD = "5m";

export interface PodPlan extends TimeLimits {
  readonly template: Template;
  readonly scope: Scope;
  readonly capture: CaptureRequest | undefined;
  readonly failurePolicy: PodFailurePolicy | undefined;
  readonly repository: ArtifactRepository | undefined;
  /** The keys that the template itself gives for its input artifacts. */
  readonly ownKeys: ReadonlySet<string>;
  /** Set if `main` does our own work, in our own image. */
  readonly isExecutorPod?: boolean;
}

/** With the variables that only a pod's template can read. May throw a `TemplateError`. */
export function podScope({ inputs, outputs }: Template, outer: Scope, podName: string): Scope {
  const variables: Variables = new Map([["pod.name", podName]]);
  const scope = extendScope(outer, variables);
  for (const { name, valueFrom: { path } = {} } of outputs?.parameters ?? []) {
    if (path !== undefined)
      variables.set(`outputs.parameters.${resolveFully(name, scope)}.path`, resolveFully(path, scope));
  }
  const artifacts = { inputs: inputs?.artifacts, outputs: outputs?.artifacts };
  for (const [side, list = []] of Object.entries(artifacts)) {
    for (const { name, path } of list) {
      if (path !== undefined)
        variables.set(`${side}.artifacts.${resolveFully(name, scope)}.path`, substituteLeniently(path, scope));
    }
  }
  return scope;
}

export function planPod(invocation: Invocation, node: NodeStatus, podName: string): PodPlan {
  const { spec, nodes, record } = invocation.frame.run;
  // The inputs are resolved already, and a retry's settings are not the pod's.
  const { inputs, retryStrategy: _retryStrategy, ...written } = invocation.template;
  const scope = podScope(invocation.template, invocation.scope, podName);
  // A pod that exists needs only its limits and outputs, and must not be stopped over a variable that has gone since.
  const template: Template = isUncreated(node)
    ? resolveFully(written, scope, renderField)
    : substituteLeniently(written, scope);

  const expiry = (field: "timeout" | "pendingTimeout"): number => {
    const duration = template[field];
    return duration === undefined ? Infinity : (timeOf(node.startedAt) ?? 0) + durationMsOf(field, duration);
  };
  const limitFields = [written.timeout, written.pendingTimeout, written.startGracePeriod ?? spec.startGracePeriod];
  const limits = limitsOf(nodes, node, limitFields, () => {
    const gracePeriod =
      template.startGracePeriod ?? resolveFully(spec.startGracePeriod, scope) ?? DEFAULT_START_GRACE_PERIOD;
    return {
      timeoutAt: expiry("timeout"),
      pendingTimeoutAt: Math.min(expiry("timeout"), expiry("pendingTimeout")),
      startGracePeriodMs: gracePeriod === "Never" ? Infinity : durationMsOf("startGracePeriod", gracePeriod),
    };
  });
  const files = [...new Set(template.outputs?.parameters?.flatMap(({ valueFrom }) => valueFrom?.path ?? []))];
  return {
    template,
    scope,
    capture: invocation.wantsResult || files.length > 0 ? { result: invocation.wantsResult, files } : undefined,
    failurePolicy: template.podFailurePolicy ?? resolveShared(spec.podFailurePolicy, scope),
    repository: record.status.artifactRepositoryRef?.artifactRepository,
    ownKeys: new Set(inputs?.artifacts?.flatMap((input) => substituteLeniently(keyOf(input) ?? [], scope))),
    ...limits,
  };
}
