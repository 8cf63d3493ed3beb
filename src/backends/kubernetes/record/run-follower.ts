// Reads a run as a client does: from its record, or else from its status, which may be abridged and a little behind.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { ClusterRecord, DamagedRecordError } from "./cluster-record.ts";
import { importRun, readWorkflow, readWorkflowOutline } from "./workflow-object.ts";

/** For one run. Each reading fetches only what has been added to the record. One call at a time. */
export class RunFollower {
  readonly #client: KubeClient;
  #record: ClusterRecord | undefined;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async read(object: unknown): Promise<StoredRun> {
    const { run: outline } = readWorkflowOutline(object);
    const record = (this.#record ??= new ClusterRecord(this.#client, systemClock, outline.metadata));
    if (await record.read().catch(withoutRecord)) {
      record.recorded.rebase(outline);
      return record.recorded.copy();
    }
    const run = importRun(readWorkflow(object));
    const { message, gap } = run.status ?? {};
    // A status that lacks a part must not pass for the whole.
    return gap === undefined
      ? run
      : { ...run, status: { ...run.status, message: message ? `${message}; ${gap}` : gap } };
  }
}

/** The caller may not read records, or the cluster has no such kind, as when the runs are Argo's. */
function withoutRecord(error: unknown): false {
  if (error instanceof DamagedRecordError || hasStatus(error, 403, 404)) return false;
  throw error;
}
