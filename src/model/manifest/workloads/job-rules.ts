// What the API server requires of a Job, mostly in its words, and the parts of a Job that Wakeless refuses.
import { HELPER_PREFIX, OUR_PREFIX } from "../../keys.ts";
import { isBlank } from "../data.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import { checkNames, DNS_LABEL, labelFault, nameFault, qualifiedNameFault } from "../rules/names.ts";
import { checkQuantities } from "../rules/pods.ts";
import { checkPodFailurePolicy } from "../rules/policies.ts";
import { type Site, sitesIn } from "../rules/sites.ts";
import type { Container, ObjectMeta, PodSpec } from "../schema/kubernetes.ts";
import { didYouMean } from "../suggest.ts";
import { type DefaultedJobSpec, type JobSpec, withJobDefaults } from "./job-schema.ts";

/** Each pod is a node of the run, so a Job is held to the size of a loop. */
const MAX_PODS = 100_000;
const REFUSED_FIELDS = ["suspend", "manualSelector", "successPolicy", "ttlSecondsAfterFinished", "managedBy"] as const;
/** The API server writes a selector on one of these, so `kubectl get` shows it. */
const GENERATED_SELECTOR_KEYS = ["batch.kubernetes.io/controller-uid", "controller-uid"];

/** `name` is the Job's, if it is not generated. */
export function checkJobSpec(findings: Findings, { value, path }: Site<JobSpec>, name: string | undefined): void {
  const site = { value: withJobDefaults(value), path };
  refuseFields(findings, site);
  checkIndexes(findings, site);
  checkFailureHandling(findings, site);
  checkPodMetadata(findings, { value: value.template.metadata ?? {}, path: [...path, "template", "metadata"] });
  checkPodSpec(findings, { value: value.template.spec, path: [...path, "template", "spec"] });

  const { completionMode, completions } = site.value;
  if (name && completionMode === "Indexed" && completions) {
    const fault = nameFault(`${name}-${completions - 1}`, DNS_LABEL);
    if (fault) findings.error(["metadata", "name"], `an Indexed Job gives its pods host names, and ${fault}`);
  }
}

/** A Job follows Kubernetes' rules alone, so Wakeless's additions to the workflow format would do nothing. */
export function refuseAdditions(findings: Findings, { value, path }: Site<ObjectMeta>): void {
  for (const key of Object.keys(value.annotations ?? {})) {
    if (key.startsWith(OUR_PREFIX)) refuse(findings, [...path, "annotations", key], "this annotation");
  }
}

function refuse(findings: Findings, path: Path, feature: string, advice?: string): void {
  findings.add("refusal", path, `Wakeless does not support ${feature} in a Job${advice ? `: ${advice}` : ""}`);
}

function refuseFields(findings: Findings, { value: spec, path }: Site<DefaultedJobSpec>): void {
  for (const field of REFUSED_FIELDS) if (!isBlank(spec[field])) refuse(findings, [...path, field], field);
  const { matchLabels = {}, matchExpressions = [] } = spec.selector ?? {};
  if (matchExpressions.length > 0 || Object.keys(matchLabels).some((key) => !GENERATED_SELECTOR_KEYS.includes(key))) {
    refuse(findings, [...path, "selector"], "a selector of your own");
  }
  for (const field of ["completions", "parallelism"] as const) {
    if ((spec[field] ?? 0) > MAX_PODS) refuse(findings, [...path, field], `${field} above ${MAX_PODS}`);
  }
  if (spec.parallelism === 0 && spec.completions !== 0) {
    refuse(findings, [...path, "parallelism"], "parallelism 0", "it would never start a pod");
  }
}

function checkIndexes(findings: Findings, { value: spec, path }: Site<DefaultedJobSpec>): void {
  const { completionMode, completions, backoffLimitPerIndex, maxFailedIndexes } = spec;
  if (completionMode !== "Indexed") {
    for (const field of ["backoffLimitPerIndex", "maxFailedIndexes"] as const) {
      if (spec[field] !== undefined) findings.error([...path, field], "requires indexed completion mode");
    }
  } else if (completions === undefined) {
    findings.error([...path, "completions"], "is required when completion mode is Indexed");
  } else if ((maxFailedIndexes ?? 0) > completions) {
    findings.error([...path, "maxFailedIndexes"], "must be less than or equal to completions");
  }
  if (maxFailedIndexes !== undefined && backoffLimitPerIndex === undefined) {
    findings.error([...path, "backoffLimitPerIndex"], "is required when maxFailedIndexes is specified");
  }
}

function checkFailureHandling(findings: Findings, { value: spec, path }: Site<DefaultedJobSpec>): void {
  const { podFailurePolicy: policy, template } = spec;
  const restartPath = [...path, "template", "spec", "restartPolicy"];
  if (template.spec.restartPolicy === "OnFailure" && !policy) {
    refuse(findings, restartPath, "restartPolicy OnFailure", "with Never, a new pod follows each failed one");
  } else if (template.spec.restartPolicy !== "Never") {
    findings.error(
      restartPath,
      policy ? 'only "Never" is supported when podFailurePolicy is specified' : 'must be "Never"',
    );
  }
  if (!policy) return;

  const policyPath = [...path, "podFailurePolicy"];
  const names = containersOf({ value: template.spec, path }).map(({ value }) => value.name);
  checkPodFailurePolicy(findings, policy, policyPath, new Set(names));
  for (const rule of sitesIn(policy.rules, [...policyPath, "rules"])) {
    if (rule.value.action === "FailIndex" && spec.backoffLimitPerIndex === undefined) {
      findings.error([...rule.path, "action"], "requires the backoffLimitPerIndex to be set");
    }
  }
  if (spec.podReplacementPolicy !== "Failed") {
    findings.error([...path, "podReplacementPolicy"], 'must be "Failed" when podFailurePolicy is specified');
  }
}

function checkPodMetadata(findings: Findings, site: Site<ObjectMeta>): void {
  const { value: metadata, path } = site;
  refuseAdditions(findings, site);
  if (!isBlank(metadata.finalizers)) refuse(findings, [...path, "finalizers"], "finalizers on pods");
  for (const [key, value] of Object.entries(metadata.labels ?? {})) {
    const fault = labelFault(key, value);
    if (fault) findings.error([...path, "labels", key], fault);
  }
  for (const key of Object.keys(metadata.annotations ?? {})) {
    const fault = qualifiedNameFault(key.toLowerCase());
    if (fault) findings.error([...path, "annotations", key], fault);
  }
}

function containersOf({ value, path }: Site<PodSpec>): Site<Container>[] {
  return (["containers", "initContainers"] as const).flatMap((list) => sitesIn(value[list], [...path, list]));
}

function checkPodSpec(findings: Findings, site: Site<PodSpec>): void {
  const { value: spec, path } = site;
  if (spec.containers.length === 0) findings.error([...path, "containers"], "at least one container is required");
  if (!isBlank(spec.schedulingGates)) refuse(findings, [...path, "schedulingGates"], "schedulingGates");
  if ((spec.activeDeadlineSeconds ?? 1) < 1) findings.error([...path, "activeDeadlineSeconds"], "must be at least 1");
  checkNames(findings, sitesIn(spec.volumes, [...path, "volumes"]), DNS_LABEL);
  checkNames(findings, containersOf(site), DNS_LABEL);
  const volumeNames = new Set(spec.volumes?.map(({ name }) => name));
  for (const container of containersOf(site)) checkContainer(findings, container, volumeNames);
}

function checkContainer(findings: Findings, { value, path }: Site<Container>, volumeNames: ReadonlySet<string>): void {
  if (!value.image) findings.error([...path, "image"], "is required");
  if (value.name.startsWith(HELPER_PREFIX)) {
    refuse(findings, [...path, "name"], `container names that start with "${HELPER_PREFIX}"`);
  }
  checkQuantities(findings, value.resources, [...path, "resources"]);
  const mountPaths = new Set<string>();
  for (const mount of sitesIn(value.volumeMounts, [...path, "volumeMounts"])) {
    const { name, mountPath } = mount.value;
    if (!volumeNames.has(name)) {
      findings.error([...mount.path, "name"], () => `Not found: "${elide(name)}"${didYouMean(name, volumeNames)}`);
    }
    if (mountPaths.has(mountPath)) findings.error([...mount.path, "mountPath"], "must be unique");
    mountPaths.add(mountPath);
  }
}
