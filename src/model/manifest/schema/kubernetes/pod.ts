import * as z from "zod";
import {
  anyObject,
  flag,
  integer,
  integerOrText,
  listOf,
  object,
  objects,
  quantities,
  requiredInteger,
  requiredText,
  text,
  textMap,
  texts,
} from "../fields.ts";
import { containerSchema, resources, sharedSecurityFields } from "./container.ts";
import { labelSelector, labelSelectorSchema, localReference } from "./meta.ts";
import { volumeSchema } from "./volume.ts";

const requirements = labelSelectorSchema.shape.matchExpressions;
const nodeTerm = z.strictObject({ matchExpressions: requirements, matchFields: requirements });

const podTerm = z.strictObject({
  topologyKey: requiredText,
  labelSelector,
  namespaces: texts,
  namespaceSelector: labelSelector,
  matchLabelKeys: texts,
  mismatchLabelKeys: texts,
});

const podAffinity = object({
  requiredDuringSchedulingIgnoredDuringExecution: listOf(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: objects({ weight: requiredInteger, podAffinityTerm: podTerm }),
});

/** The settings that a workflow, a template and a pod all spell in the same way. */
export const podSettingFields = {
  nodeSelector: textMap,
  affinity: object({
    nodeAffinity: object({
      requiredDuringSchedulingIgnoredDuringExecution: object({ nodeSelectorTerms: z.array(nodeTerm) }),
      preferredDuringSchedulingIgnoredDuringExecution: objects({ weight: requiredInteger, preference: nodeTerm }),
    }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
  tolerations: objects({ key: text, operator: text, value: text, effect: text, tolerationSeconds: integer }),
  schedulerName: text,
  serviceAccountName: text,
  automountServiceAccountToken: flag,
  hostAliases: objects({ ip: requiredText, hostnames: texts }),
  securityContext: object({
    ...sharedSecurityFields,
    supplementalGroups: listOf(requiredInteger),
    supplementalGroupsPolicy: text,
    fsGroup: integer,
    fsGroupChangePolicy: text,
    seLinuxChangePolicy: text,
    sysctls: objects({ name: requiredText, value: requiredText }),
  }),
  resourceClaims: objects({ name: requiredText, resourceClaimName: text, resourceClaimTemplateName: text }),
  volumes: listOf(volumeSchema),
};

/** The settings that a workflow shares with a pod, and a template does not have. */
export const podNetworkAndPullFields = {
  imagePullSecrets: listOf(localReference.unwrap()),
  hostNetwork: flag,
  dnsPolicy: text,
  dnsConfig: object({ nameservers: texts, searches: texts, options: objects({ name: text, value: text }) }),
};

export const podSpecSchema = z.strictObject({
  ...podSettingFields,
  ...podNetworkAndPullFields,
  containers: z.array(containerSchema),
  initContainers: listOf(containerSchema),
  restartPolicy: text,
  terminationGracePeriodSeconds: integer,
  activeDeadlineSeconds: integer,
  serviceAccount: text,
  nodeName: text,
  hostPID: flag,
  hostIPC: flag,
  hostUsers: flag,
  shareProcessNamespace: flag,
  hostname: text,
  hostnameOverride: text,
  subdomain: text,
  setHostnameAsFQDN: flag,
  priorityClassName: text,
  priority: integer,
  preemptionPolicy: text,
  runtimeClassName: text,
  enableServiceLinks: flag,
  overhead: quantities,
  resources,
  os: object({ name: requiredText }),
  readinessGates: objects({ conditionType: requiredText }),
  schedulingGates: objects({ name: requiredText }),
  workloadRef: anyObject,
  topologySpreadConstraints: objects({
    maxSkew: requiredInteger,
    topologyKey: requiredText,
    whenUnsatisfiable: requiredText,
    labelSelector,
    minDomains: integer,
    nodeAffinityPolicy: text,
    nodeTaintsPolicy: text,
    matchLabelKeys: texts,
  }),
});

export const disruptionBudgetSpec = object({
  minAvailable: integerOrText,
  maxUnavailable: integerOrText,
  selector: labelSelector,
  unhealthyPodEvictionPolicy: text,
});
