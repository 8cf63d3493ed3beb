// Gives a pod's volumes a place on this machine. Nothing is ever created outside the run's folder.
import { chmodSync, lstatSync, mkdirSync, realpathSync, type Stats, statSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "../../../../locations/files.ts";
import { stagedFilesOf } from "../../../../model/children/staging.ts";
import type { Container, Volume } from "../../../../model/manifest/schema/kubernetes.ts";
import { memoize } from "../../../../util/memoize.ts";
import type { Mount } from "../../runtimes/runtime.ts";
import { type AdmittedPod, downwardValue } from "./downward.ts";
import { expand } from "./environment.ts";
import type { DataKind, Supplied } from "./supplied.ts";

const DEFAULT_MODE = 0o644;
const HOST_PATH_TYPES = new Map<string, (stats: Stats) => boolean>([
  ["Directory", (stats) => stats.isDirectory()],
  ["File", (stats) => stats.isFile()],
  ["Socket", (stats) => stats.isSocket()],
  ["CharDevice", (stats) => stats.isCharacterDevice()],
  ["BlockDevice", (stats) => stats.isBlockDevice()],
]);

export interface VolumeSources {
  readonly supplied: Supplied;
  /** The folder of a claim. Throws if there is no such claim. */
  claimFolder(name: string): string;
}

type Place = Omit<Mount, "target">;

interface ProjectedFile {
  readonly path: string;
  readonly content: Buffer | string;
  readonly mode: number;
}

type KeySource = Omit<NonNullable<Volume["configMap"]>, "defaultMode">;

export interface PodVolumes {
  mountsOf(container: Container, env: ReadonlyMap<string, string>): Mount[];
  /** Undefined unless the pod has such a volume, and it is ours to write to. */
  folderOf(name: string): string | undefined;
}

/** Prepares a volume when it is first mounted, so an unused Secret never touches the disk. */
export function podVolumes(pod: AdmittedPod, scratch: string, sources: VolumeSources): PodVolumes {
  const placeOf = memoize((name: string) => prepareVolume(name, pod, scratch, sources));
  return {
    folderOf(name) {
      const place = pod.spec.volumes?.some((volume) => volume.name === name) ? placeOf(name) : undefined;
      return place?.foreign || place?.readOnly ? undefined : place?.source;
    },
    mountsOf({ volumeMounts = [] }, env) {
      const mounts = volumeMounts.map(({ name, mountPath, readOnly, subPath, subPathExpr }) => {
        const place = placeOf(name);
        const inner = subPathExpr ? expand(subPathExpr, env) : subPath;
        return {
          source: inner ? enter(place, inner, subPathExpr ?? inner) : place.source,
          target: resolve("/", mountPath),
          readOnly: place.readOnly || readOnly === true,
          foreign: place.foreign,
        };
      });
      return outerFirst(mounts);
    },
  };
}

function prepareVolume(name: string, pod: AdmittedPod, scratch: string, sources: VolumeSources): Place {
  const volume = pod.spec.volumes?.find((candidate) => candidate.name === name);
  if (volume === undefined) throw new Error(`volume "${name}" not found`);
  if (volume.hostPath) return { source: checkedHostPath(volume.hostPath), readOnly: false, foreign: true };
  if (volume.persistentVolumeClaim) {
    const { claimName, readOnly = false } = volume.persistentVolumeClaim;
    return { source: sources.claimFolder(claimName), readOnly, foreign: false };
  }
  const files = projectedFilesOf(volume, pod, sources.supplied);
  const source = volumeFolderOf(scratch, name);
  makeSharedFolder(source);
  for (const file of files ?? []) write(source, file);
  for (const staged of stagedFilesOf(pod)) {
    if (staged.volume === name) write(source, { path: staged.name, content: staged.content, mode: 0o777 });
  }
  return { source, readOnly: files !== undefined, foreign: false };
}

export function volumeFolderOf(podScratch: string, name: string): string {
  return join(podScratch, `volume-${name}`);
}

export function outerFirst<T extends { target: string }>(mounts: readonly T[]): T[] {
  return mounts.toSorted((one, other) => one.target.length - other.target.length);
}

/** A container may run as any user. Other users of this machine are kept out by the folder above. */
export function makeSharedFolder(path: string): void {
  if (mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined) chmodSync(path, 0o777);
}

function write(folder: string, { path, content, mode }: ProjectedFile): void {
  const file = join(folder, ...partsOf(path, path));
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  chmodSync(file, mode & 0o777);
}

function partsOf(path: string, written: string): string[] {
  const parts = path.split("/");
  if (isAbsolute(path) || parts.includes("..")) throw new Error(`"${written}" must be a relative path without '..'`);
  return parts;
}

/**
 * Goes down to a sub-path one part at a time, since an earlier step may have left a link that leads out of the volume.
 * Errors quote it as `written`: a variable in it may hold a Secret.
 */
function enter({ source, foreign }: Place, subPath: string, written: string): string {
  const top = realpathSync(source);
  let path = top;
  for (const part of partsOf(subPath, written)) {
    const next = join(path, part);
    if (lstatSync(next, { throwIfNoEntry: false }) === undefined) {
      if (foreign) throw new Error(`subPath "${written}" does not exist in hostPath ${source}`);
      makeSharedFolder(next);
    }
    path = statSync(next, { throwIfNoEntry: false }) ? realpathSync(next) : "";
    if (!isWithin(path, top)) throw new Error(`subPath "${written}" leads out of its volume`);
  }
  return path;
}

function checkedHostPath({ path, type = "" }: NonNullable<Volume["hostPath"]>): string {
  const stats = isAbsolute(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (stats === undefined) {
    throw new Error(`hostPath ${path} does not exist, and a local run creates nothing outside its own folder`);
  }
  const kind = type.replace(/OrCreate$/, "");
  if (kind && !HOST_PATH_TYPES.get(kind)?.(stats))
    throw new Error(`hostPath type check failed: ${path} is not a ${kind}`);
  return path;
}

/** The files of a configMap, secret, downwardAPI or projected volume. Undefined for any other kind. */
function projectedFilesOf(volume: Volume, pod: AdmittedPod, supplied: Supplied): ProjectedFile[] | undefined {
  const { configMap, secret, downwardAPI, projected } = volume;
  const settings = configMap ?? secret ?? downwardAPI ?? projected;
  if (settings === undefined) return undefined;
  const { defaultMode = DEFAULT_MODE } = settings;

  const filesOfKeys = (kind: DataKind, source: KeySource | undefined): ProjectedFile[] => {
    if (source === undefined) return [];
    if (!source.items?.length) {
      return [...supplied.dataOf(kind, source)].map(([path, content]) => ({ path, content, mode: defaultMode }));
    }
    return source.items.flatMap(({ key, path, mode = defaultMode }) => {
      const content = supplied.valueAt(kind, { ...source, key });
      return content === undefined ? [] : [{ path, content, mode }];
    });
  };
  const sources = projected?.sources ?? [
    { configMap, downwardAPI, secret: secret && { ...secret, name: secret.secretName } },
  ];
  return sources.flatMap((source) => [
    ...filesOfKeys("ConfigMap", source.configMap),
    ...filesOfKeys("Secret", source.secret),
    ...(source.downwardAPI?.items ?? []).map(({ path, mode = defaultMode, ...reference }) => ({
      path,
      mode,
      content: downwardValue(pod, reference),
    })),
  ]);
}
