// The pod for one attempt. It is created gated and with our finalizer, so that it can neither start before it is
// recorded nor vanish before its result is.
import type { PodManifest } from "../../../model/children/manifests.ts";
import { secretProgramsIn } from "../../../model/children/secret-programs.ts";
import { ANNOTATION, FINALIZERS, LABEL, MAIN_CONTAINER, withoutOurs } from "../../../model/keys.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { runGeneration } from "../../../model/run/generation.ts";
import { childMetadata, podMetadataFor } from "../../../model/run/ownership.ts";
import { podNameOf } from "../../../model/run/pod-name.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { fnv1a } from "../../../util/hash.ts";
import { canonicalJson } from "../../../util/json.ts";
import { statusOwnerOf } from "../../cleanup/artifacts/ownership.ts";
import type { Invocation } from "../../context/frame.ts";
import { resolveShared } from "../../scope/resolve.ts";
import type { RunState } from "../../state/run-state.ts";
import { transfersFor } from "./artifacts.ts";
import { orderFor } from "./containers.ts";
import { withKillCommands } from "./kill-commands.ts";
import type { PodPlan } from "./plan.ts";
import { podSpecFor } from "./spec.ts";

interface PodContent {
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
  /** Already gated. */
  readonly spec: PodSpec;
}

export function podManifestFor(invocation: Invocation, node: NodeStatus, plan: PodPlan): PodManifest {
  const { run, inExitHandler, inTeardown } = invocation.frame;
  const { template, capture } = plan;
  const shared = resolveShared(run.spec.podMetadata, plan.scope);
  const order = orderFor(plan);
  const transfers = transfersFor(run, node, plan);
  const { spec, annotations } = podSpecFor(invocation, node, plan);
  const secretPrograms = secretProgramsIn(spec);
  const shown = spec.containers.find(({ name }) => name === MAIN_CONTAINER) ?? spec.containers[0];
  const written = withoutOurs({ ...shared?.annotations, ...template.metadata?.annotations });
  return attemptManifest(run, node, {
    labels: {
      ...shared?.labels,
      ...template.metadata?.labels,
      ...(inExitHandler && { [LABEL.onExit]: "true" }),
      ...(inTeardown && { [LABEL.component]: "teardown" }),
    },
    annotations: {
      [ANNOTATION.defaultContainer]: shown?.name ?? MAIN_CONTAINER,
      ...written,
      ...(capture && { [ANNOTATION.capture]: JSON.stringify(capture) }),
      ...(transfers && {
        [ANNOTATION.transfers]: canonicalJson({ ...transfers, owner: statusOwnerOf(run.record.run) }),
      }),
      ...(order && { [ANNOTATION.order]: JSON.stringify(order) }),
      ...(secretPrograms && { [ANNOTATION.secretPrograms]: JSON.stringify(secretPrograms) }),
      ...(template.daemon && { [ANNOTATION.daemon]: "true" }),
      ...annotations,
    },
    spec: withKillCommands(spec, written),
  });
}

/** Adds what ties a pod to its attempt and its run. */
export function attemptManifest({ record }: RunState, node: NodeStatus, pod: PodContent): PodManifest {
  const { spec } = pod;
  const labels = { ...pod.labels, [LABEL.completed]: "false" };
  const annotations: Record<string, string> = {
    ...pod.annotations,
    [ANNOTATION.nodeName]: node.name,
    [ANNOTATION.nodeId]: node.id,
    [ANNOTATION.generation]: runGeneration(record.status),
  };
  // The deadline is left out, because the time that remains differs from one reconcile to the next.
  const content = JSON.stringify([labels, annotations, { ...spec, activeDeadlineSeconds: undefined }]);
  annotations[ANNOTATION.digest] = `${fnv1a(content)}-${content.length}`;

  const metadata = childMetadata(record.run, podNameOf(record.run.metadata.name, node), labels);
  const held = { ...metadata, annotations, finalizers: [FINALIZERS.result] };
  return { apiVersion: "v1", kind: "Pod", metadata: podMetadataFor(record.run, held), spec };
}
