// The controller's Deployment. Its pods meet the `restricted` Pod Security Standard.
import { createHash } from "node:crypto";
import { OUR_PREFIX } from "../../../model/keys.ts";
import { type Assignment, identifyingLabels, nameOf } from "./identity.ts";

export const CONFIG_FILE = "config.json";
const CONFIG_FOLDER = "/etc/wakeless";
const PORT = 9090;

export interface Installation extends Assignment {
  readonly image: string;
  readonly korifi: boolean;
  readonly takeOver: boolean;
  readonly usePullSecrets: boolean;
  readonly leaseDurationMs: number | undefined;
  /** The content of the controller's configuration file. */
  readonly config: string;
}

export function deploymentSpec(installation: Installation): object {
  const name = nameOf(installation.instanceId);
  const labels = identifyingLabels(installation.instanceId);
  const annotations = {
    // The file is read once, so a change to it must replace the pods.
    [`${OUR_PREFIX}config-digest`]: createHash("sha256").update(installation.config).digest("hex"),
    "prometheus.io/scrape": "true",
    "prometheus.io/port": String(PORT),
  };
  const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } };
  return {
    replicas: 2,
    selector: { matchLabels: labels },
    strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
    template: {
      metadata: { labels, annotations },
      spec: {
        serviceAccountName: name,
        enableServiceLinks: false,
        nodeSelector: { "kubernetes.io/os": "linux" },
        affinity: {
          podAntiAffinity: {
            preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }],
          },
        },
        securityContext: {
          // The image names a UID. OpenShift gives it another, and refuses a pod that insists.
          runAsNonRoot: true,
          seccompProfile: { type: "RuntimeDefault" },
        },
        containers: [container(installation)],
        volumes: [{ name: "config", configMap: { name } }],
      },
    },
  };
}

function container({ image, instanceId, served, home, korifi, takeOver, leaseDurationMs }: Installation): object {
  const args = [
    "controller",
    `--config=${CONFIG_FOLDER}/${CONFIG_FILE}`,
    `--listen=:${PORT}`,
    served === undefined ? `--controller-namespace=${home}` : `--namespace=${served}`,
    instanceId !== undefined && `--instance-id=${instanceId}`,
    korifi && "--korifi",
    takeOver && "--take-over",
    leaseDurationMs !== undefined && `--lease-duration=${Math.ceil(leaseDurationMs / 1000)}s`,
  ];
  const probe = (path: string, periodSeconds: number, failureThreshold: number): object => ({
    httpGet: { path, port: "metrics" },
    timeoutSeconds: 5,
    periodSeconds,
    failureThreshold,
  });
  return {
    name: "controller",
    image,
    args: args.filter(Boolean),
    ports: [{ name: "metrics", containerPort: PORT }],
    readinessProbe: probe("/readyz", 2, 3),
    livenessProbe: probe("/healthz", 10, 12),
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "2Gi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: "config", mountPath: CONFIG_FOLDER, readOnly: true }],
  };
}
