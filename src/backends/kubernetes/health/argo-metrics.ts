// The controller's metrics under Argo's names, so that a team's dashboards and alerts go on working.
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { ApiRequest } from "../../../kube/transport.ts";
import { LABEL } from "../../../model/keys.ts";
import { hasEnded, hasPod, isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { Logger } from "../../../util/logger.ts";
import type { ErrorCause, Survey } from "../controller/run-kind.ts";
import { PREFIX } from "./workflow-metrics.ts";

const PHASES = ["Pending", "Running", "Succeeded", "Failed", "Error"];
const CAUSES: readonly ErrorCause[] = ["OperationPanic", "CronWorkflowSubmissionError", "CronWorkflowSpecError"];
const LEVELS = { info: "info", warn: "warning", error: "error" } as const;
const VERBS = { GET: "Get", POST: "Create", PUT: "Update", PATCH: "Patch", DELETE: "Delete" };
const API_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/?]+(?=\/))?\/([^/?]+)(\/)?/;
const QUEUE = { queue_name: "workflow_queue" };
const BY_TEMPLATE = ["name", "namespace", "cluster_scope"];
const BY_REQUEST = ["kind", "verb", "status_code"];
const SHORT_BUCKETS = [0.01, 0.1, 0.5, 1, 5, 20, 60];
const RUN_BUCKETS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];

export class ArgoMetrics {
  readonly #registry = new Registry();
  readonly #runs = this.#gauge("gauge", "Workflows that exist", ["phase"]);
  readonly #runsBefore36 = this.#gauge("count", "Workflows that exist", ["status"]);
  readonly #pods = this.#gauge("pods_gauge", "Steps' pods that have not ended", ["phase"]);
  readonly #podsBefore36 = this.#gauge("pods_count", "Steps' pods that have not ended", ["status"]);
  readonly #conditions = this.#gauge("workflow_condition", "Workflows under way, by whether a pod runs", [
    "type",
    "status",
  ]);
  readonly #leader = this.#gauge("is_leader", "1 on the replica that is driving runs", []);
  readonly #depth = this.#gauge("queue_depth_gauge", "Runs that wait for the thread", ["queue_name"]);
  readonly #depthBefore36 = this.#gauge("queue_depth_count", "Runs that wait for the thread", ["queue_name"]);
  readonly #phases = this.#counter("total_count", "Workflows that have entered a phase", ["phase", "namespace"]);
  readonly #errors = this.#counter("error_count", "Errors of the controller and of schedules", ["cause"]);
  readonly #messages = this.#counter("log_messages", "Lines that were logged", ["level"]);
  readonly #requests = this.#counter("k8s_request_total", "Requests to the API server", BY_REQUEST);
  readonly #turns = this.#counter("queue_adds_count", "Turns that runs have had on the thread", ["queue_name"]);
  readonly #scheduled = this.#counter("cronworkflows_triggered_total", "Runs of a schedule", ["name", "namespace"]);
  readonly #templated = this.#counter("workflowtemplate_triggered_total", "Runs of a template", [
    ...BY_TEMPLATE,
    "phase",
  ]);
  readonly #requestTime = this.#histogram("k8s_request_duration", "Seconds for a request", BY_REQUEST, SHORT_BUCKETS);
  readonly #latency = this.#histogram("queue_latency", "Seconds that a turn was late", ["queue_name"], SHORT_BUCKETS);
  readonly #turnTime = this.#histogram("operation_duration_seconds", "Seconds for a turn", [], SHORT_BUCKETS);
  readonly #runtime = this.#histogram(
    "workflowtemplate_runtime",
    "Seconds for a template's run",
    BY_TEMPLATE,
    RUN_BUCKETS,
  );

  constructor() {
    // A series that first appears at 1 shows no increase.
    for (const cause of CAUSES) this.#errors.inc({ cause }, 0);
    for (const level of Object.values(LEVELS)) this.#messages.inc({ level }, 0);
  }

  /** `isNew`: no phase of it has been counted before. */
  entered({ metadata: { namespace, labels = {} }, status = {} }: StoredRun, isNew: boolean): void {
    const { phase, startedAt, finishedAt } = status;
    if (!phase) return;
    const schedule = labels[LABEL.cronWorkflow];
    const name = labels[LABEL.workflowTemplate] ?? labels[LABEL.clusterWorkflowTemplate];
    this.#phases.inc({ phase, namespace });
    if (schedule && isNew) this.#scheduled.inc({ name: schedule, namespace });
    if (name === undefined) return;
    const template = { name, namespace, cluster_scope: String(!labels[LABEL.workflowTemplate]) };
    for (const each of isNew ? ["New", phase] : [phase]) this.#templated.inc({ ...template, phase: each });
    if (isFinal(phase)) this.#runtime.observe(template, ((timeOf(finishedAt) ?? 0) - (timeOf(startedAt) ?? 0)) / 1000);
  }

  failed(cause: ErrorCause): void {
    this.#errors.inc({ cause });
  }

  turned(lateMs: number, tookMs: number): void {
    this.#turns.inc(QUEUE);
    this.#latency.observe(QUEUE, lateMs / 1000);
    this.#turnTime.observe(tookMs / 1000);
  }

  requested({ method, path }: ApiRequest, code: number, tookMs: number): void {
    const [, kind = "", named] = API_PATH.exec(path) ?? [];
    const labels = { kind, verb: method === "GET" && !named ? "List" : VERBS[method], status_code: code };
    this.#requests.inc(labels);
    this.#requestTime.observe(labels, tookMs / 1000);
  }

  /** The same logger, with its lines counted. */
  counting(log: Logger): Logger {
    const counted =
      (method: keyof typeof LEVELS): Logger["info"] =>
      (fields, message) => {
        this.#messages.inc({ level: LEVELS[method] });
        log[method](fields, message);
      };
    return { info: counted("info"), warn: counted("warn"), error: counted("error") };
  }

  /** `survey` is the leader's. A name that `isTaken` by a workflow's own metric is left to that. */
  async render(survey: Survey | undefined, isTaken: (name: string) => boolean): Promise<string> {
    const runs = new Map(PHASES.map((phase) => [phase, 0]));
    const pods = new Map(["Pending", "Running"].map((phase) => [phase, 0]));
    const withPods = new Map(["True", "False"].map((status) => [status, 0]));
    // Anyone can write a label, so one that is no phase makes no series.
    const count = (counts: Map<string, number>, key: string): void => {
      if (counts.has(key)) counts.set(key, (counts.get(key) ?? 0) + 1);
    };
    for (const phase of survey?.phases ?? []) count(runs, phase);
    for (const { run } of survey?.activeRuns ?? []) {
      const open = Object.values(run.status?.nodes ?? {}).filter((node) => hasPod(node) && !hasEnded(node));
      for (const { phase = "" } of open) count(pods, phase);
      if (!isFinal(run.status?.phase))
        count(withPods, open.some(({ phase }) => phase === "Running") ? "True" : "False");
    }
    for (const [phase, value] of runs) this.#runs.set({ phase }, value);
    for (const [status, value] of runs) this.#runsBefore36.set({ status }, value);
    for (const [phase, value] of pods) this.#pods.set({ phase }, value);
    for (const [status, value] of pods) this.#podsBefore36.set({ status }, value);
    for (const [status, value] of withPods) this.#conditions.set({ type: "PodRunning", status }, value);
    for (const gauge of [this.#depth, this.#depthBefore36]) gauge.set(QUEUE, survey?.waitingTurns ?? 0);
    this.#leader.set(survey ? 1 : 0);
    const names = this.#registry.getMetricsAsArray().map(({ name }) => name);
    const shown = names.filter((name) => !isTaken(name.slice(PREFIX.length)));
    return (
      await Promise.all(shown.map(async (name) => `${await this.#registry.getSingleMetricAsString(name)}\n`))
    ).join("");
  }

  #gauge(name: string, help: string, labelNames: string[]): Gauge {
    return new Gauge({ name: PREFIX + name, help, labelNames, registers: [this.#registry] });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.#registry] });
  }

  #histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new Histogram({ name: PREFIX + name, help, labelNames, buckets, registers: [this.#registry] });
  }
}
