// The attempts of one step. Each has a node of its own, and the budgets are counted from those nodes.
//
// With a `retryStrategy` they hang under a Retry node, as in Argo. Without one the step's own node is the first
// attempt, and a replacement after a disruption follows it as `<step>(1)`, so that no ended node has to change.
import { extendScope } from "../../../expression/layers.ts";
import { catchTemplateError, TemplateError } from "../../../model/errors.ts";
import type { RetryStrategy } from "../../../model/manifest/schema/template.ts";
import { MAX_DURATION_MESSAGE } from "../../../model/run/messages.ts";
import { attemptName, hasEnded, isFailure, isTask, type NodeStatus } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { type Cancellation, summaryOf } from "../../context/cancellation.ts";
import type { Done, Frame, Invocation, OnReady, RunTemplate } from "../../context/frame.ts";
import { resolveDurationMs } from "../../scope/resolve.ts";
import { type Ending, errorEnding, type Place } from "../../state/node-table.ts";
import { limitsOf } from "../../tasks/time-limits.ts";
import { decideRetry, type Decision, type RetryRules } from "./decision.ts";
import { type Attempt, attemptOf, attemptVariables } from "./history.ts";

const DEFAULT_DISRUPTION_LIMIT = 5;

export function runAttempts(invocation: Invocation, runOnce: RunTemplate, done: Done): void {
  new Attempts(invocation, runOnce, done).next();
}

class Attempts {
  readonly #invocation: Invocation;
  readonly #runOnce: RunTemplate;
  readonly #done: Done;
  readonly #strategy: RetryStrategy | undefined;
  readonly #retryNode: NodeStatus | undefined;
  readonly #ended: Attempt[] = [];

  constructor(invocation: Invocation, runOnce: RunTemplate, done: Done) {
    const { frame, place, template, nodeFields } = invocation;
    this.#invocation = invocation;
    this.#runOnce = runOnce;
    this.#done = done;
    this.#strategy = template.retryStrategy ?? frame.run.spec.retryStrategy;
    this.#retryNode =
      this.#strategy && frame.run.nodes.ensure(place, { ...nodeFields, type: "Retry", phase: "Running" });
  }

  next(): void {
    const { frame, scope } = this.#invocation;
    const { workQueue, nodes } = frame.run;
    const place = this.#nextPlace();
    const stored = nodes.named(place.name);
    const { cancellation, release } = this.#attemptCancellation();
    const finish: Done = (node) => {
      release();
      if (!node) return this.#end(this.#interruption(cancellation));
      this.#ended.push(attemptOf(node, nodes));
      if (!isFailure(node.phase)) this.#end({ phase: "Succeeded" });
      else if (nodes.named(this.#nextPlace().name)) this.next();
      else this.#decide();
    };
    if (stored && hasEnded(stored) && !isTask(stored)) return workQueue.defer(() => finish(stored));

    const variables = attemptVariables(this.#ended, this.#strategy !== undefined);
    if (this.#retryNode) variables.set("node.name", place.name);
    const attempt = { ...this.#invocation, place, frame: this.#frameFor(cancellation), onReady: this.#onReady() };
    this.#runOnce({ ...attempt, scope: extendScope(scope, variables) }, finish);
  }

  /** Later steps see a daemon through its Retry node, which has the address of the latest attempt. */
  #onReady(): OnReady | undefined {
    const { frame, onReady } = this.#invocation;
    const retryNode = this.#retryNode;
    if (!onReady || !retryNode) return onReady;
    return (attempt) => {
      if (!hasEnded(attempt)) frame.run.nodes.update(retryNode, { daemoned: true, podIP: attempt.podIP });
      onReady(retryNode);
    };
  }

  #nextPlace(): Place {
    const { place } = this.#invocation;
    const retryNode = this.#retryNode;
    const index = this.#ended.length;
    if (!retryNode && index === 0) return place;
    const named = {
      ...place,
      name: attemptName(place.name, index),
      displayName: attemptName(place.displayName, index),
    };
    if (!retryNode) return { ...named, predecessors: () => this.#ended.slice(-1).map(({ node }) => node) };
    return {
      ...named,
      within: { node: retryNode, outer: place.within },
      predecessors: () => [retryNode],
      nodeFlag: { retried: true },
    };
  }

  #frameFor(cancellation: Cancellation): Frame {
    const { frame } = this.#invocation;
    if (!this.#retryNode && this.#ended.length === 0) return frame;
    const failedHosts = this.#ended.flatMap(({ node }) => node.hostNodeName ?? []);
    return {
      ...frame,
      cancellation,
      // `failFast` lets a step that has started go on to its end.
      boundary: frame.boundary && { ...frame.boundary, failFast: undefined },
      avoidedHosts: this.#strategy?.affinity?.nodeAntiAffinity
        ? [...new Set([...(frame.avoidedHosts ?? []), ...failedHosts])]
        : frame.avoidedHosts,
    };
  }

  /** `backoff.maxDuration` also cuts short the attempts after the first. */
  #attemptCancellation(): { cancellation: Cancellation; release: () => void } {
    const { frame } = this.#invocation;
    const endsAt = catchTemplateError(() => this.#endsAt());
    if (typeof endsAt !== "number" || endsAt === Infinity)
      return { cancellation: frame.cancellation, release: () => undefined };
    const { cancellation, detach } = frame.cancellation.branch();
    const timer = frame.run.workQueue.item(() =>
      cancellation.cancel({ message: MAX_DURATION_MESSAGE, reason: "MaxDuration" }),
    );
    timer.wakeAt(endsAt);
    const release = (): void => {
      timer.wakeAt(undefined);
      detach();
    };
    return { cancellation, release };
  }

  #endsAt(): number {
    const { frame, scope } = this.#invocation;
    const maxDuration = this.#strategy?.backoff?.maxDuration;
    const startedAt = timeOf(this.#ended[0]?.node.startedAt);
    if (!this.#retryNode || maxDuration === undefined || startedAt === undefined) return Infinity;
    return limitsOf(frame.run.nodes, this.#retryNode, [maxDuration], () => ({
      timeoutAt: startedAt + resolveDurationMs("retryStrategy.backoff.maxDuration", maxDuration, scope),
    })).timeoutAt;
  }

  #rules(): RetryRules {
    const { frame, template, scope } = this.#invocation;
    const { spec } = frame.run;
    return {
      strategy: this.#strategy,
      disruptionLimit: template.disruptionLimit ?? spec.disruptionLimit ?? DEFAULT_DISRUPTION_LIMIT,
      shutdown: spec.shutdown,
      scope,
      endsAt: () => this.#endsAt(),
    };
  }

  #decide(): void {
    const { cancellation, run, sealed } = this.#invocation.frame;
    if (cancellation.cause || sealed) return this.#end(this.#interruption(cancellation));
    const decision = catchTemplateError((): Decision => decideRetry(this.#ended, this.#rules(), run.workQueue.now));
    if (decision instanceof TemplateError) return this.#end(errorEnding(decision));
    if ("stop" in decision)
      return this.#end({ phase: this.#lastFailure(), message: decision.stop, reason: decision.reason });
    const { retryAt, message } = decision;
    const last = this.#ended.at(-1)?.node;
    if (last) run.nodes.update(last, { retryAt });
    if (retryAt <= run.workQueue.now) return this.#endBackoff();
    if (this.#retryNode && message) run.nodes.show(this.#retryNode, message, { for: "backoff", until: retryAt });
    const timer = run.workQueue.item(() => {
      timer.wakeAt(undefined);
      stopListening();
      this.#endBackoff();
    });
    const stopListening = cancellation.listen(timer.wake);
    timer.wakeAt(retryAt);
  }

  #endBackoff(): void {
    const { cancellation, run } = this.#invocation.frame;
    if (this.#retryNode) run.nodes.show(this.#retryNode, undefined, undefined);
    if (cancellation.cause) this.#end(this.#interruption(cancellation));
    else this.next();
  }

  #lastFailure(): "Failed" | "Error" {
    return this.#ended.at(-1)?.node.phase === "Error" ? "Error" : "Failed";
  }

  #interruption({ cause }: Cancellation): Ending {
    if (cause?.reason === "Dismissed") return { phase: "Succeeded" };
    return { phase: this.#lastFailure(), ...(cause && summaryOf(cause)) };
  }

  #end(ending: Ending): void {
    const { frame, place } = this.#invocation;
    const last = this.#ended.at(-1)?.node;
    if (this.#retryNode) frame.run.nodes.end(this.#retryNode, place.within, { ...ending, outputs: last?.outputs });
    frame.run.workQueue.defer(() => this.#done(this.#retryNode ?? last));
  }
}
