// Drives the engine alone, with pods that do what a test says, on a clock that jumps.
import { isDeepStrictEqual } from "node:util";
import { isArtifactGcPod } from "../../src/engine/cleanup/artifacts/batches.ts";
import { tiePatch } from "../../src/backends/kubernetes/adapters/patches.ts";
import { Engine } from "../../src/engine/engine.ts";
import { ChildCache } from "../../src/engine/state/child-cache.ts";
import { formatTime } from "../../src/expression/time.ts";
import type { Capture } from "../../src/model/children/capture.ts";
import { type Child, keyOf, type Pod, type PodStatus } from "../../src/model/children/child.ts";
import type { PodManifest } from "../../src/model/children/manifests.ts";
import { transferRequestOf } from "../../src/model/children/transfers.ts";
import { type Action, type ActionError, isLookup, type Lookup, type Measurement } from "../../src/model/effects.ts";
import { ANNOTATION } from "../../src/model/keys.ts";
import type { PluginAnswer, PluginCall } from "../../src/model/plugin-calls.ts";
import { stopAnnotations } from "../../src/model/record/stops.ts";
import { DEFAULT_SETTINGS, type EngineSettings } from "../../src/model/run/settings.ts";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { LockClient } from "../../src/reconciler/locks/lock-client.ts";
import { LockManager } from "../../src/reconciler/locks/lock-manager.ts";
import { keyOfAction } from "../../src/reconciler/perform.ts";
import { Journal } from "./journal.ts";

const START = Date.UTC(2030, 0, 1);
const MAX_PASSES = 1000;

export interface Behaviour {
  exitCode?: number;
  reason?: string;
  seconds?: number;
  stdout?: string;
  files?: Record<string, string>;
  /** Ends as an eviction leaves it. */
  evicted?: boolean;
  /** The kubelet turns it away. */
  rejected?: boolean;
  /** Stays Pending with this reason. */
  waiting?: string;
  /** The whole answer to `collect`. Undefined is not yet. */
  capture?: (second: number) => Capture | undefined;
  /** The Events about it that have this reason. */
  events?: (reason: string, second: number) => object[];
  /** What its progress file holds. */
  progress?: (second: number) => string;
  /** In place of an ordinary end: what the pod shows, by the seconds since its start. */
  story?: Record<number, { status: PodStatus; deleted?: boolean }>;
}

export interface Start {
  /** The node's name without the run's. */
  step: string;
  second: number;
  manifest: PodManifest;
}

export interface StageObject {
  kind: string;
  metadata: { name: string; namespace?: string; labels?: object; annotations?: object };
  [field: string]: unknown;
}

export interface Options {
  behave?: (step: string, manifest: PodManifest) => Behaviour | undefined;
  refuse?: (action: Action, second: number) => Omit<ActionError, "action"> | undefined;
  /** Changes to the stored run, by the second at which they are made. */
  edits?: Record<number, (run: StoredRun & { spec: Record<string, unknown> }) => void>;
  settings?: Partial<EngineSettings>;
  /** What a restart makes of the stored run. */
  reload?: (run: StoredRun) => StoredRun;
  /** Templates and ConfigMaps. Those with no namespace are in the run's. */
  objects?: StageObject[] | ((second: number) => StageObject[]);
  /** The limit of every semaphore. */
  semaphoreLimit?: number;
  /** Locks that another run holds, and until which second. */
  heldElsewhere?: Record<string, number>;
  plugin?: (call: PluginCall, second: number) => PluginAnswer | undefined;
}

/** Runs the workflow twice, once making a new engine from its record before every pass, and requires one outcome. */
export function play(workflow: { spec: unknown; metadata?: object }, options: Options = {}) {
  const steady = new Stage(workflow, options).finish(false);
  const restarted = new Stage(workflow, options).finish(true);
  const outline = ({ run, starts }: Stage) => [
    run.status?.phase,
    run.status?.message,
    starts.map(({ step, second }) => `${step}@${second}`).sort(),
    Object.fromEntries(
      Object.values(run.status?.nodes ?? {}).map(({ name, phase, outputs, children = [], progress }) => [
        name,
        [phase, outputs, children.toSorted(), progress],
      ]),
    ),
  ];
  const [before, after] = [steady, restarted].map((stage) => JSON.stringify(outline(stage)));
  if (!isDeepStrictEqual(JSON.parse(before!), JSON.parse(after!))) {
    throw new Error(`Restarts changed the outcome:\n${before}\n${after}`);
  }
  return steady;
}

export class Stage {
  run: StoredRun;
  readonly starts: Start[] = [];
  readonly cache = new ChildCache();
  readonly measurements: Measurement[] = [];
  /** The caches that the run has written. */
  readonly caches: (StageObject & { data: Record<string, string> })[] = [];
  readonly pluginCalls: (PluginCall & { second: number })[] = [];
  readonly #manager: LockManager;
  #locks: LockClient | undefined;
  readonly #options: Options;
  readonly #manifests = new Map<string, { manifest: PodManifest; behaviour: Behaviour }>();
  #future: { at: number; happen: () => void }[] = [];
  #engine!: Engine;
  #journal!: Journal;
  #now = START;
  #version = 0;
  #hasAnswer = false;

  constructor({ spec, metadata }: { spec: unknown; metadata?: object }, options: Options = {}) {
    this.#options = options;
    this.run = {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Workflow",
      metadata: { ...metadata, ...this.#identity("wf"), generateName: undefined },
      spec,
    };
    const answering = (happen: () => void) => () => {
      this.#hasAnswer = true;
      happen();
    };
    this.#manager = new LockManager({
      clock: { after: (delayMs, callback) => this.#at(delayMs / 1000, answering(callback)) },
      followLimit: (_, onLimit) =>
        this.#at(
          0,
          answering(() => onLimit(options.semaphoreLimit ?? 1)),
        ),
    });
    for (const [lock, second] of Object.entries(options.heldElsewhere ?? {})) {
      const owner = { uid: lock, namespace: "ns" };
      this.#manager.restore(owner, [{ holder: `ns/${lock}`, locks: [lock] }]);
      this.#at(second, () => this.#manager.dismiss(owner));
    }
    this.#manager.open();
    for (const [second, edit] of Object.entries(options.edits ?? {})) {
      this.#at(Number(second), () => {
        this.#journal.check(this.run);
        edit(this.run as never);
        this.#takeOver();
      });
    }
  }

  get steps() {
    return this.starts.map(({ step }) => step);
  }

  get second() {
    return (this.#now - START) / 1000;
  }

  /** What the lock manager still has for this run. */
  get lockHolders() {
    return this.#locks?.holders;
  }

  node(suffix: string) {
    return Object.values(this.run.status?.nodes ?? {}).find(({ name }) => name === `wf${suffix}`);
  }

  finish(restartsEachPass = false) {
    this.#takeOver();
    const refused = new Set<string>();
    for (let passes = 0; passes < MAX_PASSES; passes++) {
      // Answers are not stored, so an engine must live long enough to read them.
      if (restartsEachPass && refused.size === 0 && !this.#hasAnswer) this.#restart();
      this.#hasAnswer = false;
      const { effects, lockOrders, wakeAt = Infinity, isSettled } = this.#engine.advance(this.#now);
      this.#journal.write(this.#engine.record);
      this.#locks?.carryOut(lockOrders, Infinity);
      for (const news of this.#engine.record.takeStoredEvents(Infinity)) {
        if ("measurement" in news) this.measurements.push(news.measurement);
      }
      if (isSettled) {
        this.#journal.check(this.run);
        return this;
      }
      const due = effects.flatMap(([subject, effect]) =>
        effect && !refused.has(subject) ? [{ subject, ...effect }] : [],
      );
      refused.clear();
      for (const { subject, action } of due) {
        const refusal = this.#options.refuse?.(action, (this.#now - START) / 1000);
        if (refusal) {
          refused.add(subject);
          this.#at(1, () => this.#engine.attempted(subject, keyOfAction(action), undefined));
        } else if (!isLookup(action)) this.#perform(action);
        const typed = refusal && { ...refusal, action: action.type };
        if (isLookup(action)) {
          this.#hasAnswer = true;
          this.#engine.replied(subject, action, typed ? { error: typed } : { answer: this.#answer(action) });
        }
        this.#engine.attempted(subject, keyOfAction(action), typed);
      }
      if (due.length === 0) this.#jumpTo(this.#future.reduce((earliest, { at }) => Math.min(earliest, at), wakeAt));
    }
    throw new Error(`The run never settles: ${JSON.stringify(this.run.status)}`);
  }

  #jumpTo(time: number) {
    if (time === Infinity) throw new Error(`The run is stuck: ${JSON.stringify(this.run.status)}`);
    this.#now = time;
    const due = this.#future.filter(({ at }) => at <= time);
    this.#future = this.#future.filter(({ at }) => at > time);
    for (const { happen } of due) happen();
  }

  #restart() {
    this.#journal.check(this.run);
    if (this.#options.reload) this.#takeOver();
    else this.#startEngine();
  }

  /** Begins a new record with the run as a test has left it. */
  #takeOver() {
    this.#journal = new Journal(this.#options.reload?.(this.run) ?? this.run);
    this.#startEngine();
  }

  #startEngine() {
    this.run = this.#journal.open();
    const settings = { ...DEFAULT_SETTINGS, ...this.#options.settings };
    this.#locks?.close();
    this.#locks = new LockClient(this.#manager.sessionsOf(this.run.metadata), this.run, (holder, answer) => {
      this.#engine.lockAnswered(holder, answer);
    });
    this.#engine = new Engine({
      lockHolders: this.#locks.holders,
      run: this.run,
      cache: this.cache,
      settings,
      now: this.#now,
      random: Math.random,
    });
    this.#journal.write(this.#engine.record);
  }

  #at(seconds: number, happen: () => void) {
    const event = { at: this.#now + seconds * 1000, happen };
    this.#future.push(event);
    return () => void (this.#future = this.#future.filter((other) => other !== event));
  }

  #answer(lookup: Lookup): unknown {
    const { objects = [], plugin } = this.#options;
    if (lookup.type === "progress") return this.#of(lookup.pod).behaviour.progress?.(this.second);
    if (lookup.type === "events") return this.#of(lookup.pod).behaviour.events?.(lookup.reason, this.second);
    if (lookup.type === "plugin") {
      this.pluginCalls.push({ ...lookup.call, second: this.second });
      return plugin?.(lookup.call, this.second);
    }
    if (lookup.type === "remember") {
      const { namespace, cache: name, key, value } = lookup.entry;
      const metadata = { name, namespace, labels: { "workflows.argoproj.io/configmap-type": "Cache" } };
      const cache = this.caches.find((other) => other.metadata.name === name);
      if (cache) cache.data[key] = value;
      else this.caches.push({ kind: "ConfigMap", metadata, data: { [key]: value } });
      return undefined;
    }
    const { ref } = lookup;
    const found = [...this.caches, ...(Array.isArray(objects) ? objects : objects(this.second))].find(
      ({ kind, metadata: { name, namespace = "ns" } }) =>
        kind === ref.kind && name === ref.name && (!("namespace" in ref) || ref.namespace === namespace),
    );
    return found && structuredClone({ apiVersion: ref.kind === "ConfigMap" ? "v1" : this.run.apiVersion, ...found });
  }

  #identity(name: string) {
    const version = String(++this.#version);
    const creationTimestamp = formatTime(this.#now);
    return { name, namespace: "ns", uid: `uid-${version}`, resourceVersion: version, creationTimestamp };
  }

  #change(child: Child, change: (pod: Pod) => void) {
    const current = this.cache.get(keyOf(child));
    if (current && current.metadata.uid !== child.metadata.uid) return;
    const next = structuredClone(current ?? child) as Pod;
    change(next);
    next.metadata.resourceVersion = String(++this.#version);
    if (next.metadata.deletionTimestamp && !next.metadata.finalizers?.length) {
      if (this.cache.remove(next)) this.#engine.childGone(next);
    } else if (this.cache.put(next)) this.#engine.childChanged(keyOf(next));
  }

  #perform(action: Exclude<Action, Lookup>) {
    this.#hasAnswer ||= ["collect", "tail-log", "inspect"].includes(action.type);
    if (action.type === "create") {
      const { manifest } = action;
      const metadata = { ...manifest.metadata, ...this.#identity(manifest.metadata.name) };
      if (manifest.kind === "Pod") {
        const behaviour = this.#options.behave?.(stepOf(manifest), manifest) ?? {};
        this.#manifests.set(metadata.uid, { manifest, behaviour });
      }
      const child = { ...manifest, metadata, status: { phase: "Pending" } } as Child;
      this.#change(child, () => {});
      if (isArtifactGcPod(child)) this.#start(child as Pod);
    } else if (action.type === "ungate") this.#start(action.child);
    else if (action.type === "inspect") this.#engine.inspected(action.child, action.askedAt);
    else if (action.type === "collect") this.#engine.collected(action.child, this.#capture(action.child));
    else if (action.type === "tail-log")
      this.#engine.logTailed(action.child, this.#of(action.child).behaviour.stdout ?? "");
    else if (action.type === "release") this.#change(action.child, (pod) => (pod.metadata.finalizers = []));
    else if (action.type === "tie") {
      const { annotations, ownerReferences } = tiePatch(action.child, action.tie).metadata;
      this.#change(action.child, ({ metadata }) => Object.assign(metadata, { annotations, ownerReferences }));
    } else if (action.type === "relist") this.cache.clearExpectations();
    else if (action.type === "stop") {
      this.#change(action.child, (pod) => Object.assign(pod.metadata.annotations!, stopAnnotations(action.why)));
      this.#at(2, () => this.#end(action.child, { exitCode: 143 }, { reason: "DeadlineExceeded" }));
    } else if (action.type === "delete") {
      this.#change(action.child, (child) => (child.metadata.deletionTimestamp = formatTime(this.#now)));
      if (action.child.kind === "Pod" && action.child.spec.nodeName) this.#end(action.child, { exitCode: 143 });
    } else throw new Error(`Unexpected action ${action.type}`);
  }

  #of(pod: Pod) {
    return this.#manifests.get(pod.metadata.uid)!;
  }

  #start(gated: Pod) {
    const { manifest, behaviour } = this.#of(gated);
    this.starts.push({ step: stepOf(manifest), second: (this.#now - START) / 1000, manifest });
    this.#change(gated, (pod) => {
      pod.spec = { ...pod.spec, schedulingGates: [], nodeName: `host-${this.starts.length}` };
      const state = behaviour.waiting ? { waiting: { reason: behaviour.waiting } } : { running: {} };
      const containerStatuses = manifest.spec.containers.map(({ name }) => ({ name, state }));
      pod.status = behaviour.rejected
        ? { phase: "Failed", reason: "OutOfcpu", message: "Pod was rejected: no room" }
        : { phase: behaviour.waiting ? "Pending" : "Running", containerStatuses };
    });
    for (const [seconds, { status, deleted }] of Object.entries(behaviour.story ?? {})) {
      this.#at(Number(seconds), () =>
        this.#change(gated, (pod) => {
          pod.status = status;
          if (deleted) pod.metadata.deletionTimestamp ??= formatTime(this.#now);
        }),
      );
    }
    if (behaviour.waiting || behaviour.story) return;
    this.#at(behaviour.seconds ?? 1, () => {
      if (!behaviour.evicted) return this.#end(gated, behaviour);
      const lastTransitionTime = formatTime(this.#now);
      const conditions = [
        { type: "DisruptionTarget", status: "True", reason: "EvictionByEvictionAPI", lastTransitionTime },
      ];
      this.#change(gated, (pod) => (pod.metadata.deletionTimestamp = lastTransitionTime));
      this.#end(gated, { exitCode: 143, ...behaviour }, { conditions });
    });
  }

  #end(child: Pod, { exitCode = 0, reason = exitCode ? "Error" : "Completed" }: Behaviour, status: PodStatus = {}) {
    this.#change(child, (pod) => {
      if (pod.status.phase === "Succeeded" || pod.status.phase === "Failed") return;
      const terminated = { exitCode, reason, finishedAt: formatTime(this.#now) };
      const containerStatuses = this.#of(pod).manifest.spec.containers.map(({ name }) => ({
        name,
        state: { terminated },
      }));
      pod.status = { phase: exitCode ? "Failed" : "Succeeded", containerStatuses, ...status };
    });
  }

  #capture(pod: Pod): Capture | undefined {
    const { stdout = "", files = {}, capture } = this.#of(pod).behaviour;
    if (capture) return capture(this.second);
    const annotation = pod.metadata.annotations![ANNOTATION.capture] ?? '{"files":[]}';
    const request = JSON.parse(annotation) as { result?: boolean; files: string[] };
    const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
    return {
      transfers: Object.fromEntries([...outputs, ...logs].map(({ name }) => [name, "saved" as const])),
      outputs: {
        result: request.result ? { content: stdout } : undefined,
        files: request.files.map((path) => (path in files ? { content: files[path]! } : { problem: "unreadable" })),
      },
    };
  }
}

function stepOf({ metadata }: PodManifest) {
  return metadata.annotations![ANNOTATION.nodeName]?.slice("wf".length) ?? metadata.name;
}

/** The script of a step made with `shell`, after its tags were replaced. */
export function scriptOf({ manifest }: Start) {
  return manifest.spec.containers[0]?.command?.[2];
}
