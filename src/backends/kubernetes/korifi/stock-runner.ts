// A TaskWorkload names no runner, so Korifi's own takes every one. It shows itself by a Job of the task's name.
import * as z from "zod";
import { JOBS } from "../../../kube/resources.ts";
import { storedMetadataSchema } from "../../../model/children/child.ts";
import type { RunEvent } from "../../../model/effects.ts";
import { PortError } from "../../../reconciler/ports.ts";
import type { RunScope } from "../adapters/selectors.ts";
import { refuse } from "../refusals.ts";

const ALARM =
  "Korifi's own task runner has made a Job for this task. Wakeless starts no such task, but with both runners on " +
  "a task can run twice: set jobTaskRunner.include=false in Korifi's Helm values, or drop --korifi";

const jobSchema = z.object({ metadata: storedMetadataSchema.pick({ ownerReferences: true }) });

export interface StockRunnerOptions extends RunScope {
  readonly announce: (event: RunEvent) => void;
}

/** Looks out for that runner on behalf of one task. */
export class StockRunner {
  readonly #options: StockRunnerOptions;
  #hasRaisedAlarm = false;

  constructor(options: StockRunnerOptions) {
    this.#options = options;
  }

  /** Whether it has the task. Throws while a Job that the task does not own has its name, since that one may go. */
  async hasTask(): Promise<boolean> {
    const job = await this.look();
    if (job !== "namesake") return job === "owned";
    throw new PortError("transient", `a Job named ${this.#options.run.name} exists, so the task waits for it to go`);
  }

  /** Raises the alarm if there is a Job. That runner goes by the name alone, and so takes a namesake for its own. */
  async look(): Promise<"owned" | "namesake" | undefined> {
    const { client, run, log, announce } = this.#options;
    const { name, namespace, uid } = run;
    const job = await client.get({ resource: JOBS, namespace, name, flow: uid }).catch(refuse);
    if (job === undefined) return undefined;
    if (!this.#hasRaisedAlarm) {
      log.error({ job: name }, ALARM);
      announce({ type: "Warning", reason: "StockRunnerActive", message: ALARM });
    }
    this.#hasRaisedAlarm = true;
    return jobSchema.parse(job).metadata.ownerReferences?.some((owner) => owner.uid === uid) ? "owned" : "namesake";
  }
}
