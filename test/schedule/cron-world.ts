// The simulated cluster with one CronWorkflow, `job`. Its clock starts on the full hour.
import type { ApiObject } from "../../tools/simulation/cluster/objects.ts";
import { SECOND_MS, START_MS } from "../../tools/simulation/virtual-time.ts";
import { Scenario } from "../simulation/scenario.ts";
import { shell, workflow } from "../support/workflows.ts";

export class CronWorld extends Scenario {
  #cron!: ApiObject;

  /** Every minute, unless `spec` says otherwise. */
  schedule(script: string, { workflowSpec = {}, ...spec }: Record<string, unknown> = {}, metadata = {}) {
    this.#cron = this.user.create({
      apiVersion: "argoproj.io/v1alpha1",
      kind: "CronWorkflow",
      metadata: { name: "job", ...metadata },
      spec: {
        schedules: ["* * * * *"],
        workflowSpec: workflow([shell("main", script)], workflowSpec as object).spec,
        ...spec,
      },
    });
    return this;
  }

  get cron() {
    return this.cluster.store.latest(this.#cron)!;
  }

  get status() {
    return this.cron.status as Record<string, unknown> & { conditions: { type: string; message: string }[] };
  }

  get problems() {
    return this.status.conditions.map(({ type, message }) => `${type}: ${message}`);
  }

  /** The scheduled second of each run that was ever let through its gate. */
  get submitted() {
    const runs = [...this.evidence.runs.values()];
    return runs
      .filter(({ view }) => !view.object.metadata.annotations?.["wakeless.dev/unrecorded"])
      .map(({ name }) => secondOf(name));
  }

  /** Likewise of those that still exist. */
  get kept() {
    return this.names("Workflow").map(secondOf);
  }

  get endings() {
    return [...this.evidence.runs.values()].map(({ view }) => `${view.phase} ${view.message}`.trim());
  }

  edit(changes: object) {
    this.user.editSpec(this.#cron, changes);
  }

  advanceTo(second: number) {
    return this.time.runFor(START_MS + second * SECOND_MS - this.time.now());
  }

  /** No controller runs between these seconds. */
  async outage(from: number, to: number) {
    await this.advanceTo(from);
    for (const controller of this.controllers) controller.crash();
    await this.advanceTo(to);
    this.startController();
  }

  override finish() {
    this.edit({ suspend: true });
    return super.finish();
  }
}

export function nameAt(second: number) {
  return `job-${START_MS / SECOND_MS + second}`;
}

function secondOf(name: string) {
  return Number(name.slice("job-".length)) - START_MS / SECOND_MS;
}
