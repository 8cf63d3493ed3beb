// Runs on a cluster, through a client that has the caller's credentials and no others.
import { parseTime } from "../../expression/time.ts";
import { ActionRefusal } from "../../model/errors.ts";
import type { Feedback } from "../../model/feedback.ts";
import type { Origin } from "../../model/input/documents.ts";
import { LABEL } from "../../model/keys.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { entrypointOf, type RunName } from "../../model/run/summary.ts";
import { UsageError } from "../../model/service-errors.ts";
import { splitReference } from "../../util/reference.ts";
import type { Backend, ClusterCaller, RemoteRun, RunHandle, Submission } from "../backend.ts";
import { runHeaderSchema } from "./record/cluster-store.ts";
import { outlineOf } from "./record/workflow-object.ts";
import { belongsTo } from "./adapters/selectors.ts";
import { connect, describePlace, placeFlags } from "./connect.ts";
import { ClusterReader } from "./reader/cluster-reader.ts";
import { tailPods } from "./reader/pod-log.ts";
import { RunEditor } from "./runs/edit.ts";
import { create, type Submittable, TASK, waitForEnd, WORKFLOW } from "./runs/launch.ts";
import type { Survivor } from "./record/survivor.ts";
import { checkParameters, fetchDocument, provideTemplates } from "./runs/templates.ts";

export async function openBackend(caller: ClusterCaller, feedback: Feedback): Promise<Backend> {
  return new KubernetesBackend(await connect(caller, feedback.report), caller, feedback);
}

export class KubernetesBackend extends ClusterReader implements Backend {
  findOrigin(origin: Origin): Promise<SourceDocument | undefined> {
    return fetchDocument(this.cluster, origin).catch(this.fail);
  }

  submit(submission: Submission): Promise<RemoteRun> {
    return this.#launch(submission).catch(this.fail);
  }

  async locate({ namespace, name: reference }: RunName): Promise<RunHandle | undefined> {
    const { name, uid } = splitReference(reference);
    const found = await this.find({ namespace, name: reference }).catch(this.fail);
    if (!found) {
      const archived = await this.findArchived({ namespace, name: reference });
      if (archived) return this.#handleOfArchived(archived);
      if (uid === undefined || !(await this.find({ namespace, name }).catch(this.fail))) return undefined;
      throw new UsageError(`another run has taken the name ${name}, so nothing was changed`, { reason: "Conflict" });
    }
    const { run } = found;
    if (belongsTo(this.caller.instanceId, run.metadata.labels)) {
      return "abandon" in found ? this.#handleOfSurvivor(found) : this.#handleOf(run);
    }
    const owner = run.metadata.labels?.[LABEL.instanceId];
    const advice = owner === undefined ? "Leave out --instance-id" : `Give --instance-id ${owner}`;
    throw new UsageError(`${name} belongs to another controller instance. ${advice} to change it.`, {
      reason: "Conflict",
    });
  }

  async endedBefore(timeMs: number): Promise<RunHandle[]> {
    const { collection, selectors } = this.runs;
    return (await this.cluster.client.list(collection, selectors, outlineOf).catch(this.fail))
      .filter(({ status }) => isFinal(status?.phase) && (parseTime(status.finishedAt ?? "") ?? Infinity) <= timeMs)
      .map((run) => this.#handleOf(run));
  }

  close(): void {
    this.cluster.transport.close();
  }

  #handleOfSurvivor(survivor: Survivor): RunHandle {
    return {
      ...this.#handleOf(survivor.run),
      change: async (request) => {
        if (request.change === "abandon") return survivor.abandon(request, this.feedback.report).catch(this.fail);
        return request.change === "delete" ? "held" : "gone";
      },
    };
  }

  #handleOfArchived(run: StoredRun): RunHandle {
    return {
      ...this.#handleOf(run),
      change: async () => "gone",
      retry: () => Promise.reject(new ActionRefusal("only the archive still has it. Use resubmit")),
    };
  }

  #handleOf(run: StoredRun): RunHandle {
    const { name, namespace, uid } = run.metadata;
    const cluster = { ...this.cluster, namespace };
    const title = `${name} in ${describePlace(cluster)}`;
    const { report, say } = this.feedback;
    const editor = new RunEditor(cluster.client, run, report);
    return {
      id: uid,
      shownAs: name,
      title,
      read: async () => run,
      change: (request, { force }) => editor.change(request, force).catch(this.fail),
      retry: async (edit, input) => {
        await checkParameters(cluster, run, input, report).catch(this.fail);
        say("progress", `Retrying ${title}`);
        const stored = await editor.retry(edit).catch(this.fail);
        return this.#remote(WORKFLOW, WORKFLOW.printable(stored), entrypointOf(run));
      },
      resubmit: (input) =>
        this.#launch({ input, others: [], manifest: input.object }, `Resubmitting ${title}`).catch(this.fail),
    };
  }

  async #launch({ input, others, manifest }: Submission, progress?: string): Promise<RemoteRun> {
    const { say } = this.feedback;
    const cluster = { ...this.cluster, namespace: input.workflow.metadata.namespace || this.cluster.namespace };
    const { spec } = await provideTemplates(cluster, input, others, this.feedback);
    if (progress !== undefined) say("progress", progress);
    const kind = manifest["kind"] === TASK.kind ? TASK : WORKFLOW;
    const created = await create(cluster, kind, manifest);

    const header = runHeaderSchema.parse(created);
    const task = `${kind.kind.toLowerCase()} ${header.metadata.name}`;
    const flags = placeFlags(this.caller, cluster.namespace);
    const [watch, stop] =
      kind === TASK
        ? [`kubectl get ${task} --watch ${flags}`, `kubectl delete ${task} ${flags}`]
        : [this.commandFor(header, "watch"), this.commandFor(header, "stop")];
    say("info", `Created ${header.metadata.name} in ${describePlace(cluster)}`);
    say("progress", `  Follow it: ${watch}`);
    say("progress", `  Stop it:   ${stop}`);
    return this.#remote(kind, kind.printable(created), spec.entrypoint ?? "");
  }

  #remote(kind: Submittable, object: unknown, entrypoint: string): RemoteRun {
    const { client } = this.cluster;
    const { report } = this.feedback;
    const { metadata } = runHeaderSchema.parse(object);
    const { name, namespace, uid } = metadata;
    return {
      driver: "controller",
      kind: kind.kind,
      name,
      namespace,
      uid,
      entrypoint,
      object,
      why: kind === TASK ? undefined : this.commandFor({ metadata }, "why"),
      wait: () => waitForEnd(client, kind, metadata, report).catch(this.fail),
      tail: (observer) => tailPods(client, metadata, observer, report),
    };
  }
}
