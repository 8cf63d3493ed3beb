// The flags of each command, as commander hands them over. declarations/ declares them.
import type { RuleName } from "../model/audit.ts";
import type { Rule } from "../model/manifest/problem.ts";
import type { LabelSelector } from "../model/manifest/schema/kubernetes.ts";
import type { ControllerOptions, InstallOptions, UninstallOptions } from "../service/admin-service.ts";
import type { Caller, ClusterCaller, StartOptions } from "../service/run-service.ts";

export type OutputFormat = "json" | "yaml";

export interface ClusterOptions {
  readonly kubeconfig?: string;
  /** From `--context`, or else from WAKELESS_CONTEXT. */
  readonly context?: string;
  readonly namespace?: string;
  readonly instanceId?: string;
  readonly kube?: boolean;
  /** From `--archive`, or else from WAKELESS_ARCHIVE. */
  readonly archive?: string;
}

export interface ReadingOptions extends ClusterOptions {
  readonly allNamespaces?: boolean;
}

export interface ListOptions extends ReadingOptions {
  /** In lower case. */
  readonly status?: readonly string[];
  readonly selector?: LabelSelector;
  /** These two are in milliseconds. */
  readonly since?: number;
  readonly older?: number;
  readonly output?: OutputFormat | "name";
}

export interface ShowOptions extends ClusterOptions {
  readonly output?: OutputFormat;
}

export interface GetOptions extends ShowOptions {
  readonly all?: boolean;
  readonly resources?: boolean;
}

export interface LogsOptions extends ClusterOptions {
  readonly follow?: boolean;
  /** Counted from 0, as in the names of nodes. */
  readonly attempt?: number | "last";
  readonly container?: string;
  readonly tail?: number;
}

export interface ParameterOptions {
  /** Each is `NAME=VALUE`. */
  readonly parameter?: readonly string[];
  readonly parameterFile?: string;
}

/** What the command line changes in a workflow before it is checked. */
export interface WorkflowOptions extends ParameterOptions {
  /** `KIND/NAME`. */
  readonly from?: string;
  readonly entrypoint?: string;
  readonly name?: string;
  readonly generateName?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly serviceaccount?: string;
  readonly priority?: number;
}

export interface RunOptions extends WorkflowOptions, StartOptions {
  readonly output?: OutputFormat;
}

export interface LintOptions extends ReadingOptions {
  readonly ignore?: readonly Rule[];
  readonly output?: OutputFormat;
}

export interface FollowOptions extends ClusterOptions {
  readonly wait?: boolean;
  readonly watch?: boolean;
  readonly log?: boolean;
  readonly output?: OutputFormat;
}

export interface SubmitOptions extends FollowOptions, WorkflowOptions {
  readonly dryRun?: boolean;
}

export interface ChangeOptions extends ClusterOptions {
  /** Confirms `@latest` on a cluster without asking. */
  readonly yes?: boolean;
}

export interface DeleteOptions extends ChangeOptions {
  /** In milliseconds. */
  readonly older?: number;
  /** Files with the Secrets that deleting a local run's artifacts needs. */
  readonly file?: readonly string[];
  readonly force?: boolean;
}

export interface StopOptions extends ChangeOptions {
  readonly nodeFieldSelector?: string;
  readonly message?: string;
}

export interface ResumeOptions extends ChangeOptions, ParameterOptions {
  readonly nodeFieldSelector?: string;
}

export interface AgainOptions extends ChangeOptions, FollowOptions, ParameterOptions {
  /** Files with a local run's Secrets, and with ConfigMaps to replace. */
  readonly file?: readonly string[];
  readonly runtime?: StartOptions["runtime"];
  readonly maxPods?: number;
}

export interface RetryOptions extends AgainOptions {
  readonly restartSuccessful?: boolean;
  readonly nodeFieldSelector?: string;
}

export interface AuditFlags extends ReadingOptions {
  readonly selector?: string;
  /** In milliseconds. */
  readonly minAge: number;
  readonly rule?: readonly RuleName[];
  readonly match?: string;
  readonly output?: OutputFormat;
  readonly fix?: boolean;
  readonly yes?: boolean;
  readonly max: number;
  readonly backupDir?: string;
  readonly settleIn?: string;
}

/** `config` is the path of a file. */
export type InstallFlags = Omit<InstallOptions, "config"> & { readonly config?: string; readonly dryRun?: boolean };

export type UninstallFlags = Omit<UninstallOptions, "interruption">;

export interface ControllerFlags extends Omit<ControllerOptions, "log" | "interruption"> {
  readonly config?: string;
  readonly leaderElect: "true" | "false";
  readonly logLevel: "info" | "warn" | "error";
}

export interface ServerFlags extends ReadingOptions, Pick<StartOptions, "runtime" | "maxPods"> {
  readonly port?: number;
  readonly address?: string;
  readonly secure?: "true" | "false";
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsName?: readonly string[];
  readonly authMode?: readonly ("client" | "sso" | "server")[];
  readonly listen?: ControllerOptions["listen"];
  readonly file?: readonly string[];
  readonly config?: string;
  readonly configmap?: string;
  readonly controllerNamespace?: string;
  readonly keysSecret?: string;
}

export interface ImportFlags extends Pick<ClusterOptions, "archive" | "namespace" | "instanceId"> {
  readonly from: string;
  readonly clusterName: string;
}

/** Any one of these means a cluster. */
const CLUSTER_FLAGS = ["kube", "kubeconfig", "context", "namespace", "allNamespaces", "instanceId"] as const;

export function meansCluster(options: ReadingOptions): boolean {
  return CLUSTER_FLAGS.some((flag) => options[flag] !== undefined);
}

export function clusterCallerOf(options: ReadingOptions): ClusterCaller {
  const { kubeconfig, context, namespace, allNamespaces, instanceId } = options;
  return { backend: "kubernetes", kubeconfig, context, namespace, allNamespaces, instanceId };
}

export function callerOf(options: ReadingOptions): Caller {
  return meansCluster(options) ? clusterCallerOf(options) : { backend: "local" };
}

/** As `callerOf`, for a command that also looks in the archive. */
export async function readerOf(options: ReadingOptions): Promise<Caller> {
  const caller = callerOf(options);
  if (caller.backend === "local" || !options.archive) return caller;
  const { openArchive } = await import("../service/archive.ts");
  const token = process.env["WAKELESS_SERVER_TOKEN"];
  return { ...caller, archive: openArchive(options.archive, { instanceId: options.instanceId, token }) };
}
