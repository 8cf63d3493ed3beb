// Turns what a controller reports into metrics. Counters follow each save; gauges are worked out when they are read.
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Transport } from "../../../kube/transport.ts";
import type { Measurement } from "../../../model/effects.ts";
import { CLEANED_UP, NOUNS } from "../../../model/run/cleanup-report.ts";
import { countRetained } from "../../../model/run/ledger.ts";
import type { Wait } from "../../../model/run/node-state.ts";
import { hasEnded, hasPod, isFinal, type NodeStatus, type StoredRun } from "../../../model/run/stored-run.ts";
import { verdictOf } from "../../../model/run/verdict.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunProgress } from "../../../reconciler/reconciler.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunRef } from "../adapters/selectors.ts";
import type { ActiveRun, ErrorCause, RunObserver, Survey } from "../controller/run-kind.ts";
import { ArgoMetrics } from "./argo-metrics.ts";
import { WorkflowMetrics } from "./workflow-metrics.ts";

/** Why a step is not running, as one of a few words: a label must not take its values from a message. */
const POD_WAITS: Partial<Record<Wait["for"], string>> = {
  quota: "Quota",
  scheduling: "Unschedulable",
  gate: "SchedulingGated",
};

/** By the kubelet's reason. */
const START_PROBLEMS: readonly (readonly [RegExp, string])[] = [
  [/^(ErrImage|ImagePull|InvalidImageName)/, "ImagePull"],
  [/^CreateContainer/, "ContainerConfig"],
];

const WAITING_REASONS = [
  ...Object.values(POD_WAITS),
  ...START_PROBLEMS.map(([, reason]) => reason),
  "Starting",
  "Lock",
  "Backoff",
  "Suspended",
];

const FAULTS = ["User", "System", "Unknown"];
const BY_KIND: ("run_namespace" | "kind")[] = ["run_namespace", "kind"];

/** By kind. */
type Counts = Record<string, number>;

/** The controller's own metrics. docs/configuration.md lists them, and charts/wakeless/alerts.yaml uses them. */
class Instruments {
  readonly registry = new Registry();
  readonly leader = this.#gauge("leader", "1 on the replica that is driving runs", []);
  readonly activeRuns = this.#gauge("active_runs", "Runs that are under way or being cleaned up", ["phase"]);
  readonly waitingSteps = this.#gauge("waiting_steps", "Steps that are waiting", ["reason"]);
  readonly owed = this.#gauge("owed_cleanups", "Objects that are in use, or being removed", BY_KIND);
  readonly retained = this.#gauge("retained_objects", "Objects that a policy keeps until their run goes", BY_KIND);
  readonly blocked = this.#gauge("blocked_cleanups", "Objects that should be gone and are not", BY_KIND);
  readonly blockedAge = this.#gauge("blocked_cleanup_age_seconds", "The age of the oldest blocked cleanup", [
    "run_namespace",
  ]);
  readonly abandoned = this.#counter("abandoned_cleanups_total", "Objects whose removal was given up", ["kind"]);
  readonly endedRuns = this.#counter("ended_runs_total", "Runs that have ended", ["phase"]);
  readonly verdicts = this.#counter("verdicts_total", "Attempts that have failed, by whose fault it was", ["fault"]);
  readonly apiRequests = this.#counter("api_requests_total", "Requests to the API server", ["method", "code"]);
  readonly dropped = this.#counter(
    "dropped_measurements_total",
    "Readings of workflows' metrics that were refused",
    [],
  );
  readonly queueDelay = new Histogram({
    name: "wakeless_queue_delay_seconds",
    help: "How long a run waited to start (queue=run), or a request to be sent (queue=api)",
    labelNames: ["queue"],
    buckets: [0.01, 0.1, 0.5, 1, 2, 5, 15, 60, 300, 1800],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    // A series that first appears at 1 shows no increase.
    for (const fault of FAULTS) this.verdicts.inc({ fault }, 0);
    for (const kind of Object.keys(NOUNS)) this.abandoned.inc({ kind }, 0);
    for (const phase of ["Succeeded", "Failed", "Error"]) this.endedRuns.inc({ phase }, 0);
  }

  #gauge<Label extends string>(name: string, help: string, labelNames: Label[]): Gauge<Label> {
    return new Gauge({ name: `wakeless_${name}`, help, labelNames, registers: [this.registry] });
  }

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `wakeless_${name}`, help, labelNames, registers: [this.registry] });
  }
}

/** What has been counted of one run. */
interface Tally {
  phase: string | undefined;
  readonly judgedAttempts: Set<string>;
  /** The keys of ledger entries. */
  abandoned?: Set<string>;
  /** Of the last request to abandon. */
  requestId?: string | undefined;
}

export class Metrics implements RunObserver {
  readonly #clock: Pick<Clock, "now">;
  /** Counts what is logged through it. */
  readonly log: Logger;
  readonly #argo = new ArgoMetrics();
  readonly #instruments = new Instruments();
  readonly #workflowMetrics = new WorkflowMetrics();
  readonly #tallies = new Map<string, Tally>();
  /** What the runs that have no reconciler retain. */
  readonly #settled = new Map<string, { namespace: string; counts: Counts }>();
  /** Runs whose realtime gauges may have to go with them. */
  readonly #timedRuns = new Set<string>();
  #term: { readonly since: number; readonly survey: () => Survey } | undefined;

  constructor(clock: Pick<Clock, "now">, log: Logger) {
    this.#clock = clock;
    this.log = this.#argo.counting(log);
  }

  lead(survey: () => Survey): void {
    // Stored times are whole seconds.
    this.#term = { since: Math.floor(this.#clock.now() / 1000) * 1000, survey };
  }

  standDown(): void {
    this.#term = undefined;
    this.#tallies.clear();
    this.#settled.clear();
    this.#timedRuns.clear();
    this.#workflowMetrics.dropStopwatches(() => true);
  }

  retains({ uid, namespace }: RunRef, counts: Counts | undefined): void {
    if (counts) this.#settled.set(uid, { namespace, counts });
    else this.#settled.delete(uid);
  }

  progressed(ref: RunRef, { run, changedKeys }: RunProgress): void {
    const { uid } = ref;
    const { phase, nodes = {}, ledger = {}, conditions = [] } = run.status ?? {};
    const tally = this.#tallies.get(uid) ?? this.#firstTally(run, changedKeys);
    for (const id of changedKeys) this.#countVerdict(nodes[id], tally);
    if (phase !== tally.phase) this.#countPhase(run, tally);
    const cleanup = conditions.find(({ type }) => type === CLEANED_UP);
    this.#countAbandoned(run, changedKeys, tally);
    this.retains(ref, cleanup?.status === "True" ? countRetained(Object.values(ledger)) : undefined);
    // Only the phase is kept of a run settled, so that a later save does not count its end again.
    if (cleanup?.status === "True") tally.judgedAttempts.clear();
    this.#tallies.set(uid, tally);
  }

  measured({ uid, namespace, name }: RunRef, measurement: Measurement): void {
    const reason = this.#workflowMetrics.record(uid, measurement);
    if (measurement.reading.type === "realtime") this.#timedRuns.add(uid);
    if (reason === undefined) return;
    this.#instruments.dropped.inc();
    this.log.warn({ namespace, workflow: name, metric: measurement.name, reason }, "dropped a reading of a metric");
  }

  forgotten({ uid }: RunRef): void {
    this.#tallies.delete(uid);
    this.#settled.delete(uid);
    if (this.#timedRuns.delete(uid)) this.#workflowMetrics.dropStopwatches((runUid) => runUid === uid);
  }

  turned(lateMs: number, tookMs: number): void {
    this.#argo.turned(lateMs, tookMs);
  }

  failed(cause: ErrorCause): void {
    this.#argo.failed(cause);
  }

  dequeued(waitedMs: number): void {
    this.#instruments.queueDelay.observe({ queue: "api" }, waitedMs / 1000);
  }

  /** The same transport, with its requests counted. One that gets no answer has the code 0. */
  counting(transport: Transport): Transport {
    return {
      request: async (request) => {
        const sentAt = this.#clock.now();
        let code = 0;
        try {
          const response = await transport.request(request);
          code = response.status;
          return response;
        } finally {
          this.#instruments.apiRequests.inc({ method: request.method, code });
          this.#argo.requested(request, code, Math.max(0, this.#clock.now() - sentAt));
        }
      },
      stream: (request, onLine) => transport.stream(request, onLine),
      close: () => transport.close(),
    };
  }

  async render(): Promise<string> {
    const { registry, leader, activeRuns, waitingSteps } = this.#instruments;
    const survey = this.#term?.survey();
    const runs = survey?.activeRuns ?? [];
    leader.set(this.#term ? 1 : 0);
    activeRuns.reset();
    for (const reason of WAITING_REASONS) waitingSteps.set({ reason }, 0);
    for (const { run } of runs) {
      activeRuns.inc({ phase: run.status?.phase || "Pending" });
      for (const node of Object.values(run.status?.nodes ?? {})) {
        const reason = waitingReasonOf(node);
        if (reason) waitingSteps.inc({ reason });
      }
    }
    this.#gaugeLedgers(runs);
    const underArgosNames = await this.#argo.render(survey, (name) => this.#workflowMetrics.has(name));
    return (await registry.metrics()) + underArgosNames + this.#workflowMetrics.render(this.#clock.now());
  }

  /** What was stored before this term was an earlier leader's to count. */
  #firstTally({ status = {} }: StoredRun, changedKeys: ReadonlySet<string>): Tally {
    const isOld = (time: string | null | undefined): boolean => (timeOf(time) ?? Infinity) < (this.#term?.since ?? 0);
    const earlier = Object.values(status.nodes ?? {}).filter((node) => !changedKeys.has(node.id) && verdictOf(node));
    const hadStarted = isOld(status.startedAt) && status.phase !== "Pending";
    return {
      phase: isOld(status.finishedAt) ? status.phase : hadStarted ? "Running" : undefined,
      judgedAttempts: new Set(earlier.map(attemptOf)),
    };
  }

  #countVerdict(node: NodeStatus | undefined, { judgedAttempts }: Tally): void {
    const verdict = verdictOf(node);
    if (!node || !verdict || !hasEnded(node) || judgedAttempts.has(attemptOf(node))) return;
    judgedAttempts.add(attemptOf(node));
    this.#instruments.verdicts.inc({ fault: verdict.fault });
  }

  #countPhase(run: StoredRun, tally: Tally): void {
    const { metadata, status } = run;
    this.#argo.entered(run, tally.phase === undefined && !status?.retries);
    const phase = status?.phase;
    const createdAt = timeOf(metadata.creationTimestamp);
    if (isFinal(phase)) this.#instruments.endedRuns.inc({ phase });
    if (phase === "Running" && !isFinal(tally.phase) && createdAt !== undefined) {
      this.#instruments.queueDelay.observe({ queue: "run" }, Math.max(0, this.#clock.now() - createdAt) / 1000);
    }
    tally.phase = phase;
  }

  /** A request is applied before there is an engine to say which entries it changed. */
  #countAbandoned({ status }: StoredRun, changedKeys: ReadonlySet<string>, tally: Tally): void {
    const { ledger = {}, requests } = status ?? {};
    const requestId = requests?.findLast(({ change }) => change === "abandon")?.id;
    for (const key of requestId === tally.requestId ? changedKeys : Object.keys(ledger)) {
      const entry = ledger[key];
      if (entry?.state !== "abandoned" || entry.since < (this.#term?.since ?? 0) || tally.abandoned?.has(key)) continue;
      (tally.abandoned ??= new Set()).add(key);
      this.#instruments.abandoned.inc({ kind: entry.kind });
    }
    tally.requestId = requestId;
  }

  /** A series is touched once for each run, and not for each of its entries. */
  #gaugeLedgers(runs: readonly ActiveRun[]): void {
    const { owed, retained, blocked, blockedAge } = this.#instruments;
    const gauges = { owed, retained, blocked };
    const oldest = new Map<string, number>();
    const add = (gauge: typeof owed, namespace: string, counts: Counts): void => {
      for (const [kind, count] of Object.entries(counts)) gauge.inc({ run_namespace: namespace, kind }, count);
    };
    for (const gauge of [owed, retained, blocked, blockedAge]) gauge.reset();
    for (const { ref, run } of runs) {
      const counts: Record<keyof typeof gauges, Counts> = { owed: {}, retained: {}, blocked: {} };
      for (const entry of Object.values(run.status?.ledger ?? {})) {
        const { state, kind, since } = entry;
        if (state === "gone" || state === "abandoned") continue;
        counts[state][kind] = (counts[state][kind] ?? 0) + 1;
        if (state === "blocked") oldest.set(ref.namespace, Math.min(oldest.get(ref.namespace) ?? since, since));
      }
      for (const state of ["owed", "retained", "blocked"] as const) add(gauges[state], ref.namespace, counts[state]);
    }
    const active = new Set(runs.map(({ ref }) => ref.uid));
    for (const [uid, { namespace, counts }] of this.#settled) if (!active.has(uid)) add(retained, namespace, counts);
    const now = this.#clock.now();
    for (const [namespace, since] of oldest) blockedAge.set({ run_namespace: namespace }, (now - since) / 1000);
  }
}

/** A retry by hand uses a node's ID again. */
function attemptOf({ id, startedAt }: NodeStatus): string {
  return `${id} ${startedAt}`;
}

function waitingReasonOf(node: NodeStatus): string | undefined {
  const { type, phase, waiting } = node;
  if (hasEnded(node)) return undefined;
  if (waiting?.for === "lock") return "Lock";
  if (type === "Suspend") return "Suspended";
  if (type === "Retry" && waiting?.for === "backoff") return "Backoff";
  if (!hasPod(node) || phase !== "Pending") return undefined;
  if (waiting?.for !== "start") return (waiting && POD_WAITS[waiting.for]) ?? "Starting";
  return START_PROBLEMS.find(([pattern]) => pattern.test(waiting.reason))?.[1] ?? "Starting";
}
