// The files and volumes that Argo's executor gives every pod. Most of them take a helper container, so a pod gets those
// only if its template shows that it needs them.
import { ARGUMENT_FILE_PREFIX, PAUSES, type StagedFile } from "../../../model/children/staging.ts";
import {
  ANNOTATION,
  ARGO_FOLDER,
  ARGO_VOLUME,
  ARGUMENT_VOLUME,
  INPUT_VOLUME,
  MAIN_CONTAINER,
  PROGRESS_FILE,
  SCRIPT_PATH,
  SCRIPT_VOLUME,
  TMP_VOLUME,
} from "../../../model/keys.ts";
import { isForWindows } from "../../../model/children/manifests.ts";
import type { Container, PodSpec, Volume } from "../../../model/manifest/schema/kubernetes.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { workContainers } from "./containers.ts";
import type { PodPlan } from "./plan.ts";

/** The volumes that a pod has without defining them. */
export const IMPLIED_VOLUMES = [SCRIPT_VOLUME, ARGO_VOLUME, INPUT_VOLUME, TMP_VOLUME, ARGUMENT_VOLUME];

/** Linux passes no argument this long. It is also half of what a pod's annotations may hold. */
const LONG_BYTES = 128 * 1024;
const SCRIPT_FILE = SCRIPT_PATH.slice(SCRIPT_PATH.lastIndexOf("/") + 1);

/** The kubelet writes the file from the pod's annotation, so a script needs no second container. It is read-only. */
const PLAIN_SCRIPT_VOLUME: Volume = {
  name: SCRIPT_VOLUME,
  downwardAPI: {
    defaultMode: 0o755,
    items: [{ path: SCRIPT_FILE, fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.script}']` } }],
  },
};

const NAMES_SCRIPT_FOLDER = /\bargo[/-]staging\b/;
const READS_ARGUMENTS = /\$\{?[\d@*]/;
/** A bare `$0` is far more often awk's, or part of a usage line. */
const FINDS_ITSELF =
  /\b(?:chmod|dirname|realpath|readlink|mv|rm|sed)\b[^\n|;$]{0,200}\$\{?0|>\s?"?\$\{?0|\$\{0%|BASH_SOURCE|__(?:file__|FILE__|dirname|filename)/;
const NAMES_STATE = /\brun\/argo\/ctr\b|var-run-argo/;
const NAMES_TEMPLATE = /\brun\/argo\/template\b/;

/** `spec` has been patched, and `sharedPatch` is the workflow's part in that. */
export function withArgoFiles(
  spec: PodSpec,
  { template, isExecutorPod }: PodPlan,
  sharedPatch: string | undefined,
): { spec: PodSpec; annotations: Record<string, string> } {
  const text = JSON.stringify(template) + (sharedPatch ?? "");
  const hasHelpers = !isForWindows(spec);
  const files: StagedFile[] = [];
  const source = template.script && (template.script.source ?? "");
  const isScriptStaged =
    source !== undefined &&
    hasHelpers &&
    (isLong(source) ||
      NAMES_SCRIPT_FOLDER.test(text) ||
      handlesItself(template) ||
      spec.volumes?.some(({ name }) => name === SCRIPT_VOLUME));
  if (isScriptStaged) files.push({ volume: SCRIPT_VOLUME, name: SCRIPT_FILE, content: source });
  if (hasHelpers && NAMES_TEMPLATE.test(text)) {
    files.push({ volume: ARGO_VOLUME, name: "template", content: JSON.stringify(template) });
  }

  const isOurs = ({ name }: Container): boolean => isExecutorPod === true && name === MAIN_CONTAINER;
  const progress = hasHelpers && !isExecutorPod ? declaredProgressOf(template) : undefined;
  const isNamed = progress !== undefined || text.includes(ARGO_FOLDER);
  const provide = (container: Container): Container =>
    isOurs(container) ? container : withArgoFolder(withLongArguments(container, files), isNamed);
  const containers = spec.containers.map(provide);
  const initContainers = spec.initContainers?.map(provide);
  const attended = hasHelpers && !isExecutorPod ? attendedIn(spec, template, NAMES_STATE.test(text)) : [];

  const mounts = [...containers, ...(initContainers ?? [])].flatMap(({ volumeMounts = [] }) => volumeMounts);
  const used = new Set([...mounts.map(({ name }) => name), ...files.map(({ volume }) => volume)]);
  for (const { name } of spec.volumes ?? []) used.delete(name);
  const isScriptPlain = source !== undefined && !isScriptStaged;
  const implied = IMPLIED_VOLUMES.filter((name) => used.has(name)).map((name) =>
    name === SCRIPT_VOLUME && isScriptPlain ? PLAIN_SCRIPT_VOLUME : { name, emptyDir: {} },
  );
  const volumes = implied.length > 0 ? [...(spec.volumes ?? []), ...implied] : spec.volumes;
  return {
    spec: { ...spec, containers, initContainers, volumes },
    annotations: {
      ...(progress !== undefined && { [ANNOTATION.reportsProgress]: progress }),
      ...(isScriptPlain && { [ANNOTATION.script]: source }),
      ...(files.length > 0 && { [ANNOTATION.files]: JSON.stringify(files) }),
      ...(attended.length > 0 && { [ANNOTATION.attended]: JSON.stringify(attended) }),
    },
  };
}

/** A container set's progress is that of its members. */
export function declaredProgressOf({ progress, metadata, containerSet }: Template): string | undefined {
  return containerSet ? undefined : (metadata?.annotations?.[ANNOTATION.progress] ?? progress);
}

/** Scripts write to it without asking whether anyone reads it. */
export function progressFileOf(template: Template): string {
  return declaredProgressOf(template) === undefined ? "/dev/null" : `${ARGO_FOLDER}/${PROGRESS_FILE}`;
}

export function mayPause({ env = [] }: Pick<Container, "env">): boolean {
  return env.some(
    ({ name, value, valueFrom }) =>
      (name === PAUSES.before || name === PAUSES.after) && (value === "true" || valueFrom !== undefined),
  );
}

function isLong(text: string): boolean {
  return text.length * 3 >= LONG_BYTES && new TextEncoder().encode(text).length >= LONG_BYTES;
}

/** Whether the step may do more with its script's file than hand it to an interpreter. */
function handlesItself({ script: { command = [], args = [], source = "" } = {} }: Template): boolean {
  return [...command, ...args].some((word) => READS_ARGUMENTS.test(word)) || FINDS_ITSELF.test(source);
}

/** Each becomes `@` and the path of a file, which is added to `files`. */
function withLongArguments(container: Container, files: StagedFile[]): Container {
  if (!container.args?.some(isLong)) return container;
  const volumeMounts = [...(container.volumeMounts ?? [])];
  const args = container.args.map((word, index) => {
    // The kubelet would have undone this escape.
    const content = word.replaceAll("$$", () => "$");
    if (!isLong(content)) return word;
    const name = String(files.length);
    const mountPath = `${ARGUMENT_FILE_PREFIX}${(container.command?.length || 1) - 1 + index}.txt`;
    files.push({ volume: ARGUMENT_VOLUME, name, content });
    volumeMounts.push({ name: ARGUMENT_VOLUME, mountPath, subPath: name });
    return `@${mountPath}`;
  });
  return { ...container, args, volumeMounts };
}

/** A volume above the folder may be read-only, or the node's own, so it gets a new entry only if that is asked for. */
function withArgoFolder(container: Container, isNamed: boolean): Container {
  const { volumeMounts = [] } = container;
  const inTheWay =
    isNamed || mayPause(container) ? /^\/?(?:var\/)?run\/argo\/?$/ : /^\/?(?:var|(?:var\/)?run(?:\/argo)?)\/?$/;
  if (volumeMounts.some(({ mountPath }) => inTheWay.test(mountPath))) return container;
  return { ...container, volumeMounts: [...volumeMounts, { name: ARGO_VOLUME, mountPath: ARGO_FOLDER }] };
}

/**
 * Sidecars wait for the `exitcode` of the work, and may do so from inside their image. Attending a container that has no
 * `command` takes a look-up of its image, which can fail, so that is left for those that are known to need it.
 */
function attendedIn({ containers, initContainers = [] }: PodSpec, template: Template, namesState: boolean): string[] {
  const hasCompany = containers.length > 1 || initContainers.some(({ restartPolicy }) => restartPolicy === "Always");
  const work = hasCompany || namesState ? workContainers(template).map(({ name }) => name) : [];
  const isAttended = ({ name, command = [] }: Container): boolean =>
    namesState ? work.includes(name) || command.length > 0 : work.includes(name) && command.length > 0;
  return containers.filter((container) => isAttended(container) || mayPause(container)).map(({ name }) => name);
}
