// From a template and the workflow's settings to a pod's spec.
import { substituteLeniently } from "../../../expression/tags.ts";
import { formatTime } from "../../../expression/time.ts";
import { TemplateError } from "../../../model/errors.ts";
import { SCHEDULING_GATE } from "../../../model/keys.ts";
import { withContainerDefaults } from "../../../model/manifest/merge.ts";
import { applyPodSpecPatch } from "../../../model/manifest/pod-patch.ts";
import { isRestarted, RESTARTED } from "../../../model/manifest/rules/pods.ts";
import type { Container, PodSpec, Volume } from "../../../model/manifest/schema/kubernetes.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import type { Frame, Invocation } from "../../context/frame.ts";
import { integerOf, resolveFully, resolveShared, withCallers } from "../../scope/resolve.ts";
import { IMPLIED_VOLUMES, mayPause, progressFileOf, withArgoFiles } from "./argo-files.ts";
import { companions, refuseReservedNames, workContainers } from "./containers.ts";
import type { PodPlan } from "./plan.ts";
import { renderField } from "./rendering.ts";

/** The annotations are those that the spec depends on. */
export function podSpecFor(
  { frame }: Invocation,
  node: NodeStatus,
  plan: PodPlan,
): { spec: PodSpec; annotations: Record<string, string> } {
  const { run } = frame;
  const { template, scope } = plan;
  const defaults = plan.isExecutorPod ? undefined : run.settings.mainContainer;
  const work = workContainers(template).map((container) => withContainerDefaults(defaults, container));
  const containers = [...work, ...companions(template.sidecars, work)];
  const initContainers = template.initContainers && companions(template.initContainers, work);
  const environment = engineEnvironment(frame, node, plan);
  const withEnvironment = (container: Container): Container => ({
    ...container,
    env: [...environment, { name: "ARGO_CONTAINER_NAME", value: container.name }, ...(container.env ?? [])],
  });

  let spec: PodSpec = {
    ...podSettings(frame, plan),
    restartPolicy: "Never",
    activeDeadlineSeconds: work.some(mayPause) ? undefined : deadlineSeconds(frame, plan),
    initContainers: initContainers?.map(withEnvironment),
    containers: containers.map(withEnvironment),
    volumes: volumesFor([...containers, ...(initContainers ?? [])], frame, plan),
  };
  const shared = resolveShared({ podSpecPatch: run.spec.podSpecPatch }, scope, renderField);
  for (const patch of [shared.podSpecPatch, template.podSpecPatch]) {
    if (patch !== undefined) spec = patched(spec, patch);
  }
  const removed = work.find(({ name }) => spec.containers.every((container) => container.name !== name));
  if (removed) throw new TemplateError(`podSpecPatch removes the container ${removed.name}`);
  const restarted = spec.containers.find((each) => work.some(({ name }) => name === each.name) && isRestarted(each));
  if (restarted) throw new TemplateError(`the container ${restarted.name} ${RESTARTED}`);
  refuseReservedNames(spec, plan.isExecutorPod ?? false);
  return withArgoFiles(gated(spec, frame.avoidedHosts ?? []), plan, shared.podSpecPatch);
}

/** The step's own timeout, or else the workflow's deadline, from which exit handlers are exempt. */
function deadlineOf(frame: Frame, { timeoutAt }: PodPlan): number {
  return timeoutAt !== Infinity || frame.inExitHandler ? timeoutAt : (frame.run.deadlineAt ?? Infinity);
}

function engineEnvironment(frame: Frame, node: NodeStatus, plan: PodPlan): NonNullable<Container["env"]> {
  const deadline = deadlineOf(frame, plan);
  return [
    { name: "ARGO_WORKFLOW_NAME", value: frame.run.record.run.metadata.name },
    { name: "ARGO_NODE_ID", value: node.id },
    { name: "ARGO_PROGRESS_FILE", value: progressFileOf(plan.template) },
    ...(deadline === Infinity ? [] : [{ name: "ARGO_DEADLINE", value: formatTime(deadline) }]),
  ];
}

/** The engine keeps the deadlines itself. The kubelet is told too, so that they hold while no controller runs. */
function deadlineSeconds(frame: Frame, plan: PodPlan): number | undefined {
  const written = plan.template.activeDeadlineSeconds;
  const own = written === undefined ? Infinity : integerOf("activeDeadlineSeconds", written);
  if (own <= 0) throw new TemplateError(`activeDeadlineSeconds must be more than 0, not ${own}`);
  // One more second, since the kubelet counts from a start time that is rounded down.
  const remaining = Math.ceil((deadlineOf(frame, plan) - frame.run.workQueue.now) / 1000) + 1;
  const seconds = Math.min(own, Math.max(remaining, 1));
  return seconds === Infinity ? undefined : Math.min(seconds, 2 ** 31 - 1);
}

function podSettings({ run: { spec }, boundary }: Frame, { template, scope }: PodPlan): Omit<PodSpec, "containers"> {
  const inherited = <Field extends keyof typeof spec>(field: Field): (typeof spec)[Field] =>
    resolveShared(spec[field], scope);
  const scheduling = <Field extends "nodeSelector" | "affinity" | "tolerations">(field: Field): Template[Field] => {
    if (isSet(template[field])) return template[field];
    if (boundary && isSet(boundary.template[field])) return resolveFully(boundary.template[field], boundary.scope);
    return inherited(field) as Template[Field];
  };
  const hostAliases = [...(inherited("hostAliases") ?? []), ...(template.hostAliases ?? [])];
  return {
    nodeSelector: scheduling("nodeSelector"),
    affinity: scheduling("affinity"),
    tolerations: scheduling("tolerations"),
    serviceAccountName: template.serviceAccountName || inherited("serviceAccountName"),
    automountServiceAccountToken: template.automountServiceAccountToken ?? spec.automountServiceAccountToken,
    securityContext: template.securityContext ?? inherited("securityContext"),
    schedulerName: template.schedulerName || inherited("schedulerName"),
    priorityClassName: template.priorityClassName || inherited("podPriorityClassName"),
    priority: template.priority ?? spec.podPriority,
    resources: template.podResources ?? inherited("podResources"),
    resourceClaims: template.resourceClaims ?? inherited("resourceClaims"),
    hostAliases: hostAliases.length > 0 ? hostAliases : undefined,
    imagePullSecrets: inherited("imagePullSecrets"),
    hostNetwork: spec.hostNetwork,
    dnsPolicy: inherited("dnsPolicy"),
    dnsConfig: inherited("dnsConfig"),
  };
}

function isSet(setting: object | undefined): boolean {
  return setting !== undefined && Object.keys(setting).length > 0;
}

function patched(spec: PodSpec, patch: string): PodSpec {
  const result = applyPodSpecPatch(spec, patch);
  // The kubelet would start the step again behind our back.
  if (result.restartPolicy !== "Never") throw new TemplateError("podSpecPatch must leave restartPolicy at Never");
  return result;
}

/** The volumes that these containers use, looked up in the template, the workflow, and then its claims. */
function volumesFor(containers: readonly Container[], { run, boundary }: Frame, plan: PodPlan): Volume[] | undefined {
  const { template } = plan;
  // As in Argo, one step can choose the claim that later ones mount.
  const scope = withCallers(plan.scope, boundary?.scope);
  const uses = containers.flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices]);
  const volumes = [...new Set(uses.map(({ name }) => name))].flatMap((name): Volume | [] => {
    const volume =
      template.volumes?.find((own) => own.name === name) ??
      resolveFully(
        run.spec.volumes?.find((shared) => substituteLeniently(shared.name, scope) === name),
        scope,
      ) ??
      run.record.status.persistentVolumeClaims?.find((claim) => claim.name === name);
    if (volume || IMPLIED_VOLUMES.includes(name)) return volume ?? [];
    throw new TemplateError(`volume '${name}' not found in workflow spec`);
  });
  return volumes.length > 0 ? volumes : undefined;
}

/** Holds the pod back until it is recorded. */
export function gated(spec: PodSpec, avoidedHosts: readonly string[]): PodSpec {
  return {
    ...placed(spec, avoidedHosts),
    schedulingGates: [...(spec.schedulingGates ?? []), { name: SCHEDULING_GATE }],
  };
}

/**
 * Keeps the pod off `avoidedHosts`, and turns `nodeName` into an affinity for that node: a pod that skips the scheduler
 * cannot be gated, and so could start twice.
 */
function placed({ nodeName, ...spec }: PodSpec, avoidedHosts: readonly string[]): PodSpec {
  if (!nodeName && avoidedHosts.length === 0) return spec;
  const offHosts = { key: "kubernetes.io/hostname", operator: "NotIn", values: [...avoidedHosts] };
  const nodeAffinity = spec.affinity?.nodeAffinity;
  const written = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  // Terms are alternatives, so each of them needs the requirement.
  const nodeSelectorTerms = (written?.length ? written : [{}]).map(({ matchExpressions, matchFields }) => ({
    matchExpressions: avoidedHosts.length > 0 ? [...(matchExpressions ?? []), offHosts] : matchExpressions,
    matchFields: nodeName
      ? [...(matchFields ?? []), { key: "metadata.name", operator: "In", values: [nodeName] }]
      : matchFields,
  }));
  const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity: { ...nodeAffinity, ...required } } };
}
