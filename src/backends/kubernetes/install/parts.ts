// The objects of one installation. charts/wakeless gives the same ones, and a test holds the two together.
import {
  BUDGETS,
  CONFIG_MAPS,
  DEPLOYMENTS,
  type Resource,
  SECRETS,
  SERVICE_ACCOUNTS,
  SERVICES,
  type Target,
} from "../../../kube/resources.ts";
import { CONFIG_FILE, controllerDeploymentSpec, type Installation } from "./deployment.ts";
import { type Assignment, identifyingLabels, labelsOf, nameOf, serverLabels, serverNameOf } from "./identity.ts";
import { clusterRules, homeRules, readerRules, serverHomeRules, serverRules, servingRules } from "./rights.ts";
import { serverDeploymentSpec, serviceSpec } from "./server.ts";

const RBAC = "rbac.authorization.k8s.io";

interface Kind {
  readonly kind: string;
  readonly resource: Resource;
  readonly isClusterScoped?: true;
  /** Whether it stands in for a cluster-scoped one, in an installation for one namespace. */
  readonly isForOneNamespace?: true;
  /** Follows the installation's name. */
  readonly suffix?: string;
  readonly body: (installation: Installation, name: string) => object;
}

export interface Part {
  readonly kind: string;
  readonly target: Target;
  readonly manifest: (installation: Installation) => object;
}

function rbac(plural: string): Resource {
  return { apiVersion: `${RBAC}/v1`, plural };
}

function binding(kind: string, name: string, { home }: Assignment): object {
  return { roleRef: { apiGroup: RBAC, kind, name }, subjects: [{ kind: "ServiceAccount", name, namespace: home }] };
}

/** A service account, with rules for what is served and for its own namespace. */
function accountWith(
  served: (installation: Installation) => object[],
  atHome: (installation: Installation, name: string) => object[],
  onCluster: readonly object[] = [],
): Kind[] {
  return [
    { kind: "ServiceAccount", resource: SERVICE_ACCOUNTS, body: () => ({}) },
    {
      kind: "ClusterRole",
      resource: rbac("clusterroles"),
      isClusterScoped: true,
      body: (own) => ({ rules: [...served(own), ...onCluster] }),
    },
    {
      kind: "ClusterRoleBinding",
      resource: rbac("clusterrolebindings"),
      isClusterScoped: true,
      body: (own, name) => binding("ClusterRole", name, own),
    },
    {
      kind: "Role",
      resource: rbac("roles"),
      body: (own, name) => ({ rules: [...(own.served === undefined ? [] : served(own)), ...atHome(own, name)] }),
    },
    { kind: "RoleBinding", resource: rbac("rolebindings"), body: (own, name) => binding("Role", name, own) },
  ];
}

function budgetFor(labels: (instanceId: string | undefined) => object): Kind {
  return {
    kind: "PodDisruptionBudget",
    resource: BUDGETS,
    body: ({ instanceId }) => ({
      spec: {
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: "AlwaysAllow",
        selector: { matchLabels: labels(instanceId) },
      },
    }),
  };
}

/** Bound to nobody. No instance ID gives a name with a colon. */
const READER = { suffix: ":reader", body: (): object => ({ rules: readerRules() }) };

/** The ConfigMap comes first and goes last, so it marks an installation however far that got. */
const CONTROLLER_KINDS: readonly Kind[] = [
  { kind: "ConfigMap", resource: CONFIG_MAPS, body: ({ config }) => ({ data: { [CONFIG_FILE]: config } }) },
  ...accountWith(servingRules, ({ secrets }, name) => homeRules(name, secrets), clusterRules()),
  { kind: "ClusterRole", resource: rbac("clusterroles"), isClusterScoped: true, ...READER },
  { kind: "Role", resource: rbac("roles"), isForOneNamespace: true, ...READER },
  budgetFor(identifyingLabels),
  { kind: "Deployment", resource: DEPLOYMENTS, body: (own) => ({ spec: controllerDeploymentSpec(own) }) },
];

/** The service account marks a server in the same way. The replicas fill the Secret. */
const SERVER_KINDS: readonly Kind[] = [
  ...accountWith(serverRules, ({ secrets }, name) => serverHomeRules(name, secrets)),
  { kind: "Secret", resource: SECRETS, body: () => ({}) },
  { kind: "Service", resource: SERVICES, body: (own) => ({ spec: serviceSpec(own) }) },
  budgetFor(serverLabels),
  { kind: "Deployment", resource: DEPLOYMENTS, body: (own) => ({ spec: serverDeploymentSpec(own) }) },
];

/** An installation for one namespace has nothing outside it. */
function partsNamed(baseName: string, kinds: readonly Kind[], assignment: Assignment): Part[] {
  const fitting = kinds.filter(
    (kind) => !(assignment.served === undefined ? kind.isForOneNamespace : kind.isClusterScoped),
  );
  return fitting.map(({ kind, resource, isClusterScoped, suffix = "", body }) => {
    const name = baseName + suffix;
    const place = { name, ...(isClusterScoped ? {} : { namespace: assignment.home }) };
    const head = { apiVersion: resource.apiVersion, kind, metadata: { ...place, labels: labelsOf(assignment) } };
    return {
      kind,
      target: { resource, ...place },
      manifest: (installation) => ({ ...head, ...body(installation, name) }),
    };
  });
}

/** These two are in the order of their creation. */
export function controllerParts(assignment: Assignment): Part[] {
  return partsNamed(nameOf(assignment.instanceId), CONTROLLER_KINDS, assignment);
}

export function serverParts(assignment: Assignment): Part[] {
  return partsNamed(serverNameOf(assignment.instanceId), SERVER_KINDS, assignment);
}

export function partsOf(installation: Installation): Part[] {
  return [...controllerParts(installation), ...(installation.server ? serverParts(installation) : [])];
}

export function describePart({ kind, target }: Pick<Part, "kind" | "target">): string {
  return `${kind} ${target.namespace === undefined ? "" : `${target.namespace}/`}${target.name}`;
}
