// One watch of the Workflows, however many callers list and watch them.
import type { KubeClient } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import { mapAt } from "../../../model/manifest/data.ts";
import { headingOf } from "../../../model/run/query.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import type { FeedListener, RunFeed } from "../../host.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import type { ClusterChoice } from "../connect.ts";
import { readWorkflow, readWorkflowOutline } from "../record/workflow-object.ts";

export class ClusterFeed implements RunFeed {
  readonly #client: KubeClient;
  readonly #served: Pick<ClusterChoice, "namespace" | "instanceId">;
  #informer: Informer | undefined;
  #version = 0;

  constructor(client: KubeClient, served: Pick<ClusterChoice, "namespace" | "instanceId">) {
    this.#client = client;
    this.#served = served;
  }

  get version(): number {
    return (this.#version = Number(this.#informer?.resourceVersion ?? this.#version));
  }

  start(listener: FeedListener, onError: (error: unknown) => void): void {
    const { namespace, instanceId } = this.#served;
    const tell = (object: unknown): StoredRun["metadata"] => {
      const { run } = readWorkflowOutline(object);
      const { managedFields: _, ...metadata } = mapAt(object, "metadata");
      listener.changed(headingOf(run), Number(run.metadata.resourceVersion), { ...mapAt(object), metadata });
      return run.metadata;
    };
    this.#informer = new Informer({
      client: this.#client,
      collection: { resource: WORKFLOWS, namespace },
      selectors: { labelSelector: instanceSelector(instanceId) },
      onChanged: tell,
      onGone: (object) => listener.gone(tell(object).uid),
      onListed: (uids) => listener.listed(uids),
      onError,
    });
    void this.#informer.start();
  }

  read(json: string, { withNodes }: { withNodes: boolean }): StoredRun {
    return (withNodes ? readWorkflow : readWorkflowOutline)(JSON.parse(json)).run;
  }

  stop(): void {
    this.#informer?.stop();
  }
}
