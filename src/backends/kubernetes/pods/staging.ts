// Puts into a pod's volumes what its annotations cannot carry. The content travels in the pod's own spec, so it is as
// large as the API server allows, and there is no second object to create or to remove.
import { gzipSync } from "node:zlib";
import stageScript from "../../../executor/capture/stage.sh";
import { WHOLE_REQUEST_FOLDER } from "../../../executor/requests.ts";
import { REQUEST_FILE } from "../../../executor/transfers/container.ts";
import { EXECUTOR_TASK_FILE } from "../../../model/children/executor-task.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { type StagedFile, stagedFilesOf } from "../../../model/children/staging.ts";
import { AGENT_IMAGE, ANNOTATION, HELPER_PREFIX, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container } from "../../../model/manifest/schema/kubernetes.ts";
import { compact, helperContainer } from "./helpers.ts";

const STAGER_CONTAINER = `${HELPER_PREFIX}stage`;
const REQUEST_VOLUME = `${HELPER_PREFIX}requests`;
/** The API server takes 256 KiB. The rest is for what is added later, by us and by admission webhooks. */
const MAX_ANNOTATION_BYTES = 224 * 1024;
/** Linux passes no argument of 128 KiB. */
const PIECES = /.{1,100000}/g;
const LONG_TEXT = 1024;

/** The requests that only our own containers need in full, and the texts in them that the controller never reads. */
const REQUESTS = [
  { key: ANNOTATION.transfers, name: REQUEST_FILE, isBulk: (field: string) => field === "data" },
  {
    key: ANNOTATION.executorTask,
    name: EXECUTOR_TASK_FILE,
    isBulk: (_: string, text: string) => text.length > LONG_TEXT,
  },
];

/** A pod with nothing to stage comes back as it is. */
export function stagePod(pod: PodManifest, helperImage: string): PodManifest {
  const { [ANNOTATION.files]: _files, ...annotations } = pod.metadata.annotations ?? {};
  const requests = abridge(annotations);
  const files = [...stagedFilesOf(pod), ...requests];
  const step = pod.spec.containers.find(({ name }) => name === MAIN_CONTAINER) ?? pod.spec.containers[0];
  if (files.length === 0 || step === undefined) return pod;

  const { containers, initContainers = [], volumes = [] } = pod.spec;
  const stager: Container = {
    ...helperContainer(pod.spec, step, helperImage),
    name: STAGER_CONTAINER,
    command: ["/bin/busybox", "sh", "-c", compact(stageScript), "sh"],
    args: files.flatMap(({ volume, name, content }) => {
      const pieces = gzipSync(content).toString("base64").match(PIECES) ?? [];
      return [`/stage/${volume}/${name}`, String(pieces.length), ...pieces];
    }),
    volumeMounts: Array.from(new Set(files.map(({ volume }) => volume)), (name) => ({
      name,
      mountPath: `/stage/${name}`,
    })),
  };
  const mount = { name: REQUEST_VOLUME, mountPath: WHOLE_REQUEST_FOLDER, readOnly: true };
  const supplied = (container: Container): Container =>
    requests.length > 0 && container.image === AGENT_IMAGE
      ? { ...container, volumeMounts: [...(container.volumeMounts ?? []), mount] }
      : container;
  return {
    ...pod,
    metadata: { ...pod.metadata, annotations },
    spec: {
      ...pod.spec,
      initContainers: [stager, ...initContainers.map(supplied)],
      containers: containers.map(supplied),
      volumes: requests.length > 0 ? [...volumes, { name: REQUEST_VOLUME, emptyDir: {} }] : volumes,
    },
  };
}

/** Takes the bulk out of the requests if the annotations would not fit, and returns each of those requests whole. */
function abridge(annotations: Record<string, string>): StagedFile[] {
  const bytes = Object.entries(annotations).reduce((sum, [key, text]) => sum + key.length + Buffer.byteLength(text), 0);
  if (bytes <= MAX_ANNOTATION_BYTES) return [];
  return REQUESTS.flatMap(({ key, name, isBulk }) => {
    const content = annotations[key];
    if (content === undefined) return [];
    annotations[key] = JSON.stringify(JSON.parse(content), (field, value: unknown) =>
      typeof value === "string" && isBulk(field, value) ? "" : value,
    );
    return { volume: REQUEST_VOLUME, name, content };
  });
}
