// Templates that run as a pod. What only the API server would reject is a warning, since the step may never run.
import * as z from "zod";
import { parseJsonAs } from "../../../util/json.ts";
import { catching } from "../../../util/errors.ts";
import { HELPER_PREFIX, KILL_COMMAND_PREFIX } from "../../keys.ts";
import { patchPodSpec, PodSpecPatchError } from "../pod-patch.ts";
import { elide } from "../problem.ts";
import { isQuantity } from "../quantity.ts";
import type { Container, ObjectMeta, PodSpec, Volume } from "../schema/kubernetes.ts";
import type { Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { didYouMean } from "../suggest.ts";
import { DNS_LABEL, labelFault, nameFault } from "./names.ts";
import { hasType, ifSet, POD_TYPES, type Site, type SpecContext } from "./sites.ts";
import { hasTag } from "./tags.ts";

const commandSchema = z.array(z.string()).min(1);

type AnyContainer = Omit<Container, "name">;

export const RESTARTED = "may not be restarted by the kubelet, which would repeat the step outside its retryStrategy";

export function isRestarted({ restartPolicy = "Never", restartPolicyRules = [] }: AnyContainer): boolean {
  return restartPolicy !== "Never" || restartPolicyRules.length > 0;
}

export function checkPod({ spec, volumeNames, isReusable }: SpecContext, site: Site<Template>): void {
  const template = site.value;
  if (!hasType(template, POD_TYPES)) return;
  const isPatched = template.podSpecPatch !== undefined || spec.podSpecPatch !== undefined;
  const main = site.at(template.script ? "script" : "container");
  const containerSet = site.at("containerSet");
  const members = containerSet.at("containers").items();
  const workers: Site<AnyContainer>[] = main.value ? ifSet(main) : members;
  for (const worker of workers.filter(({ value }) => !value.image)) {
    // The `templateDefaults` of the workflow that imports a template may hold its image.
    worker.at("image").report(isReusable ? "warning" : "error", "may not be empty");
  }
  for (const worker of workers)
    if (isRestarted(worker.value) && !hasTag(worker.value.restartPolicy ?? "")) worker.error(RESTARTED);
  if (template.script && !template.script.source) main.warn("has no source");
  if ((main.value?.name || "main") !== "main")
    main.at("name").under("no-effect").warn('has no effect: the container is named "main"');

  const companions = [...site.at("initContainers").items(), ...site.at("sidecars").items()];
  warnOfBadNames(companions, new Set(containerSet.value ? members.map(({ value }) => value.name) : ["main"]));
  for (const companion of companions) {
    if (!isPatched && !companion.value.image) companion.at("image").warn("may not be empty");
  }
  refuseReservedNames([...members, ...companions]);

  const own = new Set(template.volumes?.map(({ name }) => name));
  const shared = containerSet.holding({ volumeMounts: containerSet.value?.volumeMounts });
  const containers: Site<AnyContainer>[] = [...workers, ...companions, shared];
  for (const container of containers) {
    checkMounts(container, volumeNames && !isPatched ? [own, volumeNames] : undefined);
    checkQuantities(container.at("resources"));
  }
  checkPodSettings(site, site.at("metadata"), isPatched ? undefined : (template.sidecars ?? []));
  checkPodSpecPatch(site.at("podSpecPatch"), [template]);
}

function refuseReservedNames(sites: readonly Site<{ name: string }>[]): void {
  for (const site of sites.filter(({ value }) => value.name.startsWith(HELPER_PREFIX))) {
    site.at("name").error(`names that start with "${HELPER_PREFIX}" are reserved`);
  }
}

function warnOfBadNames(sites: readonly Site<{ name: string }>[], taken: Set<string>): void {
  for (const site of sites) {
    const { name } = site.value;
    if (taken.has(name))
      site
        .at("name")
        .under("invalid-name")
        .warn(`'${elide(name)}' is not unique`);
    else if (!hasTag(name)) site.at("name").under("invalid-name").warn(nameFault(name, DNS_LABEL));
    taken.add(name);
  }
}

function checkMounts(container: Site<AnyContainer>, volumes: ReadonlySet<string>[] | undefined): void {
  const mounted = new Map<string, string>();
  for (const mount of container.at("volumeMounts").items()) {
    const { name, mountPath } = mount.value;
    const earlier = mounted.get(mountPath);
    if (earlier !== undefined) {
      mount.at("mountPath").error(`'${elide(mountPath)}' already mounted in volumeMounts.${elide(earlier)}`);
    }
    mounted.set(mountPath, name);
    if (!volumes || hasTag(name) || volumes.some((names) => names.has(name))) continue;
    const known = (): string[] => volumes.flatMap((names) => [...names]);
    mount
      .at("name")
      .under("unknown-volume")
      .warn(() => `volume '${elide(name)}' not found in workflow spec${didYouMean(name, known())}`, name);
  }
}

/** Argo cannot even read a manifest with a malformed quantity. */
export function checkQuantities(resources: Site<Container["resources"]>): void {
  for (const [, amount] of [...resources.at("requests").entries(), ...resources.at("limits").entries()]) {
    if (typeof amount.value === "number" || hasTag(amount.value) || isQuantity(amount.value)) continue;
    amount.error(`"${elide(amount.value)}" is not a quantity; write it like 500m, 2 or 1Gi`);
  }
}

/** What a template and a spec both say about pods. `sidecars` is undefined where they cannot all be known. */
export function checkPodSettings(
  site: Site<Template | WorkflowSpec>,
  metadata: Site<Pick<ObjectMeta, "labels" | "annotations"> | undefined>,
  sidecars: Template["sidecars"],
): void {
  checkQuantities(site.at("podResources"));
  checkVolumes(site.at("volumes").items());
  for (const [key, label] of metadata.at("labels").entries()) {
    if (!hasTag(key)) label.warn(labelFault(key, hasTag(label.value) ? "" : label.value));
  }
  for (const [key, annotation] of metadata.at("annotations").entries()) {
    if (!key.startsWith(KILL_COMMAND_PREFIX)) continue;
    const idle = annotation.under("no-effect");
    if (sidecars && !sidecars.some(({ name }) => KILL_COMMAND_PREFIX + name === key)) {
      idle.warn("has no effect but on a template's own sidecar: the kubelet stops the container, with SIGTERM");
    } else if (!hasTag(annotation.value) && !killCommandOf(annotation.value)) {
      idle.warn("has no effect unless it is a JSON list of strings");
    }
  }
}

/** `%d` stands for the number of the signal, which is SIGTERM. */
export function killCommandOf(annotation: string | undefined): string[] | undefined {
  if (annotation === undefined) return undefined;
  return parseJsonAs(commandSchema, annotation)?.map((word) => word.replaceAll("%d", "15"));
}

function checkVolumes(volumes: Site<Volume>[]): void {
  warnOfBadNames(volumes, new Set());
  refuseReservedNames(volumes);
  for (const volume of volumes) {
    const { name: _name, ...sources } = volume.value;
    if (Object.keys(sources).length > 1) volume.warn("may not specify more than 1 volume type");
  }
}

/** Tries a patch that has no tags on a pod with every container of the `governed` templates. */
export function checkPodSpecPatch(site: Site<string | undefined>, governed: readonly Template[]): void {
  const podSpecPatch = site.value;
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
  const patched = catching(PodSpecPatchError, () => patchPodSpec(pod, podSpecPatch));
  if (patched instanceof PodSpecPatchError) return site.warn(patched.message);
  for (const name of patched.skipped) {
    site
      .under("no-effect")
      .warn(`the part for Argo's "${name}" container has no effect: Wakeless runs no such container`, name);
  }
}
