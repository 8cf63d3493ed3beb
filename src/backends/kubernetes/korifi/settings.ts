// What an operator decides for every Korifi task, including the template for its pod.
import * as z from "zod";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { LABEL, MAIN_CONTAINER, OUR_PREFIX, SCHEDULING_GATE } from "../../../model/keys.ts";
import type { Findings } from "../../../model/manifest/findings.ts";
import { applyPodSpecPatch, PodSpecPatchError } from "../../../model/manifest/pod-patch.ts";
import type { Path } from "../../../model/manifest/problem.ts";
import { labelFault, qualifiedNameFault } from "../../../model/manifest/rules/names.ts";
import { anyObject } from "../../../model/manifest/schema/fields.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import { labelsAndAnnotations } from "../../../model/manifest/schema/kubernetes/meta.ts";

export const podTemplateSchema = z.strictObject({ metadata: labelsAndAnnotations, spec: anyObject });

type PodTemplate = z.infer<typeof podTemplateSchema>;

export interface KorifiSettings {
  /** How long a finished task's pod, and so its log, is kept. */
  readonly podTtlMs: number;
  /** Unset leaves it to the engine. */
  readonly startGracePeriodMs: number | undefined;
  /** For an image that would run as root. */
  readonly runAsUser: number;
  /** By name. The kubelet cannot tell that a user is not root unless it has a number. */
  readonly userIds: ReadonlyMap<string, number>;
  readonly podTemplate: PodTemplate;
}

const PROBE_WORD = "wakeless-probe";
const PROBE: PodSpec = {
  restartPolicy: "Never",
  schedulingGates: [{ name: SCHEDULING_GATE }],
  containers: [{ name: MAIN_CONTAINER, image: PROBE_WORD, command: [PROBE_WORD] }],
};

export function applyPodTemplate(pod: PodManifest, { metadata, spec }: PodTemplate): PodManifest {
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      labels: { ...metadata?.labels, ...pod.metadata.labels },
      annotations: { ...metadata?.annotations, ...pod.metadata.annotations },
    },
    spec: spec ? applyPodSpecPatch(pod.spec, JSON.stringify(spec)) : pod.spec,
  };
}

/** A fault in the template would fail every task, so it is tried on a pod before any runs. */
export function checkPodTemplate({ metadata, spec = {} }: PodTemplate, findings: Findings, at: Path): void {
  for (const section of ["labels", "annotations"] as const) {
    for (const [key, value] of Object.entries(metadata?.[section] ?? {})) {
      const isReserved = key.startsWith(OUR_PREFIX) || key === LABEL.instanceId;
      const fault = section === "labels" ? labelFault(key, value) : qualifiedNameFault(key.toLowerCase());
      if (isReserved || fault) findings.error([...at, "metadata", section, key], fault ?? "is Wakeless's to set");
    }
  }
  try {
    for (const fault of faultsOf(applyPodSpecPatch(PROBE, JSON.stringify(spec)))) {
      findings.error([...at, "spec"], fault);
    }
  } catch (error) {
    if (!(error instanceof PodSpecPatchError)) throw error;
    findings.error([...at, "spec"], error.message.replace(/^invalid podSpecPatch: /, ""));
  }
}

function* faultsOf({ containers, nodeName, restartPolicy, schedulingGates }: PodSpec): Generator<string> {
  const main = containers.find(({ name }) => name === MAIN_CONTAINER);
  if (main?.image !== PROBE_WORD || main.command?.join() !== PROBE_WORD || main.args) {
    yield `must leave the image, command and args of "${MAIN_CONTAINER}" to the task`;
  }
  if (restartPolicy !== "Never" || main?.restartPolicy || main?.restartPolicyRules) {
    yield "must leave restartPolicy alone, or a task could run twice";
  }
  if (nodeName) yield "must not set nodeName; use nodeSelector";
  if (!schedulingGates?.some(({ name }) => name === SCHEDULING_GATE)) {
    yield `must keep the scheduling gate ${SCHEDULING_GATE}`;
  }
}
