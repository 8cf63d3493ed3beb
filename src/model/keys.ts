// Every label, annotation, finalizer and reserved name that Wakeless puts on an object.

const ARGO = "workflows.argoproj.io";
const OURS = "wakeless.dev";

export const OUR_PREFIX = `${OURS}/`;

/** With another run's UID, a label on a run that uses that run's cached artifacts. Its value is the run's own UID. */
export const BORROWS_PREFIX = `borrows.${OURS}/`;

/** With an ID, an annotation on a run that holds a request of one of our own clients. */
export const REQUEST_PREFIX = `requests.${OURS}/`;

/** With a container's name, an annotation on a pod: the command that stops that container, as JSON. */
export const KILL_COMMAND_PREFIX = `${ARGO}/kill-cmd-`;

export const LABEL = {
  workflow: `${ARGO}/workflow`,
  phase: `${ARGO}/phase`,
  completed: `${ARGO}/completed`,
  onExit: `${ARGO}/on-exit`,
  instanceId: `${ARGO}/controller-instanceid`,
  workflowTemplate: `${ARGO}/workflow-template`,
  clusterWorkflowTemplate: `${ARGO}/cluster-workflow-template`,
  cronWorkflow: `${ARGO}/cron-workflow`,
  /** On a CronWorkflow that has stopped. */
  cronCompleted: "cronworkflows.argoproj.io/completed",
  resubmittedFrom: `${ARGO}/resubmitted-from-workflow`,
  eventBinding: `${ARGO}/workflow-event-binding`,
  /** Who asked the server for it. Two more labels add `-email` and `-preferred-username`. */
  creator: `${ARGO}/creator`,
  archiving: `${ARGO}/workflow-archiving-status`,
  configMapType: `${ARGO}/configmap-type`,
  component: `${ARGO}/component`,
  /** On a namespace: how many of its runs go at once. */
  parallelismLimit: `${ARGO}/parallelism-limit`,
  runUid: `${OURS}/run-uid`,
  /** On an object that a resource template has made and is to delete: the mark of the attempt. */
  madeBy: `${OURS}/made-by`,
  /** On a debt: the namespace that its run was in. */
  namespace: `${OURS}/namespace`,
} as const;

export const ANNOTATION = {
  nodeName: `${ARGO}/node-name`,
  nodeId: `${ARGO}/node-id`,
  podNameFormat: `${ARGO}/pod-name-format`,
  nodeType: `${ARGO}/node-type`,
  /** On a template: what its `progress` field says. */
  progress: `${ARGO}/progress`,
  displayName: `${ARGO}/display-name`,
  scheduledTime: `${ARGO}/scheduled-time`,
  /** On a CronWorkflow: the schedules that its last run was due by. */
  lastUsedSchedule: "cronworkflows.argoproj.io/last-used-schedule",
  /** On a scheduled run: its name, until its CronWorkflow has recorded it. */
  unrecorded: `${OURS}/unrecorded`,
  /** On a run: its UID, from its admission until it no longer counts against the controller's `parallelism`. */
  admitted: `${OURS}/turn`,
  /** On a run: what its status was projected from, as JSON. */
  projection: `${OURS}/projection`,
  /** On the head of a record: its own UID, which a copy of it does not have. */
  recordUid: `${OURS}/record-uid`,
  /** On the head of a record: its run has cleanup left, although no finalizer holds it and its status may not say so. */
  reopened: `${OURS}/reopened`,
  /** On a pod: the UID of its run, in case it has no owner and loses the label. */
  runUid: `${OURS}/run-uid`,
  /** On a claim that we keep without an owner for the sake of a teardown: its own UID, which a copy does not have. */
  detached: `${OURS}/detached`,
  /** On a run that an event started: a digest of that delivery. */
  delivery: `${OURS}/delivery`,
  /** On a WorkflowEventBinding: the digests of the latest deliveries that started a run, joined by spaces. */
  deliveries: `${OURS}/deliveries`,
  /** On a service account: an expression over a person's claims, and its rank among the others. */
  rbacRule: `${ARGO}/rbac-rule`,
  rbacPrecedence: `${ARGO}/rbac-rule-precedence`,
  defaultRepository: `${ARGO}/default-artifact-repository`,
  defaultContainer: "kubectl.kubernetes.io/default-container",
  /** On a run: the UID of the run that wrote its status. In a copy it is the original's. */
  statusOf: `${OURS}/status-of`,
  /** On a pod: a `CaptureRequest` as JSON. */
  capture: `${OURS}/capture`,
  /** On a pod: a `TransferRequest` as JSON. */
  transfers: `${OURS}/transfers`,
  /** On a pod: a `ContainerOrder` as JSON. */
  order: `${OURS}/order`,
  /** On a pod that does our own work in place of a user's command: an `ExecutorTask` as JSON. */
  executorTask: `${OURS}/errand`,
  /** On a pod: "true" if other steps are to reach it while it runs. */
  daemon: `${OURS}/daemon`,
  /** On a pod: the source of a script template, which a downward API volume turns into a file. */
  script: `${OURS}/script`,
  /** On a pod: its `StagedFile`s as JSON. No platform stores it. */
  files: `${OURS}/files`,
  /** On a pod: the names of the containers that keep Argo's files about their command, as JSON. */
  attended: `${OURS}/attended`,
  /** On a pod whose step reports its progress: where that starts. */
  reportsProgress: `${OURS}/progress`,
  /** On a pod: the programs of its containers whose names may take a value from a Secret, as JSON. */
  secretPrograms: `${OURS}/secret-programs`,
  /** On a pod: a digest of the manifest that it was created from. */
  digest: `${OURS}/digest`,
  /** On a pod: the run's `startedAt`, which changes when the run is retried by hand. */
  generation: `${OURS}/pass`,
  /** On a pod: why we stopped it. */
  stopped: `${OURS}/stopped`,
  /** Beside it: the same as one word, which is what we go by. */
  stopReason: `${OURS}/stop-reason`,
} as const;

/** A Secret that says, for each service account, how its webhook's deliveries are signed. */
export const WEBHOOK_CLIENTS = "argo-workflows-webhook-clients";

export const SCHEDULING_GATE = `${OURS}/recorded`;

export const MAIN_CONTAINER = "main";
/** Containers and volumes that Wakeless adds to a pod have names that start with this. */
export const HELPER_PREFIX = "wakeless-";
/** Stands for Wakeless's own image, whose real name only the platform knows. */
export const AGENT_IMAGE = `${OURS}/agent`;
/** These volumes have Argo's names, by which a `podSpecPatch` may mount or replace them. */
export const SCRIPT_VOLUME = "argo-staging";
export const INPUT_VOLUME = "input-artifacts";
export const ARGO_VOLUME = "var-run-argo";
export const TMP_VOLUME = "tmp-dir-argo";
export const ARGUMENT_VOLUME = `${HELPER_PREFIX}arguments`;
export const SCRIPT_PATH = "/argo/staging/script";
export const ARGO_FOLDER = "/var/run/argo";
export const PROGRESS_FILE = "progress";
/** On a cluster, prints what a step writes to that file in `ARGO_FOLDER`. */
export const PROGRESS_CONTAINER = `${HELPER_PREFIX}progress`;

export const FINALIZERS = {
  /** On a run: something that it created may still be alive. */
  cleanup: `${OURS}/cleanup`,
  /** On a pod: its result is not stored yet. */
  result: `${OURS}/result`,
  /** On a run: it has artifacts that go when it is deleted. */
  artifacts: `${OURS}/artifacts`,
  /** On a run: it owes a teardown. */
  teardown: `${OURS}/teardown`,
  /** On the head and the pages of a record: its run has one of the other finalizers, and needs it. */
  record: `${OURS}/record`,
};

export const CLAIM_PROTECTION_FINALIZER = "kubernetes.io/pvc-protection";

export function hasFinalizer(metadata: { finalizers?: string[] | undefined }, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

export function isOurFinalizer(entry: string): boolean {
  return Object.values(FINALIZERS).includes(entry);
}

/** On a template our annotations are additions to the format. On a pod they would be read as our own records. */
export function withoutOurs(annotations: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !key.startsWith(OUR_PREFIX)));
}
