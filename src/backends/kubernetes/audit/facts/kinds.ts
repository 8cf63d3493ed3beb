// The kinds that an audit reads. Their versions are asked of the cluster.

export interface Kind {
  readonly name: string;
  readonly group: string;
  readonly plural: string;
}

function kind(name: string, group: string): Kind {
  return { name, group, plural: `${name.toLowerCase()}s` };
}

const KORIFI = "korifi.cloudfoundry.org";

export const POD = kind("Pod", "");
export const CLAIM = kind("PersistentVolumeClaim", "");
export const NAMESPACE = kind("Namespace", "");
export const JOB = kind("Job", "batch");
export const WORKFLOW = kind("Workflow", "argoproj.io");
export const FLYTE_WORKFLOW = kind("FlyteWorkflow", "flyte.lyft.com");
export const TASK_ACTION = kind("TaskAction", "flyte.org");
export const TASK_WORKLOAD = kind("TaskWorkload", KORIFI);

/** The runs, tasks and Jobs that own pods. */
export const RUN_KINDS = [WORKFLOW, FLYTE_WORKFLOW, TASK_ACTION, TASK_WORKLOAD, JOB];

export const RECORD = kind("RunRecord", "wakeless.dev");
/** The head and the pages of a run's record. */
export const RECORD_KINDS = [RECORD, kind("RunRecordPage", "wakeless.dev")];
export const DEBT = kind("Debt", "wakeless.dev");

/** Flyte's plugins put its finalizer on these. */
export const FLYTE_PLUGIN_KINDS = [
  kind("SparkApplication", "sparkoperator.k8s.io"),
  kind("RayJob", "ray.io"),
  kind("DaskJob", "kubernetes.dask.org"),
  ...["PyTorchJob", "TFJob", "MPIJob"].map((name) => kind(name, "kubeflow.org")),
];

/** Korifi puts finalizers on these. */
export const KORIFI_KINDS = [
  "CFOrg",
  "CFSpace",
  "CFApp",
  "CFDomain",
  "CFRoute",
  "CFServiceInstance",
  "CFServiceBinding",
].map((name) => kind(name, KORIFI));

export function kindNamed(name: string): Kind | undefined {
  return [POD, CLAIM, NAMESPACE, ...RUN_KINDS, ...RECORD_KINDS, ...FLYTE_PLUGIN_KINDS, ...KORIFI_KINDS].find(
    (each) => each.name === name,
  );
}
