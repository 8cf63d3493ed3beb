// Looks after one running command: its lifecycle hooks, its probes, and the signals that end it.
import { setMaxListeners } from "node:events";
import { isIPv6 } from "node:net";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { backoffMs, type BackoffPolicy } from "../../../../util/backoff.ts";
import { messageOf } from "../../../../util/errors.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { sleep } from "../../../../util/waiting.ts";
import type { PodNetwork, StartedContainer } from "../../runtimes/runtime.ts";
import { DEFAULT_GRACE_SECONDS } from "../admission.ts";
import { expand } from "../configuration/environment.ts";
import type { PodContext } from "../pod/pod-context.ts";

type Probe = NonNullable<Container["readinessProbe"]>;
export type Action = NonNullable<NonNullable<Container["lifecycle"]>["preStop"]>;

interface ActionTarget {
  readonly container: Container;
  readonly started: StartedContainer;
  readonly network: PodNetwork | undefined;
}

/** Until a container is first ready a failure costs nothing, and a person is waiting. */
const EAGER_BACKOFF: BackoffPolicy = { initialDelayMs: 50, maxDelayMs: 2000 };
/** A container engine takes a while to start a command, and that is not the probe's fault. */
const ENGINE_ALLOWANCE_MS = 2000;
const EXIT_REPORT_MS = 200;
/** Shared, since an abort without a reason takes a stack trace for each step. */
const EXITED = new Error("the command has ended");

export class Supervisor {
  hasStarted = false;
  isReady = false;
  /** Why we ended the command, if that was our own decision. */
  stopReason: string | undefined;
  readonly #target: ActionTarget;
  readonly #env: ReadonlyMap<string, string>;
  readonly #context: PodContext;
  readonly #exited = new AbortController();
  readonly #startedAt = performance.now();
  #isStopping = false;

  constructor(target: ActionTarget, env: ReadonlyMap<string, string>, context: PodContext) {
    this.#target = target;
    this.#env = env;
    this.#context = context;
    setMaxListeners(0, this.#exited.signal);
    void target.started.exited.then(() => this.#exited.abort(EXITED));
  }

  /** A container with no hook or probe is ready when this returns. Later changes are reported. */
  begin(onChange: () => void): void {
    const { lifecycle, startupProbe, readinessProbe, livenessProbe } = this.#target.container;
    const watch = (): void => {
      this.hasStarted = true;
      this.isReady = readinessProbe === undefined;
      if (readinessProbe) void this.#watchReadiness(readinessProbe, onChange);
      if (livenessProbe) void this.#watchLiveness(livenessProbe);
    };
    if (!lifecycle?.postStart && !startupProbe) return watch();
    void this.#startUp(lifecycle?.postStart, startupProbe).then((isUp) => {
      if (!isUp || this.#isOver) return;
      watch();
      onChange();
    });
  }

  signal(signal: "SIGTERM" | "SIGKILL"): void {
    const { container, started } = this.#target;
    const wasOver = this.#isOver;
    this.#isStopping = true;
    if (signal === "SIGKILL") return started.signal(signal);
    if (wasOver) return;
    const preStop = container.lifecycle?.preStop;
    if (preStop === undefined) return started.signal(signal);
    void perform(preStop, this.#target, this.#exited.signal)
      .catch((error: unknown) => this.#warn("FailedPreStopHook", `the preStop hook failed: ${messageOf(error)}`))
      .then(() => started.signal(signal));
  }

  get #isOver(): boolean {
    return this.#isStopping || this.#exited.signal.aborted;
  }

  get #allowanceMs(): number {
    return this.#context.machine.runtime.name === "container" ? ENGINE_ALLOWANCE_MS : 0;
  }

  async #startUp(postStart: Action | undefined, probe: Probe | undefined): Promise<boolean> {
    try {
      if (postStart) await perform(postStart, this.#target, this.#exited.signal);
    } catch (error) {
      await this.#end(`the postStart hook failed: ${messageOf(error)}`);
      return false;
    }
    if (probe === undefined) return true;
    for await (const failure of this.#resultsOf(probe)) {
      if (failure === undefined) return true;
      await this.#end(`the startup probe failed: ${failure}`, probe);
    }
    return false;
  }

  async #watchLiveness(probe: Probe): Promise<void> {
    for await (const failure of this.#resultsOf(probe)) {
      if (failure !== undefined) await this.#end(`the liveness probe failed: ${failure}`, probe);
    }
  }

  async #watchReadiness(probe: Probe, onChange: () => void): Promise<void> {
    let isEager = true;
    let warnAt = performance.now() + (probe.initialDelaySeconds ?? 0) * 1000 + periodMsOf(probe);
    for await (const failure of this.#resultsOf(probe, () => isEager)) {
      if (failure !== undefined && performance.now() >= warnAt) {
        warnAt = Infinity;
        this.#warn("Unhealthy", `the readiness probe of ${this.#target.container.name} fails: ${failure}`);
      }
      if (this.isReady === (failure === undefined)) continue;
      this.isReady = failure === undefined;
      isEager = false;
      onChange();
    }
  }

  /** Yields whenever enough results in a row agree: why they failed, or undefined if they passed. */
  async *#resultsOf(probe: Probe, isEager = (): boolean => false): AsyncGenerator<string | undefined> {
    const delayMs = (probe.initialDelaySeconds ?? 0) * 1000 - (performance.now() - this.#startedAt);
    await sleep(Math.max(0, delayMs), this.#exited.signal);
    let [passes, failures] = [0, 0];
    while (!this.#isOver) {
      const failure = await this.#check(probe);
      if (this.#isOver) return;
      [passes, failures] = failure === undefined ? [passes + 1, 0] : [0, failures + 1];
      if (passes >= (probe.successThreshold || 1) || failures >= (probe.failureThreshold || 3)) yield failure;
      const eagerMs = failures > 0 && isEager() ? backoffMs(EAGER_BACKOFF, failures, 0) : Infinity;
      await sleep(Math.min(eagerMs, periodMsOf(probe)), this.#exited.signal);
    }
  }

  async #check(probe: Probe): Promise<string | undefined> {
    const seconds = probe.timeoutSeconds || 1;
    const over = new AbortController();
    void sleep(seconds * 1000 + this.#allowanceMs, this.#exited.signal).then(() => over.abort());
    const exec = probe.exec && { command: probe.exec.command?.map((word) => expand(word, this.#env)) };
    try {
      await perform({ ...probe, exec }, this.#target, over.signal);
      return undefined;
    } catch (error) {
      return over.signal.aborted ? `no answer in ${seconds} s` : messageOf(error);
    } finally {
      over.abort();
    }
  }

  async #end(stopReason: string, probe?: Probe): Promise<void> {
    // A command that ends by itself takes its hooks and probes with it, and their failure may be reported first.
    await sleep(EXIT_REPORT_MS + this.#allowanceMs, this.#exited.signal);
    if (this.#isOver) return;
    this.stopReason = stopReason;
    const seconds = probe?.terminationGracePeriodSeconds ?? this.#context.pod.spec.terminationGracePeriodSeconds;
    const cancel = systemClock.after((seconds ?? DEFAULT_GRACE_SECONDS) * 1000, () => this.signal("SIGKILL"));
    void this.#target.started.exited.then(cancel);
    this.signal("SIGTERM");
  }

  #warn(reason: string, message: string): void {
    const { pod, machine } = this.#context;
    if (!this.#exited.signal.aborted) machine.warn(reason, `${pod.metadata.name}: ${message}`);
  }
}

function periodMsOf({ periodSeconds }: Probe): number {
  return (periodSeconds || 10) * 1000;
}

/** Does what a probe or a hook asks for, once. Rejects if that fails. */
export async function perform(action: Action, target: ActionTarget, abort: AbortSignal): Promise<void> {
  const { container, started, network } = target;
  const { exec, tcpSocket, httpGet } = action;
  const [program, ...args] = exec?.command ?? [];
  if (program !== undefined) return started.exec([program, ...args], abort);
  if (action.sleep) return sleep(action.sleep.seconds * 1000, abort);
  if (tcpSocket && network)
    return network.connect(tcpSocket.host || network.ip, portOf(tcpSocket.port, container), abort);
  if (!httpGet || !network) throw new Error("it names no action");

  const { path = "", port, httpHeaders = [] } = httpGet;
  const host = httpGet.host || network.ip;
  const scheme = httpGet.scheme === "HTTPS" ? "https" : "http";
  const origin = `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${portOf(port, container)}`;
  const headers = httpHeaders.map(({ name, value }) => [name, value] as const);
  return network.get(new URL(`${origin}/${path.replace(/^\//, "")}`), headers, abort);
}

function portOf(port: string | number | undefined, { ports = [] }: Container): number {
  const number = ports.find(({ name }) => name !== undefined && name === port)?.containerPort ?? Number(port);
  if (!(Number.isInteger(number) && number > 0 && number < 65_536)) throw new Error(`there is no port "${port ?? ""}"`);
  return number;
}
