import { secretProjections } from "../../../locations/mounted-secrets.ts";
import { type SecretKey, secretsOf } from "../../../locations/secrets.ts";
import {
  type Errand,
  ERRAND_FILE,
  ERRAND_FOLDER,
  ERRAND_OUTPUT_FOLDER,
  ERRAND_SECRETS,
  errandOf,
} from "../../../model/children/executor-task.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { AGENT_IMAGE, ANNOTATION, HELPER_PREFIX, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container, PodSpec, Volume } from "../../../model/manifest/schema/kubernetes.ts";
import { PortError } from "../../../reconciler/ports.ts";
import type { ImageEntrypoint } from "../images/lookup.ts";
import { orderPod } from "./container-order.ts";
import { transferPod } from "./transfer-containers.ts";
import { type WrapOptions, wrapPod } from "./wrap.ts";

/** Adds what a pod's annotations ask for. A plain step comes back as it is. */
export async function equipPod(pod: PodManifest, options: WrapOptions): Promise<PodManifest> {
  // The wrapper goes on last, since it must outlast all tries of a container set's member.
  return wrapPod(transferPod(await orderPod(equipErrand(pod), options)), options);
}

// Gives an errand's container its request and its Secrets as files, so that it needs no right to read either.

const REQUEST_VOLUME = `${HELPER_PREFIX}errand`;
const OUTPUT_VOLUME = `${HELPER_PREFIX}errand-outputs`;
/** A namespace with a quota takes no container without them. */
const RESOURCES = { requests: { cpu: "50m", memory: "64Mi" }, limits: { cpu: "1", memory: "512Mi" } };

/** Any other pod comes back as it is. What a `podSpecPatch` has set is kept. */
export function equipErrand(pod: PodManifest): PodManifest {
  const errand = errandOf(pod);
  if (!errand) return pod;
  const request = { path: ERRAND_FILE, fieldRef: { fieldPath: `metadata.annotations['${ANNOTATION.errand}']` } };
  const sources = [{ downwardAPI: { items: [request] } }, ...secretProjections(keysOf(errand), ERRAND_SECRETS)];
  const volumes: Volume[] = [
    ...(pod.spec.volumes ?? []),
    { name: REQUEST_VOLUME, projected: { sources } },
    { name: OUTPUT_VOLUME, emptyDir: {} },
  ];
  const containers = pod.spec.containers.map((each) =>
    each.name === MAIN_CONTAINER ? equipped(each, pod.spec) : each,
  );
  return { ...pod, spec: { ...pod.spec, containers, volumes } };
}

function equipped(main: Container, pod: PodSpec): Container {
  const isRoot = (main.securityContext?.runAsUser ?? pod.securityContext?.runAsUser) === 0;
  return {
    ...main,
    resources: main.resources ?? (pod.resources?.limits ? undefined : RESOURCES),
    securityContext: {
      runAsNonRoot: !isRoot,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: pod.securityContext?.seccompProfile ?? { type: "RuntimeDefault" },
      ...main.securityContext,
    },
    volumeMounts: [
      ...(main.volumeMounts ?? []),
      { name: REQUEST_VOLUME, mountPath: ERRAND_FOLDER, readOnly: true },
      { name: OUTPUT_VOLUME, mountPath: ERRAND_OUTPUT_FOLDER },
    ],
  };
}

function keysOf(errand: Errand): SecretKey[] {
  switch (errand.type) {
    case "resource":
      return [];
    case "http":
      return (errand.http.headers ?? []).flatMap(({ valueFrom }) => {
        const { name, key } = valueFrom?.secretKeyRef ?? {};
        return name && key ? { name, key } : [];
      });
    case "data":
      return secretsOf(errand.source);
    case "delete-artifacts":
      return secretsOf({ s3: errand.store });
  }
}

/** Known without asking a registry. */
export const AGENT_ENTRYPOINT: ImageEntrypoint = { entrypoint: ["wakeless"], cmd: [] };

/** Puts the configured image in place of the name that stands for it. */
export function withAgentImage(pod: PodManifest, image: string | undefined): PodManifest {
  const named = (container: Container): Container => {
    if (container.image !== AGENT_IMAGE) return container;
    if (image !== undefined) return { ...container, image };
    throw new PortError(
      "denied",
      "artifacts, and resource, HTTP and data templates, need Wakeless's own image, and the controller has none: " +
        "set `image` in its configuration",
    );
  };
  const { containers, initContainers } = pod.spec;
  const spec = { ...pod.spec, containers: containers.map(named) };
  return { ...pod, spec: initContainers ? { ...spec, initContainers: initContainers.map(named) } : spec };
}
