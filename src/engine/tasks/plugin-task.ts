// One attempt that a plugin does. Its node holds all that `abort` and `finalize` need, so neither depends on the spec.
import { flawInText } from "../../expression/text.ts";
import type { ActionError } from "../../model/effects.ts";
import { TemplateError } from "../../model/errors.ts";
import {
  FINALIZED,
  needsFinalize,
  type PluginAnswer,
  pluginAnswerSchema,
  type PluginCall,
  pluginCallFor,
} from "../../model/plugin-calls.ts";
import type { NodeStatus, NodeValues } from "../../model/run/stored-run.ts";
import { type StoredParameter, withheld, WITHHELD_RESULT } from "../../model/run/stored-values.ts";
import { errored, failed, type Failure, type Stop, stoppedFailure } from "../../model/run/verdict.ts";
import { Cancellation, type Cause, summaryOf } from "../context/cancellation.ts";
import type { Invocation } from "../context/frame.ts";
import { refusedOutput } from "../scope/choices.ts";
import { resolveFully } from "../scope/resolve.ts";
import type { Reply } from "../state/lookups.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";
import { type PhaseInfo, runTask, type Task, type TaskKind, TIMED_OUT } from "./task.ts";
import { podlessLimitsOf } from "./time-limits.ts";

const DEFAULT_RECHECK_MS = 5000;

/** With no invocation it can only be aborted and finalized. With `mayGiveUp` it does not wait for a missing plugin. */
export function pluginTask(state: RunState, invocation: Invocation | undefined, mayGiveUp = false): TaskKind {
  return {
    initialFields: { type: "Plugin" },
    create: (node, workItem) => new PluginTask({ state, invocation, mayGiveUp, node, workItem }),
  };
}

/** Aborts and finalizes the plugin tasks that the graph has left open, which it does only if it is cut short. */
export function abortOpenPlugins(state: RunState, why: Stop, mayGiveUp: boolean, done: () => void): void {
  const open = [...state.nodes.all()].filter(needsFinalize);
  let unfinished = open.length;
  if (unfinished === 0) return done();
  const work = new Cancellation();
  work.cancel(why);
  for (const { name, displayName = name, boundaryID } of open) {
    const place = { name, displayName, boundaryID, within: undefined, predecessors: () => [] };
    const site = { frame: { run: { ...state, work }, cancellation: work }, place, nodeFields: {} };
    runTask(site, pluginTask(state, undefined, mayGiveUp), () => {
      if (--unfinished === 0) done();
    });
  }
}

interface Options {
  readonly state: RunState;
  readonly invocation: Invocation | undefined;
  readonly mayGiveUp: boolean;
  readonly node: NodeStatus;
  readonly workItem: WorkItem;
}

class PluginTask implements Task {
  readonly #options: Options;
  #call: { operation: PluginCall["operation"]; reply?: Reply; withdraw: () => void } | undefined;
  #recheckAt = 0;
  /** How it ends once the plugin has aborted it. */
  #stopping: Failure | undefined;

  constructor(options: Options) {
    this.#options = options;
  }

  handle(): PhaseInfo {
    const { state, invocation, node, workItem } = this.#options;
    if (this.#stopping) return this.#stop(this.#stopping);
    if (!invocation) return this.#unfinished();
    if (!needsFinalize(node)) state.nodes.update(node, fieldsOfFirstCall(invocation, node));
    const { now } = state.workQueue;
    const limit = podlessLimitsOf(invocation, node)[node.phase === "Pending" ? "pendingTimeoutAt" : "timeoutAt"];
    if (now >= limit) return this.#stop(TIMED_OUT);
    workItem.wakeAt(now < this.#recheckAt ? Math.min(limit, this.#recheckAt) : limit);
    const reply = now < this.#recheckAt ? undefined : this.#ask("handle");
    if (!reply) return this.#unfinished();
    if ("error" in reply) return this.#refused(reply.error);

    const answer = pluginAnswerSchema.safeParse(reply.answer).data;
    if (!answer)
      return this.#stop(errored("the plugin gave no valid answer", { fault: "Unknown", reason: "BadAnswer" }));
    if (answer.phase !== "Running") return endOf(answer, invocation);
    this.#call = undefined;
    this.#recheckAt = now + (answer.recheckAfterMs ?? DEFAULT_RECHECK_MS);
    workItem.wake();
    return { phase: "Running", message: answer.message };
  }

  abort(cause: Cause): PhaseInfo {
    return this.#stop(stoppedFailure(summaryOf(cause)));
  }

  finalize(): boolean {
    const { state, node } = this.#options;
    if (!needsFinalize(node)) {
      this.#call?.withdraw();
      return true;
    }
    const reply = this.#ask("finalize");
    if (!reply) return false;
    const work = `for the plugin to finalize ${node.name}`;
    if ("answer" in reply) state.nodes.update(node, FINALIZED);
    else if (this.#givesUpOn(reply.error)) {
      this.#call?.withdraw();
      state.record.warn("PluginError", `${node.name} was never finalized: ${reply.error.message}`);
    } else {
      state.record.showWait(work, reply.error.message);
      return false;
    }
    state.record.showWait(work, undefined);
    return true;
  }

  #stop(failure: Failure): PhaseInfo {
    if (!needsFinalize(this.#options.node)) return failure;
    this.#stopping ??= failure;
    const reply = this.#ask("abort");
    if (reply && ("answer" in reply || this.#givesUpOn(reply.error))) return this.#stopping;
    const obstacle = reply && "error" in reply ? `; ${reply.error.message}` : "";
    return this.#unfinished(`waiting for the plugin to stop it: ${this.#stopping.evidence}${obstacle}`);
  }

  #refused({ kind, message }: ActionError): PhaseInfo {
    const { state, node } = this.#options;
    // Once the work has begun only its plugin can end it, and that may be registered again.
    if (kind !== "denied" || node.phase === "Running")
      return this.#unfinished(`its plugin will be called again: ${message}`);
    state.nodes.update(node, FINALIZED);
    return errored(message, { fault: "User", reason: "Denied", permanent: true, neverBegan: true });
  }

  #givesUpOn({ kind }: ActionError): boolean {
    return kind === "denied" && this.#options.mayGiveUp;
  }

  #unfinished(message: string | undefined = this.#options.node.message): PhaseInfo {
    return { phase: this.#options.node.phase === "Running" ? "Running" : "Pending", message };
  }

  /** The latest reply to this operation, which is asked for unless it has been. */
  #ask(operation: PluginCall["operation"]): Reply | undefined {
    if (this.#call?.operation === operation) return this.#call.reply;
    const { state, node, workItem } = this.#options;
    const lookup = { type: "plugin", call: pluginCallFor(operation, node, state.record.run) } as const;
    const onReply = (reply: Reply): void => {
      if (this.#call) this.#call.reply = reply;
      workItem.wake();
    };
    // One subject for all operations, so that they never overlap.
    this.#call = { operation, withdraw: state.lookups.ask(lookup, onReply, `plugin/${node.id}`) };
    return undefined;
  }
}

function fieldsOfFirstCall({ frame, template, scope }: Invocation, node: NodeStatus): Partial<NodeStatus> {
  const [entry, ...others] = Object.entries(resolveFully(template.plugin ?? {}, scope));
  if (!entry || others.length > 0) throw new TemplateError("plugin must have exactly one key, the plugin's name");
  const [plugin, config] = entry;
  // A retry by hand makes a node of the same name.
  const id = `${frame.run.record.run.metadata.uid}/${node.id}/${frame.run.workQueue.now}`;
  return { pluginCall: { plugin, id, config } };
}

/** What a plugin's final answer means for its node. */
function endOf(answer: Exclude<PluginAnswer, { phase: "Running" }>, { template, scope }: Invocation): PhaseInfo {
  const { message, result, fault = "User", retryable = true } = answer;
  const given = new Map(Object.entries(answer.parameters ?? {}));
  const written = resolveFully(template.outputs?.parameters ?? [], scope);
  const declared = written.map(({ name, value, valueFrom, globalName }) => ({
    name,
    value: given.get(name) ?? value ?? valueFrom?.default,
    globalName,
  }));
  for (const { name } of declared) given.delete(name);
  const parameters = [...declared, ...Array.from(given, ([name, value]) => ({ name, value }))];
  const outputs = outputsOf(result, parameters);
  if (answer.phase === "Failed") {
    return {
      ...failed(message ?? "the plugin reported a failure", { fault, reason: "PluginFailed", permanent: !retryable }),
      outputs,
    };
  }
  const refused = written.flatMap((output, index) => refusedOutput(output, declared[index]?.value) ?? []);
  if (refused[0]) return refused[0];
  const missing = declared.find(({ value }) => value === undefined);
  if (!missing) return { phase: "Succeeded", message, outputs };
  return errored(`outputs.parameters.${missing.name}: the plugin gave no value`, {
    fault: "User",
    reason: "OutputMissing",
  });
}

function outputsOf(result: string | undefined, given: readonly StoredParameter[]): NodeValues | undefined {
  const parameters = given.map((parameter) => {
    const flaw = flawInText(parameter.value ?? "");
    return flaw === undefined ? parameter : withheld(parameter.name, flaw, parameter.globalName);
  });
  const flaw = flawInText(result ?? "");
  if (flaw !== undefined) return { parameters: [...parameters, withheld(WITHHELD_RESULT, flaw)] };
  if (parameters.length > 0) return { result, parameters };
  return result === undefined ? undefined : { result };
}
