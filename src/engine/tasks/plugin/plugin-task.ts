// One attempt that a plugin does. Its node holds all that `abort` and `finalize` need, so neither depends on the spec.
import type { ActionError } from "../../../model/effects.ts";
import type { PluginCall } from "../../../model/plugin-calls.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { errored, type Failure } from "../../../model/run/verdict.ts";
import type { Cause } from "../../context/cancellation.ts";
import type { Invocation } from "../../context/frame.ts";
import type { Reply } from "../../state/lookups.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { stoppedFailure } from "../../verdict/end.ts";
import type { PhaseInfo, Task, TaskKind } from "../task.ts";
import { TIMED_OUT, timeLimitOf } from "../time-limit.ts";
import { endOf, pluginAnswerSchema } from "./answers.ts";
import { callFor, engagementFields, isEngaged } from "./engagement.ts";

const DEFAULT_RECHECK_MS = 5000;

/** With no invocation it can only be aborted and finalized. With `mayGiveUp` it does not wait for a missing plugin. */
export function pluginTask(state: RunState, invocation: Invocation | undefined, mayGiveUp = false): TaskKind {
  return {
    nodeType: "Plugin",
    initialMessage: undefined,
    create: (node, workItem) => new PluginTask({ state, invocation, mayGiveUp, node, workItem }),
  };
}

interface Setting {
  readonly state: RunState;
  readonly invocation: Invocation | undefined;
  readonly mayGiveUp: boolean;
  readonly node: NodeStatus;
  readonly workItem: WorkItem;
}

class PluginTask implements Task {
  readonly #setting: Setting;
  #call: { operation: PluginCall["operation"]; reply?: Reply; withdraw: () => void } | undefined;
  #recheckAt = 0;
  /** How it ends once the plugin has aborted it. */
  #stopping: Failure | undefined;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  handle(): PhaseInfo {
    const { state, invocation, node, workItem } = this.#setting;
    if (this.#stopping) return this.#stop(this.#stopping);
    if (!invocation) return this.#standing();
    if (!isEngaged(node)) state.nodes.update(node, engagementFields(invocation, node));
    const { now } = state.workQueue;
    const limit = timeLimitOf(invocation, node);
    if (now >= limit) return this.#stop(TIMED_OUT);
    workItem.wakeAt(now < this.#recheckAt ? Math.min(limit, this.#recheckAt) : limit);
    const reply = now < this.#recheckAt ? undefined : this.#ask("handle");
    if (!reply) return this.#standing();
    if ("refusal" in reply) return this.#refused(reply.refusal);

    const answer = pluginAnswerSchema.safeParse(reply.answer).data;
    if (!answer)
      return this.#stop(errored("the plugin gave no valid answer", { fault: "Unknown", reason: "BadAnswer" }));
    if (answer.phase !== "Running") return endOf(answer, invocation);
    this.#call = undefined;
    this.#recheckAt = now + (answer.recheckAfterMs ?? DEFAULT_RECHECK_MS);
    workItem.wake();
    return { phase: "Running", message: answer.message };
  }

  abort({ message, summary }: Cause): PhaseInfo {
    return this.#stop(stoppedFailure(summary ?? message));
  }

  finalize(): boolean {
    const { state, node } = this.#setting;
    if (!isEngaged(node)) {
      this.#call?.withdraw();
      return true;
    }
    const reply = this.#ask("finalize");
    if (!reply) return false;
    const work = `for the plugin to finalize ${node.name}`;
    if ("answer" in reply) state.nodes.update(node, { taskResultSynced: true });
    else if (this.#givesUpOn(reply.refusal)) {
      this.#call?.withdraw();
      state.record.warn("PluginError", `${node.name} was never finalized: ${reply.refusal.message}`);
    } else {
      state.record.showWait(work, reply.refusal.message);
      return false;
    }
    state.record.showWait(work, undefined);
    return true;
  }

  #stop(failure: Failure): PhaseInfo {
    if (!isEngaged(this.#setting.node)) return failure;
    this.#stopping ??= failure;
    const reply = this.#ask("abort");
    if (reply && ("answer" in reply || this.#givesUpOn(reply.refusal))) return this.#stopping;
    const obstacle = reply && "refusal" in reply ? `; ${reply.refusal.message}` : "";
    return this.#standing(`waiting for the plugin to stop it: ${this.#stopping.evidence}${obstacle}`);
  }

  #refused({ kind, message }: ActionError): PhaseInfo {
    const { state, node } = this.#setting;
    // Once it has begun, its plugin may come back, and is the only one that can wind it up.
    if (kind !== "denied" || node.phase === "Running")
      return this.#standing(`its plugin will be called again: ${message}`);
    state.nodes.update(node, { taskResultSynced: true });
    return errored(message, { fault: "User", reason: "Denied", permanent: true, neverBegan: true });
  }

  #givesUpOn({ kind }: ActionError): boolean {
    return kind === "denied" && this.#setting.mayGiveUp;
  }

  #standing(message: string | undefined = this.#setting.node.message): PhaseInfo {
    return { phase: this.#setting.node.phase === "Running" ? "Running" : "Pending", message };
  }

  /** The latest reply to this operation, which is asked for unless it has been. */
  #ask(operation: PluginCall["operation"]): Reply | undefined {
    if (this.#call?.operation === operation) return this.#call.reply;
    const { state, node, workItem } = this.#setting;
    const lookup = { type: "plugin", call: callFor(operation, node, state.record.run) } as const;
    const onReply = (reply: Reply): void => {
      if (this.#call) this.#call.reply = reply;
      workItem.wake();
    };
    // One subject for all operations, so that they never overlap.
    this.#call = { operation, withdraw: state.lookups.ask(lookup, onReply, `plugin/${node.id}`) };
    return undefined;
  }
}
