// Changes to a run on a cluster. They only ask: the controller does the stopping, the going on and the cleaning up.
import { randomBytes } from "node:crypto";
import { renewedSpec, type RetryEdit } from "../../../engine/edits/retry.ts";
import { aim, editSuspension } from "../../../engine/edits/suspension.ts";
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { type Target, WORKFLOWS } from "../../../kube/resources.ts";
import { ActionRefusal } from "../../../model/errors.ts";
import type { Report } from "../../../model/feedback.ts";
import { isOurFinalizer, REQUEST_PREFIX } from "../../../model/keys.ts";
import { memberAt } from "../../../model/manifest/data.ts";
import type { Request } from "../../../model/record/request.ts";
import { type ChangeEffect, type ChangeRequest, escalatesShutdown } from "../../../model/run/actions.ts";
import { executedSpec } from "../../../model/run/spec.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { parametersOf } from "../../../model/run/summary.ts";
import { pause } from "../../../util/clock.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { type AnnotatedRequest, readWorkflowOutline } from "../record/workflow-object.ts";

/** The pauses between looks for the controller's answer, which add up to about five seconds. */
const ANSWER_PAUSES_MS = [20, 30, 50, 100, 100, 200, 500, 500, 500, 1000, 1000, 1000];

/** Changes one run. `run` is as the asker saw it. */
export class RunEditor {
  readonly #client: KubeClient;
  readonly #run: StoredRun;
  readonly #report: Report;
  readonly #target: Target;

  constructor(client: KubeClient, run: StoredRun, report: Report) {
    this.#client = client;
    this.#run = run;
    this.#report = report;
    this.#target = { resource: WORKFLOWS, namespace: run.metadata.namespace, name: run.metadata.name };
  }

  /** With `force`, a deleted Workflow loses its finalizers. */
  async change(request: ChangeRequest, force = false): Promise<ChangeEffect> {
    const { metadata } = this.#run;
    try {
      if (request.change !== "delete") return await this.#steer(request);
      await this.#client.delete(this.#target, { propagationPolicy: "Background", uid: metadata.uid });
      if (force) await this.#client.mergePatch(this.#target, { metadata: { uid: metadata.uid, finalizers: null } });
      return !force && metadata.finalizers?.some(isOurFinalizer) ? "held" : "changed";
    } catch (error) {
      if (isNotFound(error) || (request.change === "delete" && hasStatus(error, 409))) return "gone";
      throw error;
    }
  }

  /** Resolves to the Workflow as it is afterwards. */
  retry({ restart, parameters }: RetryEdit): Promise<unknown> {
    const spec = {
      shutdown: null,
      ...(parameters?.size && { arguments: memberAt(renewedSpec(this.#run.spec, parameters), "arguments") }),
    };
    const replaced = parametersOf(this.#run).filter(({ name }) => parameters?.has(name));
    return this.#ask(
      { change: "retry", restart, formerParameters: replaced.map(({ name, value }) => [name, value]) },
      spec,
    );
  }

  async #steer(request: Exclude<ChangeRequest, { change: "delete" }>): Promise<ChangeEffect> {
    const run = this.#run;
    if (request.change === "abandon" || request.change === "set")
      return this.#ask(request, undefined).then(() => "changed");
    if (request.change === "resume" || request.change === "fail" || request.change === "suspend") {
      const edit = aim(run, request);
      if (editSuspension(run, edit, Date.now()) === run) return "unchanged";
      const unpausing = edit.change === "resume" && edit.unpauses ? { suspend: null } : undefined;
      if (edit.change === "suspend") await this.#patch({ suspend: true });
      else if (edit.gates.length === 0) await this.#patch(unpausing);
      else await this.#ask(edit.change === "resume" ? { ...edit, unpauses: false } : edit, unpausing);
      return "changed";
    }
    if (isFinal(run.status?.phase)) return "late";
    if (!escalatesShutdown(executedSpec(run), "Terminate")) return "unchanged";
    await this.#patch({ shutdown: request.change === "stop" ? "Stop" : "Terminate" });
    return "changed";
  }

  /** A patch, unlike an update, cannot lose the race against a busy controller. */
  #patch(spec: object | undefined, annotations?: Record<string, string>): Promise<unknown> {
    return this.#client.mergePatch(this.#target, { metadata: { uid: this.#run.metadata.uid, annotations }, spec });
  }

  /** Leaves the request on the Workflow, from which the controller takes it once it is recorded. */
  async #ask(request: Request, spec: object | undefined): Promise<unknown> {
    const { metadata, status } = this.#run;
    // The time keeps requests in order.
    const id = `${Date.now()}-${randomBytes(4).toString("hex")}`;
    const annotated: AnnotatedRequest = { uid: metadata.uid, retries: status?.retries ?? 0, request };
    const send = (): Promise<unknown> => this.#patch(spec, { [REQUEST_PREFIX + id]: JSON.stringify(annotated) });
    let object = await send();
    for (const pauseMs of ANSWER_PAUSES_MS) {
      await pause(systemClock, pauseMs);
      const latest = await this.#client.get(this.#target);
      const { run, requests, stamp } = latest === undefined ? {} : readWorkflowOutline(latest);
      // With a short ttlStrategy, it may have gone on, ended and expired.
      if (run?.metadata.uid !== metadata.uid) return object;
      const answer = stamp?.answers?.[id];
      if (answer?.refusal !== undefined) throw new ActionRefusal(answer.refusal);
      if (answer) return latest;
      // Whoever replaces the Workflow takes the request off it. By its ID it counts once, however often it is sent.
      object = requests?.some((each) => each.id === id) ? latest : await send();
    }
    const message = `no controller has answered yet. The request stays on ${metadata.name} until one does.`;
    this.#report({ severity: "warning", message });
    return object;
  }
}
