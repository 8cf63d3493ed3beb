// What the API server requires of a Job, mostly in its words, and the parts of a Job that Wakeless refuses.
import { HELPER_PREFIX, OUR_PREFIX } from "../../keys.ts";
import { isBlank } from "../data.ts";
import { elide } from "../problem.ts";
import { checkLabelsAndAnnotations, checkNames, DNS_LABEL, nameFault } from "../rules/names.ts";
import { checkQuantities } from "../rules/pods.ts";
import { checkPodFailurePolicy } from "../rules/policies.ts";
import type { Site } from "../rules/sites.ts";
import type { Container, ObjectMeta, PodSpec } from "../schema/kubernetes.ts";
import { didYouMean } from "../suggest.ts";
import { type DefaultedJobSpec, indexCountOf, indexRangesOf, type JobSpec, withJobDefaults } from "./job-schema.ts";

/** Each pod is a node of the run, so a Job is held to the size of a loop. */
const MAX_PODS = 100_000;
const REFUSED_FIELDS = ["manualSelector", "managedBy"] as const;
/** The API server writes a selector on one of these, so `kubectl get` shows it. */
const GENERATED_SELECTOR_KEYS = ["batch.kubernetes.io/controller-uid", "controller-uid"];

/** `name` is the Job's, if it is not generated. */
export function checkJobSpec(written: Site<JobSpec>, name: string | undefined): void {
  const site = written.holding(withJobDefaults(written.value));
  refuseFields(site);
  checkIndexes(site);
  checkSuccessPolicy(site);
  checkFailureHandling(site);
  checkPodMetadata(site.at("template").at("metadata"));
  checkPodSpec(site.at("template").at("spec"));
  const { completionMode, completions } = site.value;
  if (name && completionMode === "Indexed" && completions) {
    const fault = nameFault(`${name}-${completions - 1}`, DNS_LABEL);
    if (fault) site.findings.error(["metadata", "name"], `an Indexed Job gives its pods host names, and ${fault}`);
  }
}

/** A Job follows Kubernetes' rules alone, so Wakeless's additions to the workflow format would do nothing. */
export function refuseAdditions(metadata: Site<ObjectMeta | undefined>): void {
  for (const [key, annotation] of metadata.at("annotations").entries()) {
    if (key.startsWith(OUR_PREFIX)) refuse(annotation, "this annotation");
  }
}

function refuse(site: Site<unknown>, feature: string, advice?: string): void {
  site.report("refusal", `Wakeless does not support ${feature} in a Job${advice ? `: ${advice}` : ""}`);
}

function refuseFields(site: Site<DefaultedJobSpec>): void {
  const spec = site.value;
  for (const field of REFUSED_FIELDS) if (!isBlank(spec[field])) refuse(site.at(field), field);
  const { matchLabels = {}, matchExpressions = [] } = spec.selector ?? {};
  if (matchExpressions.length > 0 || Object.keys(matchLabels).some((key) => !GENERATED_SELECTOR_KEYS.includes(key))) {
    refuse(site.at("selector"), "a selector of your own");
  }
  for (const field of ["completions", "parallelism"] as const) {
    if ((spec[field] ?? 0) > MAX_PODS) refuse(site.at(field), `${field} above ${MAX_PODS}`);
  }
  if (spec.parallelism === 0 && spec.completions !== 0) {
    refuse(site.at("parallelism"), "parallelism 0", "it would never start a pod");
  }
}

function checkIndexes(site: Site<DefaultedJobSpec>): void {
  const spec = site.value;
  const { completionMode, completions, backoffLimitPerIndex, maxFailedIndexes } = spec;
  if (completionMode !== "Indexed") {
    for (const field of ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"] as const) {
      if (spec[field] !== undefined) site.at(field).error("requires indexed completion mode");
    }
  } else if (completions === undefined) {
    site.at("completions").error("is required when completion mode is Indexed");
  } else if ((maxFailedIndexes ?? 0) > completions) {
    site.at("maxFailedIndexes").error("must be less than or equal to completions");
  }
  if (maxFailedIndexes !== undefined && backoffLimitPerIndex === undefined) {
    site.at("backoffLimitPerIndex").error("is required when maxFailedIndexes is specified");
  }
}

function checkSuccessPolicy(site: Site<DefaultedJobSpec>): void {
  const { completions = Infinity } = site.value;
  for (const rule of site.at("successPolicy").at("rules").items()) {
    const { succeededIndexes, succeededCount } = rule.value;
    if (succeededIndexes === undefined && succeededCount === undefined) {
      rule.error("at least one of succeededCount or succeededIndexes must be specified");
    }
    const ranges = indexRangesOf(succeededIndexes ?? "");
    if (!ranges) {
      rule.at("succeededIndexes").error('must be indexes and ranges in increasing order, such as "1,3-5"');
    } else if ((ranges.at(-1)?.last ?? -1) >= completions) {
      rule.at("succeededIndexes").error("each index must be less than completions");
    } else if ((succeededCount ?? 0) > completions) {
      rule.at("succeededCount").error("must be less than or equal to completions");
    } else if (succeededIndexes !== undefined && (succeededCount ?? 0) > indexCountOf(ranges)) {
      rule.at("succeededCount").error("must be less than or equal to the number of succeededIndexes");
    }
  }
}

function checkFailureHandling(site: Site<DefaultedJobSpec>): void {
  const { podFailurePolicy: policy, backoffLimitPerIndex, podReplacementPolicy } = site.value;
  const podSpec = site.at("template").at("spec");
  const restartPolicy = podSpec.at("restartPolicy");
  if (restartPolicy.value !== "Never" && (policy || restartPolicy.value !== "OnFailure")) {
    restartPolicy.error(
      policy ? 'only "Never" is supported when podFailurePolicy is specified' : 'must be "Never" or "OnFailure"',
    );
  }
  if (!policy) return;

  checkPodFailurePolicy(site.at("podFailurePolicy"), new Set(containersOf(podSpec).map(({ value }) => value.name)));
  for (const rule of site.at("podFailurePolicy").at("rules").items()) {
    if (rule.value.action === "FailIndex" && backoffLimitPerIndex === undefined) {
      rule.at("action").error("requires the backoffLimitPerIndex to be set");
    }
  }
  if (podReplacementPolicy !== "Failed") {
    site.at("podReplacementPolicy").error('must be "Failed" when podFailurePolicy is specified');
  }
}

function checkPodMetadata(site: Site<ObjectMeta | undefined>): void {
  refuseAdditions(site);
  if (!isBlank(site.value?.finalizers)) refuse(site.at("finalizers"), "finalizers on pods");
  checkLabelsAndAnnotations(site, "error");
}

function containersOf(site: Site<PodSpec>): Site<Container>[] {
  return [...site.at("containers").items(), ...site.at("initContainers").items()];
}

function checkPodSpec(site: Site<PodSpec>): void {
  const spec = site.value;
  if (spec.containers.length === 0) site.at("containers").error("at least one container is required");
  if (!isBlank(spec.schedulingGates)) refuse(site.at("schedulingGates"), "schedulingGates");
  if ((spec.activeDeadlineSeconds ?? 1) < 1) site.at("activeDeadlineSeconds").error("must be at least 1");
  checkNames(site.at("volumes").items(), DNS_LABEL);
  checkNames(containersOf(site), DNS_LABEL);
  const volumeNames = new Set(spec.volumes?.map(({ name }) => name));
  for (const container of containersOf(site)) checkContainer(container, volumeNames);
}

function checkContainer(site: Site<Container>, volumeNames: ReadonlySet<string>): void {
  const { value } = site;
  if (!value.image) site.at("image").error("is required");
  if (value.name.startsWith(HELPER_PREFIX)) {
    refuse(site.at("name"), `container names that start with "${HELPER_PREFIX}"`);
  }
  checkQuantities(site.at("resources"));
  const mountPaths = new Set<string>();
  for (const mount of site.at("volumeMounts").items()) {
    const { name, mountPath } = mount.value;
    if (!volumeNames.has(name)) {
      mount.at("name").error(() => `Not found: "${elide(name)}"${didYouMean(name, volumeNames)}`);
    }
    if (mountPaths.has(mountPath)) mount.at("mountPath").error("must be unique");
    mountPaths.add(mountPath);
  }
}
