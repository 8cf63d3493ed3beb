// What the service asks of a place where runs live. A backend is opened for one caller, and uses only that caller's
// rights. It returns facts and prints nothing.
import type { Readable } from "node:stream";
import type { RetryEdit } from "../engine/edits/retry.ts";
import type { Child, Pod } from "../model/children/child.ts";
import type { Follower } from "../model/feedback.ts";
import type { Origin } from "../model/input/documents.ts";
import type { WorkflowInput } from "../model/input/workflow-input.ts";
import type { DataMap } from "../model/manifest/data.ts";
import type { SourceDocument } from "../model/manifest/documents.ts";
import type { Workflow } from "../model/manifest/schema/workflow.ts";
import type { ChangeEffect, ChangeRequest } from "../model/run/actions.ts";
import type { ArchiveReader } from "../model/run/archived.ts";
import type { ArtifactPlace, Guest } from "../model/run/artifact-place.ts";
import type { CleanupReport } from "../model/run/cleanup-report.ts";
import type { Commands, Facts } from "../model/run/facts.ts";
import type { LogPiece, LogPlace, LogRequest } from "../model/run/logs.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { RunName, RunSummary } from "../model/run/summary.ts";
import type { Plugins } from "../reconciler/ports.ts";

/** Acts as the user of this process. */
export interface LocalCaller {
  readonly backend: "local";
  readonly home?: string;
  /** With it, a name means a run of this namespace. */
  readonly namespace?: string | undefined;
  readonly plugins?: Plugins & { readonly names: readonly string[]; has(name: string): boolean };
}

/** Acts as the user of a kubeconfig's context. */
export interface ClusterCaller {
  readonly backend: "kubernetes";
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly instanceId?: string;
  /** Where a run is looked for once the cluster no longer has it. */
  readonly archive?: ArchiveReader | undefined;
  /** Set if the process is not the caller's own. `repository` is the operator's. */
  readonly guest?: Guest | undefined;
}

export interface Place {
  /** Names the machine, or the context and namespace. */
  readonly description: string;
  /** Unset if it spans several, or if namespaces play no part. */
  readonly namespace: string | undefined;
  /** Of a cluster. */
  readonly context?: string;
  /** Of this machine's runs. */
  readonly home?: string;
  readonly commands: Commands;
}

/** Each iterable ends when its signal is aborted, and gives a slow reader only the latest state. */
export interface RunReader {
  readonly place: Place;
  /** Rejects while runs cannot be read. A watch only falls silent then. */
  check(): Promise<void>;
  /** Newest first. */
  list(): Promise<RunSummary[]>;
  watchList(signal: AbortSignal): AsyncIterable<RunSummary[]>;
  /** With its nodes decompressed. */
  get(name: RunName): Promise<StoredRun | undefined>;
  /** It gives undefined, and ends, once the run is gone. */
  watch(name: RunName, signal: AbortSignal): AsyncIterable<StoredRun | undefined>;
  logs(run: StoredRun, place: LogPlace, request: LogRequest, signal: AbortSignal): AsyncIterable<LogPiece>;
  openArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<Readable>;
  /** The paths of the files beneath it. */
  listArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<string[]>;
  children(run: StoredRun): Promise<Child[]>;
  facts(run: StoredRun): Promise<Facts>;
}

export interface Backend extends RunReader {
  /** A template or CronWorkflow that is stored there. */
  findOrigin(origin: Origin): Promise<SourceDocument | undefined>;
  submit(submission: Submission, options: StartOptions): Promise<StartedRun>;
  /** With `prefersLive`, a name that several runs have means one that is running, even if a newer one has ended. */
  locate(name: RunName, prefersLive: boolean): Promise<RunHandle | undefined>;
  endedBefore(timeMs: number): Promise<RunHandle[]>;
  close(): void;
}

/** One run, and no later one of its name. A method throws an `ActionRefusal` if the change does not fit the run. */
export interface RunHandle {
  readonly id: string;
  /** Tells it from its namesakes. */
  readonly shownAs: string;
  /** Completes "Stopping ...". */
  readonly title: string;
  read(): Promise<StoredRun>;
  change(request: ChangeRequest, options: RemovalOptions): Promise<ChangeEffect>;
  /** `input` is the run, checked as if it were new. */
  retry(edit: RetryEdit, input: WorkflowInput, options: StartOptions): Promise<StartedRun>;
  resubmit(input: WorkflowInput, options: StartOptions): Promise<StartedRun>;
}

export interface Submission {
  readonly input: WorkflowInput;
  /** The documents that the run may draw on. */
  readonly others: readonly SourceDocument[];
  /** What a cluster is sent. */
  readonly manifest: DataMap;
}

export interface RemovalOptions {
  /** The Secrets that an earlier local run needs, since their values are never kept, and ConfigMaps to replace its own. */
  readonly renewed?: readonly SourceDocument[];
  /** Deletes a run even if that leaves containers or artifacts. On a cluster its record stays to see to them. */
  readonly force?: boolean;
}

/** These concern local runs. On a cluster, the controller decides them. */
export interface StartOptions extends Pick<RemovalOptions, "renewed"> {
  readonly runtime?: "auto" | "container" | "sandbox" | "host";
  readonly maxPods?: number;
  /** The cluster that resource templates may touch. */
  readonly context?: string;
  readonly kubeconfig?: string;
  /** Each is `STEP[:TIMES]`. */
  readonly disrupt?: readonly string[];
  /** Keeps the run from being stored. */
  readonly signal?: AbortSignal;
}

export type StartedRun = AttachedRun | DetachedRun | RemoteRun;

/** A local run that another process owns. It goes on whatever the caller does. */
export interface DetachedRun extends RunName {
  readonly driver: "runner";
  /** As it was stored, in Argo's shape. */
  readonly object: unknown;
}

/** A local run that is stored, and that this process owns. The caller must drive it. */
export interface AttachedRun {
  readonly driver: "caller";
  /** `NAME@ID`, which no other run has. */
  readonly id: string;
  readonly shownAs: string;
  readonly stored: StoredRun;
  /** With its `workflowTemplateRef` merged in. */
  readonly workflow: Workflow;
  readonly runtime: { readonly name: string; readonly description: string };
  /** What has no effect in this runtime, and what the runtime lacks on this machine. */
  readonly notices: readonly string[];
  readonly paths: { readonly journal: string; logsOf(pod: string): string; claim(name: string): string };
  drive(observer?: RunObserver): Promise<RunOutcome>;
  shutDown(change: "stop" | "terminate"): Promise<unknown>;
  /** Kills the steps, and leaves the rest of the cleanup to the next command. */
  halt(): void;
}

export interface RunObserver extends Partial<Omit<Follower, "onEnd">> {
  /** Hears of each change that another process has asked for. */
  readonly onRequest?: (change: ChangeRequest["change"]) => void;
}

export interface RunOutcome {
  readonly run: StoredRun;
  readonly cleanup: CleanupReport;
  /** `expiry` says for how long it is kept. An `unfinished` run is taken over by the next command. */
  readonly fate: { kind: "kept"; expiry: () => string } | { kind: "deleted" } | { kind: "unfinished"; cause?: unknown };
  /** The disruptions of which fewer took place than were asked for. */
  readonly undisrupted: readonly { readonly step: string; readonly times: number; readonly done: number }[];
}

/** A Workflow or a TaskWorkload on a cluster. It goes on whatever the caller does. */
export interface RemoteRun extends RunName {
  readonly driver: "controller";
  readonly kind: string;
  readonly uid: string;
  readonly entrypoint: string;
  /** As it was stored. */
  readonly object: unknown;
  /** The command that explains a failure, if there is one. */
  readonly why: string | undefined;
  /** Outlasts any outage of the API server or the controller. Undefined if the run was deleted before it ended. */
  wait(): Promise<{ phase: string; message: string | undefined; object: unknown } | undefined>;
  /** Follows what its steps print. Call the result once the run has ended, for what is still to come. */
  tail(observer: TailObserver): () => Promise<void>;
}

export interface TailObserver {
  onText(pod: Pod, text: string): void;
  onEnd(pod: Pod, error?: unknown): void;
}
