// The Deployments of an installation. Their pods meet the `restricted` Pod Security Standard.
import { createHash } from "node:crypto";
import { OUR_PREFIX } from "../../../model/keys.ts";
import { type Assignment, identifyingLabels, nameOf } from "./identity.ts";

export const CONFIG_FILE = "config.json";
const CONFIG_FOLDER = "/etc/wakeless";
export const CONFIG_PATH = `${CONFIG_FOLDER}/${CONFIG_FILE}`;
export const HEALTH_PORT = 9090;

export interface Installation extends Assignment {
  readonly image: string;
  readonly korifi: boolean;
  readonly takeOver: boolean;
  readonly usePullSecrets: boolean;
  /** Unset if it has none. */
  readonly server: { readonly tlsSecret?: string | undefined } | undefined;
  /** Those that the configuration names. */
  readonly secrets: { readonly archive: string | undefined; readonly sso: readonly string[] };
  readonly leaseDurationMs: number | undefined;
  /** The content of the controller's configuration file. */
  readonly config: string;
}

/** How the controller's pods and the server's differ. */
export interface Workload {
  readonly account: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly container: { readonly name: string; readonly args: readonly string[]; readonly lifecycle?: object };
  readonly ports?: readonly object[];
  readonly secret?: { readonly name: string; readonly mountPath: string } | undefined;
}

export function deploymentSpec(installation: Installation, workload: Workload): object {
  const { account, labels, secret } = workload;
  const annotations = {
    // The file is read once, so a change to it must replace the pods.
    [`${OUR_PREFIX}config-digest`]: createHash("sha256").update(installation.config).digest("hex"),
    "prometheus.io/scrape": "true",
    "prometheus.io/port": String(HEALTH_PORT),
  };
  const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } };
  return {
    replicas: 2,
    selector: { matchLabels: labels },
    strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
    template: {
      metadata: { labels, annotations },
      spec: {
        serviceAccountName: account,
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
        containers: [container(installation, workload)],
        volumes: [
          { name: "config", configMap: { name: nameOf(installation.instanceId) } },
          ...(secret ? [{ name: "secret", secret: { secretName: secret.name } }] : []),
        ],
      },
    },
  };
}

export function controllerDeploymentSpec(installation: Installation): object {
  const { instanceId, served, home, korifi, takeOver, leaseDurationMs } = installation;
  const args = [
    "controller",
    `--config=${CONFIG_PATH}`,
    `--listen=:${HEALTH_PORT}`,
    served === undefined ? `--controller-namespace=${home}` : `--namespace=${served}`,
    instanceId !== undefined && `--instance-id=${instanceId}`,
    korifi && "--korifi",
    takeOver && "--take-over",
    leaseDurationMs !== undefined && `--lease-duration=${Math.ceil(leaseDurationMs / 1000)}s`,
  ].filter((arg) => arg !== false);
  const labels = identifyingLabels(instanceId);
  return deploymentSpec(installation, { account: nameOf(instanceId), labels, container: { name: "controller", args } });
}

function container({ image }: Installation, { container: own, ports = [], secret }: Workload): object {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): object => ({
    httpGet: { path, port: "metrics" },
    timeoutSeconds: 5,
    periodSeconds,
    failureThreshold,
  });
  return {
    ...own,
    image,
    ports: [...ports, { name: "metrics", containerPort: HEALTH_PORT }],
    readinessProbe: probe("/readyz", 2, 3),
    livenessProbe: probe("/healthz", 10, 12),
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "2Gi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [
      { name: "config", mountPath: CONFIG_FOLDER, readOnly: true },
      ...(secret ? [{ name: "secret", mountPath: secret.mountPath, readOnly: true }] : []),
    ],
  };
}
