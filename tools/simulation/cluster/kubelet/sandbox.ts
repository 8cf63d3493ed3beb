// The containers of one pod, as they really are on its node.
import { catching } from "../../../../src/util/errors.ts";
import type { Range } from "../../random.ts";
import { SECOND_MS } from "../../virtual-time.ts";
import { ApiError } from "../api/errors.ts";
import type { ClusterContext } from "../context.ts";
import { type Container, type ContainerState, objectSchema, type Pod } from "../objects.ts";
import { type Bucket, isExecutorPod } from "./bucket.ts";
import type { Ledger, Process } from "./ledger.ts";
import type { Outside } from "./outside.ts";
import { type Exit, exitWith, interpret } from "./program.ts";
import type { Dependencies } from "./supplies.ts";
import { COLLECTOR, isHelper, reportOf, SAVER, scriptOf } from "./wrapper.ts";

export const KUBELET = "kubelet";
const MAIN = "main";
const START_MS: Range = [20, 3000];
const HELPER_MS: Range = [5, 300];
const TRANSFER_MS: Range = [20, 1500];
const SIGNAL_HANDLING_MS: Range = [5, 4000];
const MIN_GRACE_MS = 2 * SECOND_MS;
const RETRY = { initialDelayMs: 10 * SECOND_MS, maxDelayMs: 300 * SECOND_MS };

/** A pod that ends before a container has started shows this for it. */
const NEVER_STARTED: ContainerState = { terminated: { exitCode: 137, reason: "ContainerStatusUnknown" } };

export interface NodeContext extends ClusterContext {
  readonly ledger: Ledger;
  readonly dependencies: Dependencies;
  readonly bucket: Bucket;
  readonly outside: Outside;
}

interface Running {
  readonly container: Container;
  readonly process: Process;
  readonly codeOnTerm: number | undefined;
  sawSigterm: boolean;
}

export class Sandbox {
  readonly logs = new Map<string, string>();
  readonly #states = new Map<string, ContainerState>();
  readonly #context: NodeContext;
  readonly #pod: Pod;
  readonly #onChange: () => void;
  readonly #running = new Set<Running>();
  #startsNoMore = false;

  constructor(context: NodeContext, pod: Pod, onChange: () => void) {
    this.#context = context;
    this.#pod = pod;
    this.#onChange = onChange;
    this.#startInTurn([...(pod.spec.initContainers ?? []), ...pod.spec.containers.filter(({ name }) => name === MAIN)]);
  }

  /** Nothing runs, and nothing ever will. */
  get hasEnded(): boolean {
    return this.#startsNoMore && ![...this.#states.values()].some(({ running }) => running);
  }

  stateOf({ name }: Container): ContainerState {
    const state = this.#states.get(name);
    if (state?.running || state?.terminated) return state;
    const initFailed = this.#pod.spec.initContainers?.some((init) => this.#states.get(init.name)?.terminated?.exitCode);
    if (this.hasEnded && !initFailed) return NEVER_STARTED;
    return state ?? { waiting: { reason: this.#pod.spec.initContainers ? "PodInitializing" : "ContainerCreating" } };
  }

  /** SIGTERM now, and SIGKILL after the grace period. */
  terminate(graceMs: number): void {
    const { time, random } = this.#context;
    this.#startsNoMore = true;
    this.#onChange();
    for (const running of this.#running) {
      time.after(Math.max(graceMs, MIN_GRACE_MS), () => this.#end(running, exitWith(137), true));
      const { codeOnTerm, sawSigterm } = running;
      running.sawSigterm = true;
      if (!sawSigterm) this.#announceKilling(running.container);
      if (codeOnTerm === undefined || sawSigterm) continue;
      time.after(random.magnitude(SIGNAL_HANDLING_MS), () => this.#end(running, exitWith(codeOnTerm), true));
    }
  }

  kill(): void {
    this.#startsNoMore = true;
    for (const running of this.#running) this.#end(running, exitWith(137), true);
  }

  #announceKilling({ name: container }: Container): void {
    const { registry, time } = this.#context;
    const { name, namespace, uid } = this.#pod.metadata;
    const event = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: `${name}.${uid}.${container}`, namespace },
      involvedObject: { kind: "Pod", name, namespace, uid, fieldPath: `spec.containers{${container}}` },
      reason: "Killing",
      message: `Stopping container ${container}`,
      firstTimestamp: time.timestamp(),
    };
    // A namespace that is being deleted refuses it.
    catching(ApiError, () => registry.create(objectSchema.parse(event), KUBELET));
  }

  #startInTurn(containers: Container[], failures = 0): void {
    const { time, random, dependencies } = this.#context;
    const [container, ...rest] = containers;
    if (container === undefined) return;
    const backoffMs = Math.min(RETRY.initialDelayMs * 2 ** (failures - 1), RETRY.maxDelayMs);
    time.after(failures === 0 ? random.magnitude(START_MS) : backoffMs, () => {
      if (this.#startsNoMore) return;
      const waiting = dependencies.obstacleTo(container, failures);
      if (waiting === undefined) return this.#run(container, rest);
      this.#set(container.name, { waiting });
      this.#startInTurn(containers, failures + 1);
    });
  }

  #run(container: Container, rest: Container[]): void {
    const { time, random, ledger, outside } = this.#context;
    this.#set(container.name, { running: { startedAt: time.timestamp() } });
    if (isHelper(container)) {
      this.#endHelper(container.name, "", rest);
      return;
    }
    if (isExecutorPod(this.#pod)) return this.#runErrand();
    const process = ledger.start(this.#pod, container.name, scriptOf(this.#pod, container));
    const { effects, durationMs, exit, codeOnTerm } = interpret(process.script, process.pid, random);
    const running = { container, process, codeOnTerm, sawSigterm: false };
    this.#running.add(running);
    for (const [delayMs, effect] of effects) {
      time.after(delayMs, () => {
        if (!this.#running.has(running) || outside.apply(effect, ledger.recordOf(this.#pod), process)) return;
        this.#startsNoMore = true;
        this.#end(running, exitWith(1), false);
      });
    }
    time.after(durationMs, () => {
      if (exit.code !== 0 || rest.length === 0) this.#startsNoMore = true;
      this.#end(running, exit, false);
      this.#startInTurn(rest);
    });
    for (const other of container.name === MAIN ? this.#pod.spec.containers : []) {
      if (isHelper(other)) this.#set(other.name, { running: { startedAt: time.timestamp() } });
      else if (other !== container) this.#run(other, []);
    }
  }

  #runErrand(): void {
    const { time, random, bucket } = this.#context;
    time.after(random.magnitude(TRANSFER_MS), () => {
      this.#startsNoMore = true;
      this.#setTerminated(MAIN, exitWith(bucket.deleteFor(this.#pod) ? 0 : 1), undefined);
    });
  }

  #save(exit: Exit): void {
    const { time, random, bucket } = this.#context;
    time.after(random.magnitude(TRANSFER_MS), () =>
      this.#setTerminated(SAVER, exitWith(0), bucket.saveFor(this.#pod, exit)),
    );
  }

  #end(running: Running, exit: Exit, signalled: boolean): void {
    if (!this.#running.delete(running)) return;
    const { container, process, sawSigterm } = running;
    process.ended = { at: this.#context.time.now(), exit, signalled };
    // SIGKILL takes the wrapper with it.
    const report = signalled && exit.code === 137 ? undefined : reportOf(container, exit, sawSigterm);
    this.logs.set(container.name, exit.stdout);
    this.#setTerminated(container.name, exit, report?.terminationMessage);
    if (container.name === MAIN && this.#states.has(SAVER)) this.#save(exit);
    if (container.name === MAIN && this.#states.has(COLLECTOR)) this.#endHelper(COLLECTOR, report?.parcel ?? "", []);
  }

  #endHelper(name: string, log: string, rest: Container[]): void {
    const { time, random } = this.#context;
    time.after(random.magnitude(HELPER_MS), () => {
      this.logs.set(name, log);
      this.#setTerminated(name, exitWith(0), undefined);
      this.#startInTurn(rest);
    });
  }

  #setTerminated(name: string, { code: exitCode, reason }: Exit, message: string | undefined): void {
    const times = { startedAt: this.#states.get(name)?.running?.startedAt, finishedAt: this.#context.time.timestamp() };
    this.#set(name, { terminated: { exitCode, reason, message, ...times } });
  }

  #set(name: string, state: ContainerState): void {
    this.#states.set(name, state);
    this.#onChange();
  }
}
