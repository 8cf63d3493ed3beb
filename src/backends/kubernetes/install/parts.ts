// The objects of one installation. charts/wakeless gives the same ones, and a test holds the two together.
import {
  BUDGETS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  type Resource,
  SERVICE_ACCOUNTS,
  type Target,
} from "../../../kube/resources.ts";
import { CONFIG_FILE, deploymentSpec, type Installation } from "./deployment.ts";
import { type Assignment, identifyingLabels, labelsOf, nameOf } from "./identity.ts";
import { clusterRules, homeRules, readerRules, servingRules } from "./rights.ts";

const RBAC = "rbac.authorization.k8s.io";

interface Kind {
  readonly kind: string;
  readonly resource: Resource;
  readonly isClusterScoped?: true;
  /** Whether it stands in for a cluster-scoped one, in an installation for one namespace. */
  readonly isForOneNamespace?: true;
  /** Follows the installation's name. */
  readonly suffix?: string;
  readonly body: (installation: Installation) => object;
}

export interface Part {
  readonly kind: string;
  readonly target: Target;
  readonly manifest: (installation: Installation) => object;
}

function rbac(plural: string): Resource {
  return { apiVersion: `${RBAC}/v1`, plural };
}

function binding(kind: string, { instanceId, home }: Assignment): object {
  const name = nameOf(instanceId);
  return { roleRef: { apiGroup: RBAC, kind, name }, subjects: [{ kind: "ServiceAccount", name, namespace: home }] };
}

/** Bound to nobody. No instance ID gives a name with a colon. */
const READER = { suffix: ":reader", body: (): object => ({ rules: readerRules() }) };

/** The ConfigMap comes first and goes last, so it marks an installation however far that got. */
const KINDS: readonly Kind[] = [
  { kind: "ConfigMap", resource: CONFIG_MAPS, body: ({ config }) => ({ data: { [CONFIG_FILE]: config } }) },
  { kind: "ServiceAccount", resource: SERVICE_ACCOUNTS, body: () => ({}) },
  {
    kind: "ClusterRole",
    resource: rbac("clusterroles"),
    isClusterScoped: true,
    body: (installation) => ({ rules: [...servingRules(installation), ...clusterRules()] }),
  },
  {
    kind: "ClusterRoleBinding",
    resource: rbac("clusterrolebindings"),
    isClusterScoped: true,
    body: (assignment) => binding("ClusterRole", assignment),
  },
  {
    kind: "Role",
    resource: rbac("roles"),
    body: (installation) => ({
      rules: [
        ...(installation.served === undefined ? [] : servingRules(installation)),
        ...homeRules(nameOf(installation.instanceId)),
      ],
    }),
  },
  { kind: "RoleBinding", resource: rbac("rolebindings"), body: (assignment) => binding("Role", assignment) },
  { kind: "ClusterRole", resource: rbac("clusterroles"), isClusterScoped: true, ...READER },
  { kind: "Role", resource: rbac("roles"), isForOneNamespace: true, ...READER },
  {
    kind: "PodDisruptionBudget",
    resource: BUDGETS,
    body: ({ instanceId }) => ({
      spec: {
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: "AlwaysAllow",
        selector: { matchLabels: identifyingLabels(instanceId) },
      },
    }),
  },
  { kind: "Deployment", resource: DEPLOYMENTS, body: (installation) => ({ spec: deploymentSpec(installation) }) },
];

/** In the order of their creation. An installation for one namespace has nothing outside it. */
export function partsOf(assignment: Assignment): Part[] {
  const kinds = KINDS.filter(
    (kind) => !(assignment.served === undefined ? kind.isForOneNamespace : kind.isClusterScoped),
  );
  return kinds.map(({ kind, resource, isClusterScoped, suffix = "", body }) => {
    const name = nameOf(assignment.instanceId) + suffix;
    const place = { name, ...(isClusterScoped ? {} : { namespace: assignment.home }) };
    const head = { apiVersion: resource.apiVersion, kind, metadata: { ...place, labels: labelsOf(assignment) } };
    return { kind, target: { resource, ...place }, manifest: (installation) => ({ ...head, ...body(installation) }) };
  });
}

export function describePart({ kind, target }: Pick<Part, "kind" | "target">): string {
  return `${kind} ${target.namespace === undefined ? "" : `${target.namespace}/`}${target.name}`;
}
