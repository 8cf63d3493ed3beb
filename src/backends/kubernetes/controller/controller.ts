// Watches runs and their children, and routes each event to the run that it concerns. It decides nothing about a
// run except whether it needs a reconciler, polls nothing and caches no object.
import { needsReconcile } from "../../../engine/cleanup/settled.ts";
import { Informer, type InformerOptions } from "../../../kube/informer.ts";
import { PODS, RECORD_PAGES, RECORDS, type Resource, WORKFLOWS } from "../../../kube/resources.ts";
import type { Child, StoredMetadata } from "../../../model/children/child.ts";
import { ANNOTATION, LABEL } from "../../../model/keys.ts";
import { runUidOf } from "../../../model/run/ownership.ts";
import type { EngineSettings } from "../../../model/run/settings.ts";
import { LockManager } from "../../../reconciler/locks/lock-manager.ts";
import { Pacer } from "../../../reconciler/pacer.ts";
import { messageOf } from "../../../util/errors.ts";
import { ClusterResolver } from "../adapters/cluster-resolver.ts";
import { isGuarding, isLoose, metadataSchema } from "../record/cluster-record.ts";
import { runHeaderSchema } from "../record/cluster-store.ts";
import { EventRecorder } from "../adapters/event-recorder.ts";
import { CHILD_KINDS, childSelector, instanceSelector, type RunRef } from "../adapters/selectors.ts";
import { watchLimits } from "../adapters/semaphore-limits.ts";
import { CronController } from "../cron/cron-controller.ts";
import { RecordSweeper } from "../record/sweeper.ts";
import { requestsOn } from "../record/workflow-object.ts";
import { ImageLookup } from "../images/lookup.ts";
import { RUN_KIND_LABEL } from "../korifi/task-pod.ts";
import { Census } from "./census.ts";
import { Estimates } from "./estimates.ts";
import { namespaceInformer } from "./namespaces.ts";
import type { ActiveRun, Dependencies, ControllerInputs, RunKind, Survey } from "./run-kind.ts";
import { taskKind } from "./task-kind.ts";
import { TrackedRun, type Tracking } from "./tracked-run.ts";
import { relabelGatedPods } from "./unlabelled-pods.ts";
import { workflowKind } from "./workflow-kind.ts";

export interface ControllerOptions extends ControllerInputs {
  /** Unset serves every namespace. */
  readonly namespace?: string | undefined;
  /** Where caches and shared artifact repositories are. Unset is each run's own namespace. */
  readonly ownNamespace?: string | undefined;
  /** Serves TaskWorkloads too. */
  readonly korifi?: boolean | undefined;
  /** Takes the place of the configuration's. */
  readonly image?: string | undefined;
  /** Serves only the runs with these UIDs, and no CronWorkflow. */
  readonly only?: ReadonlySet<string> | undefined;
}

type Handlers = Pick<InformerOptions, "listOptions" | "onChanged" | "onGone" | "onListed">;

export class Controller {
  readonly #options: ControllerOptions;
  readonly #events: EventRecorder;
  readonly #locks: LockManager;
  readonly #schedules: CronController | undefined;
  readonly #sweeper: RecordSweeper;
  readonly #census: Census;
  readonly #pacer: Pacer;
  readonly #kinds: readonly [workflows: RunKind, ...others: RunKind[]];
  readonly #tracking: Tracking;
  readonly #runs = new Map<string, TrackedRun>();
  readonly #informers: Informer[] = [];
  readonly #lifetime = new AbortController();
  #ready = false;

  constructor(options: ControllerOptions) {
    const { client, clock, log, config, namespace, instanceId, observer } = options;
    const events = new EventRecorder(client, clock, log);
    const followLimit = watchLimits(client, clock, config.api.backoff, log);
    const locks = new LockManager({ clock, followLimit, parallelism: config.parallelism });
    const pacer = new Pacer(clock, (lateMs, tookMs) => observer?.turned?.(lateMs, tookMs));
    const estimates = new Estimates();
    const settings: EngineSettings = {
      ...config.engine,
      controllerNamespace: options.ownNamespace,
      limitsParallelism: (name) => locks.limitsParallelism(name),
      estimateDuration: (run) => estimates.secondsFor(run),
    };
    const dependencies: Dependencies = {
      ...options,
      settings,
      estimates,
      events,
      locks,
      pacer,
      image: options.image ?? config.image,
      images: new ImageLookup(config.images, clock),
      resolver: new ClusterResolver(client, instanceId),
    };
    this.#locks = locks;
    this.#pacer = pacer;
    const onError = (type: string): void =>
      observer?.failed?.(type === "SpecError" ? "CronWorkflowSpecError" : "CronWorkflowSubmissionError");
    this.#schedules = options.only
      ? undefined
      : new CronController({
          client,
          clock,
          pacer,
          log,
          events,
          instanceId,
          namespace,
          onError,
          backoff: config.api.backoff,
        });
    const isBusy = (run: RunRef): boolean => !this.#serves(run.uid) || this.#runs.get(keyOf(run))?.isSettled === false;
    this.#sweeper = new RecordSweeper({ client, clock, log, backoff: config.api.backoff, isBusy });
    const isSettled = (run: RunRef): boolean => this.#runs.get(keyOf(run))?.isSettled === true;
    this.#census = new Census({ client, clock, log, limits: config.retention, isSettled });
    this.#options = options;
    this.#events = events;
    this.#kinds = [workflowKind(dependencies), ...(options.korifi ? [taskKind(dependencies)] : [])];
    this.#tracking = {
      clock,
      log,
      backoff: config.api.backoff,
      isReady: () => this.#ready,
      crashed: () => observer?.failed?.("OperationPanic"),
      settled: (run) => {
        this.#census.review();
        locks.dismiss(run);
        this.#sweeper.runSettled(run);
      },
      forget: (run, wasHere) => {
        this.#runs.delete(keyOf(run));
        locks.dismiss(run);
        if (wasHere) this.#sweeper.runGone(run);
        else this.#sweeper.runSettled(run);
        observer?.forgotten(run);
      },
    };
  }

  /** Resolves once it has seen all that exists and is driving runs. It keeps trying until then, or until `stop()`. */
  async start(): Promise<void> {
    const { client, clock, log, config, namespace, instanceId } = this.#options;
    const { signal } = this.#lifetime;
    const startedAt = clock.now();
    // A namespace's limit says whether its runs have places to keep in a queue.
    await this.#watchNamespaces();
    if (signal.aborted) return;
    // Children come second: one can only be judged to have lost its run when all runs are known.
    await Promise.all(this.#kinds.map((kind) => this.#watchRuns(kind)));
    if (signal.aborted) return;
    await Promise.all([this.#watchChildren(), this.#watchRecords(RECORDS)]);
    if (signal.aborted) return;
    this.#ready = true;
    this.#locks.open();
    for (const run of this.#runs.values()) run.proceed();
    this.#schedules?.start(startedAt);
    this.#census.start();
    void this.#watchRecords(RECORD_PAGES);
    const serves = (runUid: string): boolean => this.#serves(runUid);
    void relabelGatedPods({ client, clock, log, namespace, instanceId, backoff: config.api.backoff, serves }, signal);
  }

  /** Stops at once and writes nothing more. Pods go on, and the next controller adopts them. */
  stop(): void {
    this.#lifetime.abort();
    this.#ready = false;
    for (const informer of this.#informers) informer.stop();
    for (const run of this.#runs.values()) run.halt();
    this.#runs.clear();
    this.#schedules?.stop();
    this.#sweeper.stop();
    this.#census.stop();
    this.#locks.stop();
    this.#events.stop();
    this.#options.client.abortAll();
  }

  activeRuns(): ActiveRun[] {
    return [...this.#runs.values()].flatMap(({ active }) => active ?? []);
  }

  survey(): Survey {
    return { activeRuns: this.activeRuns(), phases: this.#census.phases(), waitingTurns: this.#pacer.waitingTurns };
  }

  #watchRuns(kind: RunKind): Promise<void> {
    const census = kind.resource === WORKFLOWS ? this.#census : undefined;
    const scheduled = kind.resource === WORKFLOWS ? this.#schedules?.runs : undefined;
    return this.#watch(kind.resource, instanceSelector(this.#options.instanceId), {
      onChanged: (object) => {
        const { metadata } = runHeaderSchema.parse(object);
        const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
        if (!this.#serves(uid)) return;
        census?.put(metadata);
        // It starts once its CronWorkflow has recorded it.
        if (scheduled?.put(object)?.isGated) return;
        if (!this.#ready) kind.restore?.(object);
        this.#track({ name, namespace, uid }, kind).runChanged(object, resourceVersion, Boolean(deletionTimestamp));
      },
      onGone: (object) => {
        const { metadata } = runHeaderSchema.parse(object);
        census?.remove(metadata.uid);
        this.#runs.get(keyOf(metadata))?.runGone();
        scheduled?.put(object, { isGone: true });
      },
      onListed: (uids) => {
        scheduled?.listed(uids);
        census?.listed(uids);
        for (const run of this.#runs.values()) {
          if (run.kind !== kind) continue;
          if (uids.has(run.ref.uid)) run.resync();
          else run.runGone();
        }
      },
    });
  }

  async #watchChildren(): Promise<void> {
    const selector = childSelector(this.#options.instanceId);
    // These lists only find the children that call for a reconciler, which lists for itself. A released pod calls for
    // none, and what a stale list lacks the watch brings.
    const listOptions = { labelSelector: `${selector},${LABEL.completed}!=true`, mayBeStale: true };
    const firstLists = Object.values(CHILD_KINDS).map(({ resource, schema }) =>
      this.#watch(resource, selector, {
        ...(resource === PODS && { listOptions }),
        onChanged: (object) => this.#childChanged(schema.parse(object)),
        onGone: (object) => {
          const child = schema.parse(object);
          this.#runs.get(keyOf(ownerOf(child).ref))?.childGone(child);
        },
        onListed: () => {
          for (const run of this.#runs.values()) run.resync();
        },
      }),
    );
    await Promise.all(firstLists);
  }

  #watchRecords(resource: Resource): Promise<void> {
    const handlers: Handlers = {
      onChanged: (object) => {
        if (resource === RECORDS) this.#headChanged(metadataSchema.parse(object).metadata);
        this.#sweeper.changed(resource, object);
      },
      onGone: (object) => this.#sweeper.gone(object),
    };
    return this.#watch(resource, childSelector(this.#options.instanceId), handlers, { metadataOnly: true });
  }

  /** Resolves after the first list, or once that has been refused. */
  #watchNamespaces(): Promise<void> {
    const runsIn = (namespace: string): TrackedRun[] =>
      [...this.#runs.values()].filter(({ ref }) => ref.namespace === namespace);
    return new Promise((resolve) => {
      const informer = namespaceInformer(this.#options, {
        // A run that is deleted and blocked already does not change when its namespace is deleted too.
        onDeleting: (namespace) => runsIn(namespace).forEach((run) => run.namespaceDeleted()),
        onLimit: (namespace, limit) => {
          // Runs that started under no limit took no turn, and are counted once they are loaded again.
          for (const run of this.#locks.limitsParallelism(namespace) ? [] : runsIn(namespace)) {
            if (run.active && run.kind.resource === WORKFLOWS) this.#locks.awaitSession(run.ref);
            run.resync();
          }
          this.#locks.limitNamespace(namespace, limit);
        },
        onDenied: () => {
          this.#options.log.info({}, "may not watch namespaces, so their parallelism-limit labels have no effect");
          // One that serves a single namespace is not meant to have that right.
          if (this.#options.namespace !== undefined) informer.stop();
          resolve();
        },
      });
      this.#informers.push(informer);
      void informer.start().then(resolve);
    });
  }

  #headChanged(metadata: StoredMetadata): void {
    const { ref } = ownerOf({ metadata });
    const news = {
      isGuarding: isGuarding(metadata),
      isLeft: Boolean(metadata.deletionTimestamp) || isLoose(metadata),
      hasRequests: requestsOn({ metadata }, ref.uid).length > 0,
      isReopened: metadata.annotations?.[ANNOTATION.reopened] !== undefined,
    };
    // Its Workflow has gone. One that went while no controller ran may hold locks before the garbage collector notices.
    const isSurvivor = news.isGuarding && (news.isLeft || !this.#ready) && this.#serves(ref.uid);
    const run = isSurvivor ? this.#track(ref, this.#kinds[0]) : this.#runs.get(keyOf(ref));
    run?.headChanged(news);
    // Its status may have passed for that of a run which holds nothing.
    if (!this.#ready && run?.isSettled === false) this.#locks.awaitSession(run.ref);
  }

  #childChanged(child: Child): void {
    const { ref, kindName } = ownerOf(child);
    const tracked = this.#runs.get(keyOf(ref));
    // To the run that owns it, a child whose label names another has lost its label.
    const owner = child.metadata.ownerReferences?.find(({ controller, uid }) => controller && uid !== ref.uid);
    const rightful = owner && this.#runs.get(keyOf({ ...ref, uid: owner.uid }));
    if (rightful) return rightful.childGone(child);
    if (tracked) return tracked.childChanged(child);
    // The child of a kind that is not served would seem to have lost its run, and be deleted.
    const kind = this.#kinds.find(({ name }) => name === kindName);
    if (!this.#serves(ref.uid)) return;
    if (kind && needsReconcile(child, undefined)) this.#track(ref, kind).childChanged(child);
  }

  #serves(runUid: string): boolean {
    return this.#options.only?.has(runUid) ?? true;
  }

  #track(ref: RunRef, kind: RunKind): TrackedRun {
    const run = this.#runs.get(keyOf(ref)) ?? new TrackedRun(ref, kind, this.#tracking);
    this.#runs.set(keyOf(ref), run);
    return run;
  }

  /** Resolves after the first list, or when the watch is stopped. */
  async #watch(
    resource: Resource,
    labelSelector: string,
    handlers: Handlers,
    { metadataOnly = false } = {},
  ): Promise<void> {
    const { client, clock, log, config, namespace } = this.#options;
    const informer = new Informer({
      ...handlers,
      client,
      clock,
      backoff: config.api.backoff,
      collection: { resource, namespace, metadataOnly },
      selectors: { labelSelector },
      onError: (error) => log.warn({ resource: resource.plural, error: messageOf(error) }, "trouble watching"),
    });
    this.#informers.push(informer);
    await informer.start();
  }
}

/** With the namespace, so that a copied label in another one cannot speak for a run. */
function keyOf({ namespace, uid }: Pick<RunRef, "namespace" | "uid">): string {
  return `${namespace}/${uid}`;
}

function ownerOf({ metadata }: Pick<Child, "metadata">): { ref: RunRef; kindName: string } {
  const uid = runUidOf({ metadata }) ?? "";
  const owner = metadata.ownerReferences?.find((reference) => reference.uid === uid);
  // With no name to go by, the run is looked for under one that no run has.
  const name = owner?.name || metadata.labels?.[LABEL.workflow] || `unknown-${uid}`;
  const kindName = owner?.kind ?? metadata.labels?.[RUN_KIND_LABEL] ?? "Workflow";
  return { ref: { name, namespace: metadata.namespace, uid }, kindName };
}
