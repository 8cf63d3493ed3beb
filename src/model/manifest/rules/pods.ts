// Templates that run as a pod. What only the API server would reject is a warning, since the step may never run.
import { catching } from "../../../util/errors.ts";
import { HELPER_PREFIX } from "../../keys.ts";
import type { Findings } from "../findings.ts";
import { patchPodSpec, PodSpecPatchError } from "../pod-patch.ts";
import { elide, type Path } from "../problem.ts";
import { isQuantity } from "../quantity.ts";
import type { Container, PodSpec, Volume } from "../schema/kubernetes.ts";
import type { Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { didYouMean } from "../suggest.ts";
import { DNS_LABEL, labelFault, nameFault } from "./names.ts";
import { hasType, POD_TYPES, type Site, sitesIn, type SpecContext } from "./sites.ts";
import { hasTag } from "./tags.ts";

type AnyContainer = Omit<Container, "name">;

export function checkPod({ findings, spec, volumeNames, isReusable }: SpecContext, site: Site<Template>): void {
  const { value: template, path } = site;
  if (!hasType(template, POD_TYPES)) return;
  const isPatched = template.podSpecPatch !== undefined || spec.podSpecPatch !== undefined;
  const type = template.script ? "script" : "container";
  const main = template[type];
  const mainPath = [...path, type];
  const { containerSet } = template;
  const members = sitesIn(containerSet?.containers, [...path, "containerSet", "containers"]);
  const workers: Site<AnyContainer>[] = main ? [{ value: main, path: mainPath }] : members;

  for (const worker of workers.filter(({ value }) => !value.image)) {
    // The `templateDefaults` of the workflow that imports a template may hold its image.
    findings.add(isReusable ? "warning" : "error", [...worker.path, "image"], "may not be empty");
  }
  if (template.script && !template.script.source) findings.warn(mainPath, "has no source");
  if (main?.name && main.name !== "main")
    findings.warn([...mainPath, "name"], 'has no effect: the container is named "main"');

  const companions = (["initContainers", "sidecars"] as const).flatMap((list) =>
    sitesIn(template[list], [...path, list]),
  );
  checkCompanions(findings, companions, containerSet ? members.map(({ value }) => value.name) : ["main"], isPatched);
  refuseReservedNames(findings, [...members, ...companions]);

  const own = new Set(template.volumes?.map(({ name }) => name));
  const shared: Site<AnyContainer> = {
    value: { volumeMounts: containerSet?.volumeMounts },
    path: [...path, "containerSet"],
  };
  for (const container of [...workers, ...companions, shared]) {
    checkMounts(findings, container, volumeNames && !isPatched ? [own, volumeNames] : undefined);
    checkQuantities(findings, container.value.resources, [...container.path, "resources"]);
  }
  checkPodSettings(findings, site, template.metadata?.labels, [...path, "metadata", "labels"]);
  checkPodSpecPatch(findings, site, [template]);
}

function refuseReservedNames(findings: Findings, sites: readonly Site<{ name: string }>[]): void {
  for (const { path } of sites.filter(({ value }) => value.name.startsWith(HELPER_PREFIX))) {
    findings.error([...path, "name"], `names that start with "${HELPER_PREFIX}" are reserved`);
  }
}

function checkCompanions(
  findings: Findings,
  companions: Site<Container>[],
  others: string[],
  mayGainImage: boolean,
): void {
  warnOfBadNames(findings, companions, new Set(others));
  for (const { value, path } of mayGainImage ? [] : companions) {
    if (!value.image) findings.warn([...path, "image"], "may not be empty");
  }
}

function warnOfBadNames(findings: Findings, sites: readonly Site<{ name: string }>[], taken: Set<string>): void {
  for (const { value, path } of sites) {
    const { name } = value;
    const fault = taken.has(name) ? `'${elide(name)}' is not unique` : !hasTag(name) && nameFault(name, DNS_LABEL);
    if (fault) findings.warn([...path, "name"], fault);
    taken.add(name);
  }
}

function checkMounts(
  findings: Findings,
  container: Site<AnyContainer>,
  volumes: ReadonlySet<string>[] | undefined,
): void {
  const mounted = new Map<string, string>();
  for (const { value: mount, path } of sitesIn(container.value.volumeMounts, [...container.path, "volumeMounts"])) {
    const { name, mountPath } = mount;
    const earlier = mounted.get(mountPath);
    if (earlier !== undefined) {
      findings.error([...path, "mountPath"], `'${elide(mountPath)}' already mounted in volumeMounts.${elide(earlier)}`);
    }
    mounted.set(mountPath, name);
    if (!volumes || hasTag(name) || volumes.some((names) => names.has(name))) continue;
    const hint = (): string =>
      didYouMean(
        name,
        volumes.flatMap((names) => [...names]),
      );
    findings.warn([...path, "name"], () => `volume '${elide(name)}' not found in workflow spec${hint()}`, name);
  }
}

/** Argo cannot even read a manifest with a malformed quantity. */
export function checkQuantities(findings: Findings, resources: Container["resources"], path: Path): void {
  for (const bound of ["requests", "limits"] as const) {
    for (const [name, amount] of Object.entries(resources?.[bound] ?? {})) {
      if (typeof amount === "number" || hasTag(amount) || isQuantity(amount)) continue;
      findings.error([...path, bound, name], `"${elide(amount)}" is not a quantity; write it like 500m, 2 or 1Gi`);
    }
  }
}

/** What a template and a spec both say about pods. */
export function checkPodSettings(
  findings: Findings,
  { value, path }: Site<Template | WorkflowSpec>,
  labels: Record<string, string> | undefined,
  labelsPath: Path,
): void {
  checkQuantities(findings, value.podResources, [...path, "podResources"]);
  checkVolumes(findings, sitesIn(value.volumes, [...path, "volumes"]));
  for (const [key, label] of Object.entries(labels ?? {})) {
    const fault = hasTag(key) ? undefined : labelFault(key, hasTag(label) ? "" : label);
    if (fault) findings.warn([...labelsPath, key], fault);
  }
}

function checkVolumes(findings: Findings, volumes: Site<Volume>[]): void {
  warnOfBadNames(findings, volumes, new Set());
  refuseReservedNames(findings, volumes);
  for (const { value, path } of volumes) {
    const { name: _name, ...sources } = value;
    if (Object.keys(sources).length > 1) findings.warn(path, "may not specify more than 1 volume type");
  }
}

/** Tries a patch that has no tags on a pod with every container of the `governed` templates. */
export function checkPodSpecPatch(
  findings: Findings,
  { value: { podSpecPatch }, path }: Site<Template | WorkflowSpec>,
  governed: readonly Template[],
): void {
  if (podSpecPatch === undefined || hasTag(podSpecPatch)) return;
  const standIn = ({ name }: { name: string }): Container => ({ name, image: name });
  const others = governed.flatMap(({ sidecars = [], containerSet }) => [
    ...sidecars,
    ...(containerSet?.containers ?? []),
  ]);
  const pod: PodSpec = {
    containers: [{ name: "main" }, ...others].map(standIn),
    initContainers: governed.flatMap(({ initContainers }) => initContainers ?? []).map(standIn),
  };
  const at = [...path, "podSpecPatch"];
  const patched = catching(PodSpecPatchError, () => patchPodSpec(pod, podSpecPatch));
  if (patched instanceof PodSpecPatchError) return findings.warn(at, patched.message);
  for (const name of patched.skipped) {
    findings.warn(at, `the part for Argo's "${name}" container has no effect: Wakeless runs no such container`, name);
  }
}
