// Which files a pod fetches and stores, and exactly where.
import { completeLocation, NO_REPOSITORY, urlBelow } from "../../../model/children/repository.ts";
import type { PlacedArtifact, TransferRequest } from "../../../model/children/transfers.ts";
import { prefixError, TemplateError } from "../../../model/errors.ts";
import { HELPER_PREFIX, INPUT_VOLUME, MAIN_CONTAINER } from "../../../model/keys.ts";
import {
  type Artifact,
  type ArtifactLocation,
  type ArtifactRepository,
  STORES,
} from "../../../model/manifest/schema/artifacts.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { isAmong } from "../../cleanup/artifacts/borrowing.ts";
import type { RunContext } from "../../context/frame.ts";
import { resolveInput } from "../../scope/artifacts.ts";
import { resolveFully } from "../../scope/resolve.ts";
import { workContainers } from "./containers.ts";
import type { PodPlan } from "./plan.ts";

const DEFAULT_KEY_FORMAT = "{{workflow.name}}/{{pod.name}}";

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
      return { ...output, ...destination(output, fileNameOf(output, name, path), plan), name, path };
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
  const { mode, recurseMode, optional, archive, s3 } = input;
  if (!hasLocation(input)) throw new TemplateError("it is required, but nothing was stored or supplied for it");
  if (s3 && !s3.key) throw new TemplateError("s3 has no key");
  // A key that an earlier step recorded is one of the repository, wherever this step keeps its own files.
  const store = plan.ownKeys.has(s3?.key ?? "") ? ownStore(plan) : plan.repository;
  return { ...completeLocation(locationOf(input), store), ...placed(input), mode, recurseMode, optional, archive };
}

/** A cache hit says that its artifacts were stored. If one is missing it has been lost, which `optional` does not excuse. */
function requiredIfCached(input: PlacedArtifact, { nodes }: RunContext): PlacedArtifact {
  if (!input.optional) return input;
  const cached = nodes.cacheHits().flatMap(({ outputs }) => outputs?.artifacts ?? []);
  const whole = cached.find((artifact) => isAmong(artifact, [input]));
  if (!whole) return input;
  if (isAmong(input, [whole])) return { ...input, optional: false };
  // What a `subPath` picks may never have been there.
  return whole.archive?.none ? { ...input, partOf: whole.s3?.key } : input;
}

/** The template's `archiveLocation` comes before the repository. */
function ownStore({ template, repository }: PodPlan): ArtifactRepository | undefined {
  const s3 = template.archiveLocation?.s3;
  return s3 ? completeLocation({ s3 }, repository) : repository;
}

function destination(artifact: ArtifactLocation, fileName: string, plan: PodPlan): ArtifactLocation {
  const { s3 } = artifact;
  const { archiveLocation } = plan.template;
  if (hasLocation(artifact) && !s3) return locationOf(artifact);
  if (archiveLocation?.http && !s3) {
    return { http: { ...archiveLocation.http, url: urlBelow(archiveLocation.http.url, [fileName]) } };
  }
  const store = ownStore(plan);
  if (!s3 && !store?.s3) throw new TemplateError(NO_REPOSITORY);
  const key = s3?.key || `${keyPrefixOf(plan)}/${fileName}`.replaceAll(/\/{2,}/g, "/");
  return completeLocation({ s3: { ...s3, key } }, store);
}

function keyPrefixOf({ template, scope, repository }: PodPlan): string {
  const { keyFormat, keyPrefix } = repository?.s3 ?? {};
  const format = keyFormat || (keyPrefix ? `${keyPrefix}/${DEFAULT_KEY_FORMAT}` : DEFAULT_KEY_FORMAT);
  return template.archiveLocation?.s3?.key || prefixError("keyFormat", () => resolveFully(format, scope));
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
    const { name, path, s3 } = artifact;
    if (names.has(name)) throw new TemplateError(`outputs.artifacts.${name}: the name is taken`);
    names.add(name);
    if (!s3) continue;
    const address = JSON.stringify([s3.endpoint, s3.bucket, s3.key]);
    const holder = holders.get(address);
    if (holder && holder.path !== path) {
      throw new TemplateError(`the artifacts ${holder.name} and ${name} would both be stored at ${s3.key}`);
    }
    holders.set(address, artifact);
  }
}
