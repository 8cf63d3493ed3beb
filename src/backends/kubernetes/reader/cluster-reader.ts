// The runs of a cluster, read with the user's own rights.
import type { Readable } from "node:stream";
import { ApiError, hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient, Selectors } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { type Collection, isObjectName, RECORDS, WORKFLOWS } from "../../../kube/resources.ts";
import { listArtifact, readArtifact, type ReadingContext } from "../../../locations/read.ts";
import type { Child } from "../../../model/children/child.ts";
import type { Feedback } from "../../../model/feedback.ts";
import { LABEL } from "../../../model/keys.ts";
import type { ArtifactPlace } from "../../../model/run/artifact-place.ts";
import type { Facts } from "../../../model/run/facts.ts";
import type { LogPiece, LogPlace, LogRequest } from "../../../model/run/logs.ts";
import { hasEnded, type StoredRun } from "../../../model/run/stored-run.ts";
import { type RunName, type RunSummary, summarize } from "../../../model/run/summary.ts";
import { nodesAround } from "../../../model/run/teardown-nodes.ts";
import { Bell } from "../../../util/waiting.ts";
import { messageOf } from "../../../util/errors.ts";
import { splitReference } from "../../../util/reference.ts";
import { commandLine } from "../../../util/words.ts";
import type { ClusterCaller, Place, RunReader } from "../../backend.ts";
import { runHeaderSchema } from "../record/cluster-store.ts";
import { RunFollower } from "../record/run-follower.ts";
import { importRun, outlineOf, readWorkflow } from "../record/workflow-object.ts";
import { readSecret } from "../adapters/secrets.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import { type Cluster, describePlace, placeFlags, withAdvice } from "../connect.ts";
import { findRecord, findSurvivor, readRemains, type Survivor } from "../record/survivor.ts";
import { gatherFacts, listChildren } from "./facts.ts";
import { readKeptLog } from "./kept-log.ts";
import { readPodLog } from "./pod-log.ts";
import { reflect, watchObject } from "./reflector.ts";

/** Only the nodes of a run that is going say anything to a summary. */
function summaryOf(object: unknown): RunSummary {
  const run = outlineOf(object);
  return summarize(run.status?.phase === "Running" ? importRun(readWorkflow(object)) : run);
}

function newestFirst(summaries: Iterable<RunSummary>): RunSummary[] {
  return [...summaries].sort((a, b) => b.createdAt.localeCompare(a.createdAt) || a.name.localeCompare(b.name));
}

/** Rings at each change of the run's record, which the status may show only seconds later. */
function watchHead(client: KubeClient, { metadata: { namespace, uid } }: StoredRun, bell: Bell): Informer {
  const informer = new Informer({
    client,
    collection: { resource: RECORDS, namespace, metadataOnly: true },
    selectors: { fieldSelector: `metadata.name=${uid}` },
    onChanged: bell.ring,
    onGone: bell.ring,
    onError: (error) => hasStatus(error, 403, 404) && informer.stop(),
  });
  void informer.start();
  return informer;
}

export class ClusterReader implements RunReader {
  readonly place: Place;
  protected readonly cluster: Cluster;
  protected readonly caller: ClusterCaller;
  protected readonly feedback: Feedback;
  /** The instance chooses what is listed. A run that is read by name may belong to any. */
  protected readonly runs: { collection: Collection; selectors: Selectors };

  constructor(cluster: Cluster, caller: ClusterCaller, feedback: Feedback) {
    const { context } = cluster;
    const namespace = caller.allNamespaces ? undefined : cluster.namespace;
    const description = namespace === undefined ? `every namespace of context ${context}` : describePlace(cluster);
    const kubectl = (where: string, ...words: string[]): string =>
      `kubectl ${commandLine(words)} ${placeFlags(caller, where)}`;
    this.place = { description, namespace, context, commands: { wakeless: this.commandFor, kubectl } };
    this.cluster = cluster;
    this.caller = caller;
    this.feedback = feedback;
    this.runs = {
      collection: { resource: WORKFLOWS, namespace },
      selectors: { labelSelector: instanceSelector(caller.instanceId) },
    };
  }

  async check(): Promise<void> {
    await this.cluster.client.pages(this.runs.collection, {}, 1).next().catch(this.fail);
  }

  async list(): Promise<RunSummary[]> {
    return newestFirst(
      await this.cluster.client.list(this.runs.collection, this.runs.selectors, summaryOf).catch(this.fail),
    );
  }

  async *watchList(signal: AbortSignal): AsyncGenerator<RunSummary[]> {
    try {
      const options = { ...this.runs, client: this.cluster.client, read: summaryOf, onTrouble: this.#onTrouble };
      for await (const summaries of reflect(options, signal)) yield newestFirst(summaries.values());
    } catch (error) {
      this.fail(error);
    }
  }

  async get(name: RunName): Promise<StoredRun | undefined> {
    return (await this.find(name).catch(this.fail))?.run ?? this.findArchived(name);
  }

  /** Only once the API server has said that it has no such run, and so that the caller may ask for it. */
  protected async findArchived({ namespace, name: reference }: RunName): Promise<StoredRun | undefined> {
    const { name, uid } = splitReference(reference);
    return this.#covers({ namespace, name }) ? this.caller.archive?.find({ namespace, name, uid }) : undefined;
  }

  /** A run that has a Workflow, or else one that has survived its own. */
  protected async find({ namespace, name: reference }: RunName): Promise<{ run: StoredRun } | Survivor | undefined> {
    const { client } = this.cluster;
    const { name, uid } = splitReference(reference);
    if (!this.#covers({ namespace, name })) return undefined;
    const object = await client.get({ resource: WORKFLOWS, namespace, name });
    const isIt = object !== undefined && (uid === undefined || uid === runHeaderSchema.parse(object).metadata.uid);
    return isIt ? { run: await new RunFollower(client).read(object) } : findSurvivor(client, { namespace, name, uid });
  }

  async *watch(
    { namespace, name: reference }: RunName,
    signal: AbortSignal,
  ): AsyncGenerator<StoredRun | undefined, void, void> {
    const wanted = splitReference(reference);
    if (!this.#covers({ namespace, name: wanted.name })) return yield undefined;
    const { client } = this.cluster;
    const bell = new Bell();
    const options = { client, bell, collection: { resource: WORKFLOWS, namespace }, onTrouble: this.#onTrouble };
    const follower = new RunFollower(client);
    let head: Informer | undefined;
    let uid: string | undefined;
    try {
      for await (const object of watchObject(options, wanted, signal)) {
        const run = await follower.read(object).catch((error: unknown) => {
          // The next reading is soon, and the watch tells of an outage.
          if (uid === undefined || !(error instanceof ApiError)) throw error;
          bell.ring();
        });
        if (!run) continue;
        uid = run.metadata.uid;
        head ??= watchHead(client, run, bell);
        yield run;
      }
      const record = signal.aborted
        ? undefined
        : await findRecord(client, { ...wanted, namespace, uid: uid ?? wanted.uid });
      for (let run; record && !signal.aborted && (run = await readRemains(record)); await bell.heard(signal)) {
        head ??= watchHead(client, run, bell);
        yield run;
      }
      if (signal.aborted) return;
      const archived = uid === undefined && !record ? await this.get({ namespace, name: reference }) : undefined;
      yield archived;
      // It never changes.
      if (archived) await new Bell().heard(signal);
    } catch (error) {
      this.fail(error);
    } finally {
      head?.stop();
    }
  }

  async *logs(
    run: StoredRun,
    place: LogPlace,
    request: LogRequest,
    signal: AbortSignal,
  ): AsyncGenerator<LogPiece, void, void> {
    const { client } = this.cluster;
    try {
      if ((yield* readPodLog(client, run, place, request, signal)) || signal.aborted) return;
      // The step may have ended, and its log been stored, since the run was read.
      const latest = hasEnded(place.node) ? run : await this.get(run.metadata);
      const node =
        (latest?.metadata.uid === run.metadata.uid && nodesAround(latest, place.node.id)[place.node.id]) || place.node;
      yield* readKeptLog(this.#readingContext(run, signal), run, { ...place, node }, request, signal);
    } catch (error) {
      this.fail(error);
    }
  }

  openArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<Readable> {
    return readArtifact(run, place, this.#readingContext(run, signal)).catch(this.fail);
  }

  listArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<string[]> {
    return listArtifact(run, place, this.#readingContext(run, signal)).catch(this.fail);
  }

  async children(run: StoredRun): Promise<Child[]> {
    return (await Promise.all(listChildren(this.cluster.client, run)).catch(this.fail)).flat();
  }

  facts(run: StoredRun): Promise<Facts> {
    return gatherFacts(this.cluster.client, run).catch(this.fail);
  }

  protected readonly commandFor = (
    { metadata }: { metadata: RunName & Pick<StoredRun["metadata"], "labels"> },
    verb: string,
    ...rest: string[]
  ): string => {
    const instanceId = metadata.labels?.[LABEL.instanceId];
    const instance = instanceId === undefined ? "" : ` ${commandLine(["--instance-id", instanceId])}`;
    return `wakeless ${commandLine([verb, metadata.name, ...rest])} ${placeFlags(this.caller, metadata.namespace)}${instance}`;
  };

  protected readonly fail = (error: unknown): never => {
    throw withAdvice(error, this.cluster);
  };

  /** With those Secrets of the run's namespace that the caller may read. */
  #readingContext({ metadata }: StoredRun, signal: AbortSignal): ReadingContext {
    const secret = async (name: string, key: string): Promise<Buffer | undefined> =>
      (await readSecret(this.cluster.client, metadata.namespace, name)).get(key);
    return { signal, secret, guest: this.caller.guest };
  }

  #covers({ name, namespace }: RunName): boolean {
    return isObjectName(name) && isObjectName(namespace) && (this.place.namespace ?? namespace) === namespace;
  }

  readonly #onTrouble = (error: unknown): void =>
    this.feedback.report({
      severity: "warning",
      message: `lost sight of the cluster, still trying: ${messageOf(error)}`,
    });
}
