// The controller's own metrics. docs/operating.md lists them, and charts/wakeless/alerts.yaml uses them.
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";

const FAULTS = ["User", "System", "Unknown"];

export class Instruments {
  readonly registry = new Registry();
  readonly leader = this.#gauge("leader", "1 on the replica that is driving runs", []);
  readonly activeRuns = this.#gauge("active_runs", "Runs that are under way or being cleaned up", ["phase"]);
  readonly waitingSteps = this.#gauge("waiting_steps", "Steps that are waiting", ["reason"]);
  readonly blocked = this.#gauge("blocked_cleanups", "Objects that should be gone and are not", [
    "run_namespace",
    "kind",
  ]);
  readonly blockedAge = this.#gauge("blocked_cleanup_age_seconds", "The age of the oldest blocked cleanup", [
    "run_namespace",
  ]);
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
    for (const phase of ["Succeeded", "Failed", "Error"]) this.endedRuns.inc({ phase }, 0);
  }

  #gauge<Label extends string>(name: string, help: string, labelNames: Label[]): Gauge<Label> {
    return new Gauge({ name: `wakeless_${name}`, help, labelNames, registers: [this.registry] });
  }

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `wakeless_${name}`, help, labelNames, registers: [this.registry] });
  }
}
