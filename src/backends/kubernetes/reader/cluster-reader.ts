// The runs of a cluster, read with the user's own rights.
import type { KubeClient, Selectors } from "../../../kube/client.ts";
import { type Collection, isObjectName, WORKFLOWS } from "../../../kube/resources.ts";
import { LABEL } from "../../../model/keys.ts";
import { type LogPiece, logPlaceOf, type LogRequest } from "../../../model/run/logs.ts";
import { hasEnded, type StoredRun } from "../../../model/run/stored-run.ts";
import { type RunName, type RunSummary, summarize } from "../../../model/run/summary.ts";
import { splitReference } from "../../../util/reference.ts";
import { commandLine } from "../../../util/words.ts";
import { creationsOf } from "../../../views/creations.ts";
import { explainWith } from "../../../views/explain.ts";
import type { Creation, Explanation, RunReader } from "../../../views/run-reader.ts";
import { decodeRun, decodeRunWithoutNodes } from "../adapters/run-codec.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import { gatherFacts, listChildren } from "./facts.ts";
import { readKeptLog } from "./kept-log.ts";
import { readPodLog } from "./pod-log.ts";
import { reflect } from "./reflector.ts";

export interface ClusterSourceOptions {
  readonly client: KubeClient;
  readonly description: string;
  /** Unset is every namespace. */
  readonly namespace: string | undefined;
  /** Chooses what is listed. A run that is asked for by name may belong to any instance. */
  readonly instanceId: string | undefined;
  /** The flags that lead a command to a namespace of this cluster. */
  readonly flagsFor: (namespace: string) => string;
  /** Turns a failure into the error to throw. */
  readonly advise: (error: unknown) => unknown;
  /** Hears when a watch has lost touch. It keeps trying. */
  readonly onTrouble: (error: unknown) => void;
}

/** Only the nodes of a run that is going say anything to a summary. */
function summaryOf(object: unknown): RunSummary {
  const run = decodeRunWithoutNodes(object);
  return summarize(run.status?.phase === "Running" ? decodeRun(object).run : run);
}

function newestFirst(summaries: Iterable<RunSummary>): RunSummary[] {
  return [...summaries].sort((a, b) => b.createdAt.localeCompare(a.createdAt) || a.name.localeCompare(b.name));
}

/** A status that cannot be read must not pass for an empty one. */
function readRun(object: unknown): StoredRun {
  const { run, damage } = decodeRun(object);
  if (!damage) return run;
  return {
    ...run,
    status: { ...run.status, message: [run.status?.message, damage.message].filter(Boolean).join("; ") },
  };
}

export class ClusterReader implements RunReader {
  readonly description: string;
  readonly namespace: string | undefined;
  readonly #options: ClusterSourceOptions;
  readonly #client: KubeClient;
  readonly #runs: { collection: Collection; selectors: Selectors };

  constructor(options: ClusterSourceOptions) {
    const { client, description, namespace, instanceId } = options;
    this.description = description;
    this.namespace = namespace;
    this.#options = options;
    this.#client = client;
    this.#runs = {
      collection: { resource: WORKFLOWS, namespace },
      selectors: { labelSelector: instanceSelector(instanceId) },
    };
  }

  async list(): Promise<RunSummary[]> {
    return newestFirst(
      await this.#client.list(this.#runs.collection, this.#runs.selectors, summaryOf).catch(this.#fail),
    );
  }

  async *followList(signal: AbortSignal): AsyncGenerator<RunSummary[]> {
    try {
      const options = { ...this.#runs, client: this.#client, read: summaryOf, onTrouble: this.#options.onTrouble };
      for await (const summaries of reflect(options, signal)) yield newestFirst(summaries.values());
    } catch (error) {
      this.#fail(error);
    }
  }

  async get({ namespace, name: reference }: RunName): Promise<StoredRun | undefined> {
    const { name, uid } = splitReference(reference);
    if (!this.#covers({ namespace, name })) return undefined;
    const object = await this.#client.get({ resource: WORKFLOWS, namespace, name }).catch(this.#fail);
    const run = object === undefined ? undefined : readRun(object);
    return uid === undefined || uid === run?.metadata.uid ? run : undefined;
  }

  async *follow(
    { namespace, name: reference }: RunName,
    signal: AbortSignal,
  ): AsyncGenerator<StoredRun | undefined, void, void> {
    const { name, uid: wanted } = splitReference(reference);
    if (!this.#covers({ namespace, name })) return yield undefined;
    const farewells: unknown[] = [];
    const options = {
      client: this.#client,
      collection: { resource: WORKFLOWS, namespace },
      selectors: { fieldSelector: `metadata.name=${name}` },
      // Only the versions that are shown are inflated.
      read: (object: unknown) => object,
      onGone: (object: unknown) => void farewells.push(object),
      onTrouble: this.#options.onTrouble,
    };
    try {
      let uid = wanted;
      for await (const objects of reflect(options, signal)) {
        uid ??= [...objects.keys()][0] ?? "";
        // With a short ttlStrategy, the run's end and its deletion arrive together.
        const object =
          objects.get(uid) ?? farewells.findLast((each) => decodeRunWithoutNodes(each).metadata.uid === uid);
        if (object !== undefined) yield readRun(object);
        if (!objects.has(uid)) return yield undefined;
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  async *logs(run: StoredRun, request: LogRequest, signal: AbortSignal): AsyncGenerator<LogPiece, void, void> {
    const place = logPlaceOf(run, request);
    if ("missing" in place) return yield place;
    try {
      if ((yield* readPodLog(this.#client, run, place, request, signal)) || signal.aborted) return;
      // The step may have ended, and its log been stored, since the run was read.
      const latest = hasEnded(place.node) ? run : await this.get(run.metadata);
      const node = (latest?.metadata.uid === run.metadata.uid && latest.status?.nodes?.[place.node.id]) || place.node;
      yield* readKeptLog(this.#client, run, { ...place, node }, request, signal);
    } catch (error) {
      this.#fail(error);
    }
  }

  async explain(run: StoredRun, nodeId: string | undefined): Promise<Explanation> {
    const facts = await gatherFacts(this.#client, run).catch(this.#fail);
    const kubectl = (namespace: string, ...words: string[]): string =>
      `kubectl ${commandLine(words)} ${this.#options.flagsFor(namespace)}`;
    return explainWith(this, { run, facts, commands: { wakeless: this.commandFor, kubectl } }, nodeId);
  }

  async creations(run: StoredRun): Promise<Creation[]> {
    const children = await Promise.all(listChildren(this.#client, run)).catch(this.#fail);
    return creationsOf(run, children.flat(), Date.now());
  }

  readonly commandFor = (
    { metadata }: { metadata: RunName & Pick<StoredRun["metadata"], "labels"> },
    verb: string,
    ...rest: string[]
  ): string => {
    const instanceId = metadata.labels?.[LABEL.instanceId];
    const instance = instanceId === undefined ? "" : ` ${commandLine(["--instance-id", instanceId])}`;
    return `wakeless ${commandLine([verb, metadata.name, ...rest])} ${this.#options.flagsFor(metadata.namespace)}${instance}`;
  };

  #covers({ name, namespace }: RunName): boolean {
    return isObjectName(name) && isObjectName(namespace) && (this.namespace ?? namespace) === namespace;
  }

  readonly #fail = (error: unknown): never => {
    throw this.#options.advise(error);
  };
}
