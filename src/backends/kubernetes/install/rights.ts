// The roles that are installed. The controller enters no pod, reads no Secret unless it is told to, and lends its steps no rights.
import { WEBHOOK_CLIENTS } from "../../../model/keys.ts";
import { ARGO_LEASE } from "./conflicting-controllers.ts";
import type { Installation } from "./deployment.ts";

interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly resourceNames?: readonly string[];
}

const ARGO = "argoproj.io";
const WAKELESS = "wakeless.dev";
const KORIFI = "korifi.cloudfoundry.org";
const COORDINATION = "coordination.k8s.io";
const FOLLOW = ["get", "list", "watch"];
const MANAGE = [...FOLLOW, "create", "update", "patch", "delete"];

function rule(group: string, resources: readonly string[], verbs: readonly string[]): Rule {
  return { apiGroups: [group], resources, verbs };
}

export const RECORD_RULE = rule(WAKELESS, ["runrecords", "runrecordpages"], MANAGE);

/** In each namespace that it serves. */
export function servingRules({ korifi, usePullSecrets }: { korifi: boolean; usePullSecrets: boolean }): Rule[] {
  const forTasks = [
    rule(KORIFI, ["taskworkloads"], [...FOLLOW, "patch"]),
    rule(KORIFI, ["taskworkloads/status"], ["patch"]),
    rule(KORIFI, ["taskworkloads/finalizers"], ["update"]),
    // To notice Korifi's own reconciler.
    rule("batch", ["jobs"], ["get"]),
  ];
  return [
    rule(ARGO, ["workflows"], MANAGE),
    RECORD_RULE,
    rule(ARGO, ["cronworkflows"], [...FOLLOW, "patch"]),
    // For owner references that block deletion.
    rule(ARGO, ["workflows/finalizers", "cronworkflows/finalizers"], ["update"]),
    rule(ARGO, ["workflowtemplates"], ["get"]),
    rule("", ["pods", "persistentvolumeclaims"], [...FOLLOW, "create", "patch", "delete"]),
    rule("", ["pods/log"], ["get"]),
    rule("", ["configmaps"], FOLLOW),
    // To size the containers that it adds.
    rule("", ["limitranges"], ["list"]),
    // Only an Event tells that a pod which exited 0 was evicted for its storage.
    rule("", ["events"], ["list", "create"]),
    rule("policy", ["poddisruptionbudgets"], [...FOLLOW, "create", "patch", "delete"]),
    { ...rule(COORDINATION, ["leases"], ["list"]), resourceNames: [ARGO_LEASE] },
    ...(usePullSecrets ? [rule("", ["secrets", "serviceaccounts"], ["get"])] : []),
    ...(korifi ? forTasks : []),
  ];
}

/** Only for a controller that serves every namespace. */
export function clusterRules(): Rule[] {
  return [
    rule(ARGO, ["clusterworkflowtemplates"], ["get"]),
    // To notice that one is being deleted, and to keep what its runs still owe.
    rule("", ["namespaces"], FOLLOW),
    rule(WAKELESS, ["debts"], ["create"]),
  ];
}

/** For people. A record holds all that its Workflow's status does, so it is never granted without the Workflow. */
export function readerRules(): Rule[] {
  return [rule(ARGO, ["workflows"], FOLLOW), { ...RECORD_RULE, verbs: FOLLOW }];
}

function reading(secrets: readonly (string | undefined)[]): Rule[] {
  const resourceNames = [...new Set(secrets)].filter((name) => name !== undefined);
  return resourceNames.length > 0 ? [{ ...rule("", ["secrets"], ["get"]), resourceNames }] : [];
}

/** In its own namespace: its lease, the caches of `memoize`, and the archive's address. */
export function homeRules(leaseName: string, secrets: Installation["secrets"]): Rule[] {
  return [
    // RBAC cannot narrow `create` to a name.
    rule(COORDINATION, ["leases"], ["create"]),
    { ...rule(COORDINATION, ["leases"], [...FOLLOW, "update"]), resourceNames: [leaseName] },
    rule("", ["configmaps"], ["create", "update"]),
    ...reading([secrets.archive]),
  ];
}

/** The server's, in each namespace that it serves. All else it does with its caller's token. */
export function serverRules(): Rule[] {
  return [
    rule(ARGO, ["workflows"], FOLLOW),
    // To note the deliveries that have started a run.
    rule(ARGO, ["workfloweventbindings"], ["get", "update"]),
    rule("", ["events"], ["create"]),
    ...reading([WEBHOOK_CLIENTS]),
  ];
}

/** In its own namespace: the keys that its replicas share, and the accounts that people sign in as. */
export function serverHomeRules(keysSecret: string, { archive, sso }: Installation["secrets"]): Rule[] {
  return [
    { ...rule("", ["secrets"], ["get", "patch"]), resourceNames: [keysSecret] },
    ...reading([archive, ...sso]),
    ...(sso.length > 0
      ? [rule("", ["serviceaccounts"], ["list"]), rule("", ["serviceaccounts/token"], ["create"])]
      : []),
  ];
}
