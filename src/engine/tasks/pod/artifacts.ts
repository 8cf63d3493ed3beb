// Which files a pod fetches and stores, and exactly where.
import { addressOf, type KeyedLocation, keyedPartOf, keyOf, withKey } from "../../../model/children/address.ts";
import {
  completeFrom,
  DEFAULT_KEY_FORMAT,
  locationOfRepository,
  NO_REPOSITORY,
  urlBelow,
} from "../../../model/children/repository.ts";
import type { PlacedArtifact, TransferRequest } from "../../../model/children/transfers.ts";
import { prefixError, TemplateError } from "../../../model/errors.ts";
import { HELPER_PREFIX, INPUT_VOLUME, MAIN_CONTAINER } from "../../../model/keys.ts";
import { type Artifact, type ArtifactLocation, STORES } from "../../../model/manifest/schema/artifacts.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { isAmong } from "../../cleanup/artifacts/borrowing.ts";
import type { RunContext } from "../../context/frame.ts";
import { resolveInput } from "../../scope/artifacts.ts";
import { resolveFully } from "../../scope/resolve.ts";
import { workContainers } from "./containers.ts";
import type { PodPlan } from "./plan.ts";

/** Undefined if the pod moves nothing. */
export function transfersFor(run: RunContext, node: NodeStatus, plan: PodPlan): TransferRequest | undefined {
  const { template, scope } = plan;
  const inputs = (node.inputs?.artifacts ?? [])
    .filter((input) => !input.optional || hasLocation(input))
    .map((input) => prefixError(`inputs.artifacts.${input.name}`, () => placeInput(resolveInput(input, scope), plan)))
    .map((input) => requiredIfCached(input, run));
  const outputs = (template.outputs?.artifacts ?? []).map((output) =>
    prefixError(`outputs.artifacts.${output.name}`, () => {
      const { name, path } = placed(output);
      // A key that is written for one store may go to another.
      const terms: Artifact = Object.fromEntries(Object.entries(output).filter(([field]) => !STORES.includes(field)));
      return { ...terms, ...destination(output, fileNameOf(output, name, path), plan), name, path };
    }),
  );
  const members = workContainers(template).map(({ name }) => name);
  const logs = (archivesLogs(run, plan) ? members : []).map((container) => ({
    ...prefixError("archiveLogs", () => destination({}, `${container}.log`, plan)),
    name: `${container}-logs`,
    container,
  }));
  if (inputs.length + outputs.length + logs.length === 0) return undefined;
  if (inputs.length + outputs.length > 0 && !members.includes(MAIN_CONTAINER)) {
    throw new TemplateError(`a containerSet with artifacts must have a container named ${MAIN_CONTAINER}`);
  }
  refuseClashes([...outputs, ...logs]);
  const mirrors = [...(template.initContainers ?? []), ...(template.sidecars ?? [])].flatMap((companion) =>
    companion.mirrorVolumeMounts ? companion.name : [],
  );
  const volumes = [template.volumes, run.spec.volumes, run.record.status.persistentVolumeClaims];
  const isTaken = volumes.some((list) => list?.some(({ name }) => name === INPUT_VOLUME));
  const volume = isTaken ? { volume: `${HELPER_PREFIX}inputs` } : undefined;
  return { inputs, readers: [...members, ...mirrors], ...volume, outputs, logs };
}

function archivesLogs(run: RunContext, { template, repository }: PodPlan): boolean {
  return repository?.archiveLogs || (template.archiveLocation?.archiveLogs ?? run.spec.archiveLogs ?? false);
}

function locationOf(artifact: ArtifactLocation): ArtifactLocation {
  return Object.fromEntries(Object.entries(artifact).filter(([field, value]) => value && STORES.includes(field)));
}

function hasLocation(artifact: ArtifactLocation): boolean {
  return Object.keys(locationOf(artifact)).length > 0;
}

function placed({ name = "", path }: Artifact): Pick<PlacedArtifact, "name" | "path"> {
  if (!path) throw new TemplateError("it has no path");
  return { name, path };
}

function placeInput(input: Artifact, plan: PodPlan): PlacedArtifact {
  const { mode, recurseMode, optional, archive } = input;
  if (!hasLocation(input)) throw new TemplateError("it is required, but nothing was stored or supplied for it");
  const address = addressOf(input);
  if (address?.key === "") throw new TemplateError(`${address.store} has no key`);
  // A key that an earlier step recorded is one of the repository, wherever this step keeps its own files.
  const store = plan.ownKeys.has(address?.key ?? "") ? ownStore(plan) : locationOfRepository(plan.repository);
  return { ...completeFrom(locationOf(input), store), ...placed(input), mode, recurseMode, optional, archive };
}

/** A cache hit says that its artifacts were stored. If one is missing it has been lost, which `optional` does not excuse. */
function requiredIfCached(input: PlacedArtifact, { nodes }: RunContext): PlacedArtifact {
  if (!input.optional) return input;
  const cached = nodes.cacheHits().flatMap(({ outputs }) => outputs?.artifacts ?? []);
  const whole = cached.find((artifact) => isAmong(artifact, [input]));
  if (!whole) return input;
  if (isAmong(input, [whole])) return { ...input, optional: false };
  // What a `subPath` picks may never have been there.
  return whole.archive?.none ? { ...input, partOf: keyOf(whole) } : input;
}

/** The template's `archiveLocation` comes before the repository. */
function ownStore({ template, repository }: PodPlan): KeyedLocation | undefined {
  const own = keyedPartOf(template.archiveLocation ?? {});
  const base = locationOfRepository(repository);
  return own ? completeFrom(own, base) : base;
}

function destination(artifact: ArtifactLocation, fileName: string, plan: PodPlan): ArtifactLocation {
  const own = keyedPartOf(artifact);
  const { archiveLocation } = plan.template;
  if (hasLocation(artifact) && !own) return locationOf(artifact);
  if (archiveLocation?.http && !own) {
    return { http: { ...archiveLocation.http, url: urlBelow(archiveLocation.http.url, [fileName]) } };
  }
  const store = ownStore(plan);
  const location = own ? completeFrom(own, store) : store;
  if (!location) throw new TemplateError(NO_REPOSITORY);
  return withKey(location, keyOf(artifact) ?? `${keyPrefixOf(plan)}/${fileName}`.replaceAll(/\/{2,}/g, "/"));
}

function keyPrefixOf({ template, scope, repository }: PodPlan): string {
  const format = keyOf(locationOfRepository(repository) ?? {}) ?? DEFAULT_KEY_FORMAT;
  return keyOf(template.archiveLocation ?? {}) ?? prefixError("keyFormat", () => resolveFully(format, scope));
}

function fileNameOf({ archive }: Artifact, name: string, path: string): string {
  if (archive?.none) return path.split("/").findLast((part) => part !== "" && part !== "." && part !== "..") ?? name;
  return `${name}.${archive?.zip ? "zip" : "tgz"}`;
}

/** One of the two would be lost without a word. */
function refuseClashes(stored: readonly (Artifact & { name: string })[]): void {
  const names = new Set<string>();
  const holders = new Map<string, Artifact>();
  for (const artifact of stored) {
    const { name, path } = artifact;
    if (names.has(name)) throw new TemplateError(`outputs.artifacts.${name}: the name is taken`);
    names.add(name);
    if (!addressOf(artifact)) continue;
    const address = JSON.stringify(addressOf(artifact));
    const holder = holders.get(address);
    if (holder && holder.path !== path) {
      throw new TemplateError(`the artifacts ${holder.name} and ${name} would both be stored at ${keyOf(artifact)}`);
    }
    holders.set(address, artifact);
  }
}
