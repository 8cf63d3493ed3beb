// What becomes of each pod setting in each runtime. A field that is in none of these lists works.
import type { RuntimeName } from "../runtime.ts";

/** Lists of dotted paths. */
export interface FieldRules {
  /** The fields that have no effect anywhere. */
  readonly ignored: readonly string[];
  /** Those that have none in some runtimes. */
  readonly ignoredIn?: Readonly<Record<RuntimeName, readonly string[]>>;
  /** The fields without which a step would not do what it is meant to. */
  readonly refused?: readonly string[];
}

function securityFields(...names: string[]): string[] {
  const shared = ["seLinuxOptions", "windowsOptions", "seccompProfile", "appArmorProfile"];
  return [...shared, ...names].map((name) => `securityContext.${name}`);
}

const POD_FIELDS_OF_ENGINES = ["securityContext", "dnsConfig", "hostAliases", "hostname"];
const CONTAINER_FIELDS_OF_ENGINES = ["image", "imagePullPolicy", "resources", "securityContext"];

/** A workflow's own `priority` is its place in a queue, which works. */
export const SPEC_RULES: FieldRules = {
  ignored: [
    ["nodeSelector", "nodeName", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName", "os"],
    ["priorityClassName", "podPriorityClassName", "podPriority", "preemptionPolicy", "podDisruptionBudget"],
    ["serviceAccountName", "serviceAccount", "automountServiceAccountToken", "executor", "imagePullSecrets"],
    ["podResources", "resources", "resourceClaims", "overhead"],
    ["runtimeClassName", "readinessGates", "workloadRef"],
    ["dnsPolicy", "subdomain", "setHostnameAsFQDN", "hostnameOverride", "enableServiceLinks"],
    ["hostPID", "hostIPC", "hostUsers"],
  ].flat(),
  ignoredIn: {
    container: securityFields("fsGroupChangePolicy", "seLinuxChangePolicy", "supplementalGroupsPolicy"),
    sandbox: POD_FIELDS_OF_ENGINES,
    host: POD_FIELDS_OF_ENGINES,
  },
};

/** For a template and a pod's spec alike. */
export const POD_RULES: FieldRules = { ...SPEC_RULES, ignored: [...SPEC_RULES.ignored, "priority"] };

export const CONTAINER_RULES: FieldRules = {
  ignored: ["resizePolicy", "stdin", "stdinOnce", "tty"],
  ignoredIn: {
    container: [...securityFields("procMount"), "resources.requests", "resources.claims"],
    sandbox: CONTAINER_FIELDS_OF_ENGINES,
    host: [...CONTAINER_FIELDS_OF_ENGINES, "terminationMessagePath"],
  },
  refused: [
    ["volumeDevices", "restartPolicyRules", "lifecycle.stopSignal"],
    ["readinessProbe.grpc", "livenessProbe.grpc", "startupProbe.grpc"],
    ["lifecycle.postStart.tcpSocket", "lifecycle.preStop.tcpSocket"],
  ].flat(),
};

export const PORT_RULES: FieldRules = { ignored: ["hostPort", "hostIP"] };
export const MOUNT_RULES: FieldRules = { ignored: ["mountPropagation", "recursiveReadOnly"] };
export const VOLUME_RULES: FieldRules = {
  ignored: ["emptyDir.medium", "emptyDir.sizeLimit", "ephemeral.volumeClaimTemplate"],
};

export const CLAIM_RULES: FieldRules = {
  ignored: ["spec.storageClassName", "spec.volumeAttributesClassName", "spec.selector"],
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
