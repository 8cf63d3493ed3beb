// One attempt that a plugin does. It calls `handle`, and leaves `abort` and `finalize` to its entry in the ledger.
import { flawInText } from "../../expression/text.ts";
import type { ActionError } from "../../model/effects.ts";
import { TemplateError } from "../../model/errors.ts";
import {
  type PluginAnswer,
  pluginAnswerSchema,
  pluginCallFor,
  type PluginEntry,
  pluginEntryOf,
  pluginKeyOf,
} from "../../model/plugin-calls.ts";
import { isClosed } from "../../model/run/ledger.ts";
import { hasEnded, type NodeStatus, type NodeValues } from "../../model/run/stored-run.ts";
import { type StoredParameter, withheld, WITHHELD_RESULT } from "../../model/run/stored-values.ts";
import { errored, failed, type Failure, stoppedFailure } from "../../model/run/verdict.ts";
import { type Cause, summaryOf } from "../context/cancellation.ts";
import type { Invocation } from "../context/frame.ts";
import { refusedOutput } from "../scope/choices.ts";
import { resolveFully } from "../scope/resolve.ts";
import type { Reply } from "../state/lookups.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";
import { type PhaseInfo, type Task, type TaskKind, TIMED_OUT } from "./task.ts";
import { podlessLimitsOf } from "./time-limits.ts";

const DEFAULT_RECHECK_MS = 5000;

const ABORTED: Failure = stoppedFailure({ message: "its task was aborted" });

export function pluginTask(invocation: Invocation): TaskKind {
  return {
    initialFields: { type: "Plugin" },
    create: (node, workItem) => new PluginTask(invocation, node, workItem),
  };
}

/** Calls back once the plugin tasks that the graph has left open are closed. It leaves some only if it is cut short. */
export function closeOpenPlugins(state: RunState, mayGiveUp: boolean, done: () => void): void {
  const { ledger, nodes, workQueue } = state;
  const open = new Set([...nodes.all()].filter((node) => node.pluginCall));
  if (open.size === 0) return done();
  for (const node of open) {
    const [key, entry] = openEntryOf(state, node) ?? [];
    if (key && entry && mayGiveUp) ledger.set(key, { ...entry, mayGiveUp });
    const workItem = workQueue.item(() => {
      if (close(state, node, workItem) && open.delete(node) && open.size === 0) done();
    });
    workItem.wake();
  }
}

function openEntryOf({ ledger }: RunState, node: NodeStatus): [string, PluginEntry] | undefined {
  const key = pluginKeyOf(node);
  const entry = key === undefined ? undefined : ledger.get(key);
  return key !== undefined && entry?.kind === "PluginTask" && !isClosed(entry) ? [key, entry] : undefined;
}

/** Has the ledger end the node's task, and wake the work item as that goes on. Gives the entry while it is open. */
function handOver(state: RunState, node: NodeStatus, workItem: WorkItem): PluginEntry | undefined {
  const [key, entry] = openEntryOf(state, node) ?? [];
  if (!key || !entry) return undefined;
  state.ledger.follow(key, workItem.wake);
  if (!entry.next) state.ledger.set(key, { ...entry, next: hasEnded(node) ? "finalize" : "abort" });
  return entry;
}

/** Says whether the task is finalized or given up. */
function close(state: RunState, node: NodeStatus, workItem: WorkItem): boolean {
  const entry = handOver(state, node, workItem);
  state.record.showWait(`for the plugin to finalize ${node.name}`, entry?.reason);
  if (!entry && hasEnded(node)) state.nodes.update(node, { pluginCall: undefined });
  return !entry;
}

class PluginTask implements Task {
  readonly #invocation: Invocation;
  readonly #state: RunState;
  readonly #node: NodeStatus;
  readonly #workItem: WorkItem;
  #call: { reply?: Reply; withdraw: () => void } | undefined;
  #recheckAt = 0;
  /** How it ends once the plugin has aborted it. */
  #stopping: Failure | undefined;

  constructor(invocation: Invocation, node: NodeStatus, workItem: WorkItem) {
    this.#invocation = invocation;
    this.#state = invocation.frame.run;
    this.#node = node;
    this.#workItem = workItem;
  }

  handle(): PhaseInfo {
    const { ledger, nodes, workQueue } = this.#state;
    const node = this.#node;
    const { now } = workQueue;
    if (!node.pluginCall) {
      nodes.update(node, fieldsOfFirstCall(this.#invocation, node));
      const opened = pluginEntryOf(node, now);
      if (opened) ledger.set(...opened);
    }
    const limit = podlessLimitsOf(this.#invocation, node)[node.phase === "Pending" ? "pendingTimeoutAt" : "timeoutAt"];
    if (now >= limit) return this.#stop(TIMED_OUT);
    const [key, entry] = openEntryOf(this.#state, node) ?? [];
    if (!key || !entry || entry.next) return this.#stop(ABORTED);
    this.#workItem.wakeAt(now < this.#recheckAt ? Math.min(limit, this.#recheckAt) : limit);
    const reply = now < this.#recheckAt ? undefined : this.#ask(key, entry);
    if (!reply) return this.#unfinished();
    if ("error" in reply) return this.#refused(key, reply.error);

    const answer = pluginAnswerSchema.safeParse(reply.answer).data;
    if (!answer)
      return this.#stop(errored("the plugin gave no valid answer", { fault: "Unknown", reason: "BadAnswer" }));
    if (answer.phase !== "Running") return endOf(answer, this.#invocation);
    this.#call = undefined;
    this.#recheckAt = now + (answer.recheckAfterMs ?? DEFAULT_RECHECK_MS);
    this.#workItem.wake();
    return { phase: "Running", message: answer.message };
  }

  abort(cause: Cause): PhaseInfo {
    return this.#stop(stoppedFailure(summaryOf(cause)));
  }

  finalize(): boolean {
    this.#call?.withdraw();
    return close(this.#state, this.#node, this.#workItem);
  }

  #stop(failure: Failure): PhaseInfo {
    this.#stopping ??= failure;
    this.#call?.withdraw();
    const entry = handOver(this.#state, this.#node, this.#workItem);
    if (!entry || entry.next === "finalize") return this.#stopping;
    const obstacle = entry.reason === undefined ? "" : `; ${entry.reason}`;
    return this.#unfinished(`waiting for the plugin to stop it: ${this.#stopping.evidence}${obstacle}`);
  }

  #refused(key: string, { kind, message }: ActionError): PhaseInfo {
    // Once the work has begun only its plugin can end it, and that may be registered again.
    if (kind !== "denied" || this.#node.phase === "Running")
      return this.#unfinished(`its plugin will be called again: ${message}`);
    this.#state.ledger.remove(key);
    return errored(message, { fault: "User", reason: "Denied", permanent: true, neverBegan: true });
  }

  #unfinished(message: string | undefined = this.#node.message): PhaseInfo {
    return { phase: this.#node.phase === "Running" ? "Running" : "Pending", message };
  }

  /** The latest reply to `handle`, which is asked for unless it has been. */
  #ask(key: string, entry: PluginEntry): Reply | undefined {
    if (this.#call) return this.#call.reply;
    const { lookups, record } = this.#state;
    const onReply = (reply: Reply): void => {
      if (this.#call) this.#call.reply = reply;
      this.#workItem.wake();
    };
    const lookup = { type: "plugin", call: pluginCallFor("handle", entry, record.run) } as const;
    this.#call = { withdraw: lookups.ask(lookup, onReply, key) };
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
