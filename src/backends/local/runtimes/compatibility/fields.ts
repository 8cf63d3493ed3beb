// What becomes of each pod setting in each runtime. A field that is in none of these lists works.
import type { RuntimeName } from "../runtime.ts";

export interface FieldRules {
  /** Dotted paths, for each runtime, of the fields that have no effect. */
  readonly ignored: Readonly<Record<RuntimeName, readonly string[]>>;
  /** The fields without which a step would not do what it is meant to. */
  readonly refused: readonly string[];
}

function ignoredIn(everywhere: string[], byEngines: string[], withoutImages: string[]): FieldRules["ignored"] {
  const local = [...everywhere, ...withoutImages];
  return { container: [...everywhere, ...byEngines], sandbox: local, host: local };
}

function securityFields(...names: string[]): string[] {
  const shared = ["seLinuxOptions", "windowsOptions", "seccompProfile", "appArmorProfile"];
  return [...shared, ...names].map((name) => `securityContext.${name}`);
}

function podRules(...ownFields: string[]): FieldRules {
  return {
    ignored: ignoredIn(
      [
        ["nodeSelector", "nodeName", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName", "os"],
        ["priorityClassName", "podPriorityClassName", "podPriority", "preemptionPolicy", "podDisruptionBudget"],
        ["serviceAccountName", "serviceAccount", "automountServiceAccountToken", "executor", "imagePullSecrets"],
        ["podResources", "resources", "resourceClaims", "overhead"],
        ["runtimeClassName", "readinessGates", "workloadRef"],
        ["dnsPolicy", "subdomain", "setHostnameAsFQDN", "hostnameOverride", "enableServiceLinks"],
        ["hostPID", "hostIPC", "hostUsers", "shareProcessNamespace"],
        ownFields,
      ].flat(),
      securityFields("fsGroupChangePolicy", "seLinuxChangePolicy", "supplementalGroupsPolicy"),
      ["securityContext", "dnsConfig", "hostAliases", "hostname"],
    ),
    refused: [],
  };
}

/** For a template and a pod's spec alike. */
export const POD_RULES = podRules("priority");
/** A workflow's own `priority` is its place in a queue, which works. */
export const SPEC_RULES = podRules();

const containerIgnored = ignoredIn(
  ["resizePolicy", "stdin", "stdinOnce", "tty"],
  [...securityFields("procMount"), "resources.requests", "resources.claims"],
  ["image", "imagePullPolicy", "resources", "securityContext"],
);

export const CONTAINER_RULES: FieldRules = {
  ignored: { ...containerIgnored, host: [...containerIgnored.host, "terminationMessagePath"] },
  refused: [
    ["volumeDevices", "restartPolicyRules", "lifecycle.stopSignal"],
    ["readinessProbe.grpc", "livenessProbe.grpc", "startupProbe.grpc"],
    ["lifecycle.postStart.tcpSocket", "lifecycle.preStop.tcpSocket"],
  ].flat(),
};

export const PORT_RULES: FieldRules = {
  ignored: ignoredIn(["hostPort", "hostIP"], [], []),
  refused: [],
};

export const MOUNT_RULES: FieldRules = {
  ignored: ignoredIn(["mountPropagation", "recursiveReadOnly"], [], []),
  refused: [],
};

export const VOLUME_RULES: FieldRules = {
  ignored: ignoredIn(["emptyDir.medium", "emptyDir.sizeLimit", "ephemeral.volumeClaimTemplate"], [], []),
  refused: [],
};

export const CLAIM_RULES: FieldRules = {
  ignored: ignoredIn(["spec.storageClassName", "spec.volumeAttributesClassName", "spec.selector"], [], []),
  refused: ["spec.dataSource", "spec.dataSourceRef", "spec.volumeName"],
};

export const LOCAL_VOLUME_KINDS = [
  "emptyDir",
  "ephemeral",
  "persistentVolumeClaim",
  "configMap",
  "secret",
  "downwardAPI",
  "projected",
  "hostPath",
];
export const LOCAL_PROJECTIONS = ["configMap", "secret", "downwardAPI"];
export const ENFORCED_LIMITS = ["cpu", "memory"];

/** Kubernetes' rule: printable ASCII, without =. */
const VALID_NAME = /^[ -<>-~]+$/;
/** To an engine, a space in a name is an error, # starts a comment, and * makes it a pattern. */
const UNFIT_FOR_ENGINES = /^#|[ *]/;

/** Why a step in this runtime cannot have an environment variable of this name, if it cannot. */
export function refusalOfVariable(name: string, runtime: RuntimeName): string | undefined {
  if (!VALID_NAME.test(name)) {
    return `"${name}" is not a valid name for an environment variable: use printable ASCII characters other than =`;
  }
  if (runtime !== "container" || !UNFIT_FOR_ENGINES.test(name)) return undefined;
  return `the container runtime cannot pass the variable "${name}": its name has a space or *, or starts with #`;
}
