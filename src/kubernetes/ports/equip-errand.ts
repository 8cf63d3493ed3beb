// Gives an errand's container its request and its Secrets as files, so that it needs no right to read either.
import { secretProjections } from "../../artifacts/mounted-secrets.ts";
import { type SecretKey, secretsOf } from "../../artifacts/secrets.ts";
import {
  type Errand,
  ERRAND_FILE,
  ERRAND_FOLDER,
  ERRAND_OUTPUT_FOLDER,
  ERRAND_SECRETS,
  errandOf,
} from "../../engine/children/errand.ts";
import type { PodManifest } from "../../engine/children/manifests.ts";
import { ANNOTATION, HELPER_PREFIX, MAIN_CONTAINER } from "../../engine/keys.ts";
import type { Container, PodSpec, Volume } from "../../manifest/schema/kubernetes.ts";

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
