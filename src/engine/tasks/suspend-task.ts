// A wait for a person or for the clock. Clients resume it by ending its node themselves.
import { formatTime } from "../../expression/time.ts";
import { TemplateError } from "../../model/errors.ts";
import type { NodeStatus, NodeValues } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { Invocation } from "../context/frame.ts";
import { durationMsOf, resolveFully } from "../scope/resolve.ts";
import type { WorkItem } from "../state/work-queue.ts";
import { stoppedFailure } from "../verdict/end.ts";
import { awaitedOutputs, checkAnswers, refusalIn } from "./suspend/answers.ts";
import type { PhaseInfo, TaskKind } from "./task.ts";
import { TIMED_OUT, timeLimitOf } from "./time-limit.ts";

type Parameters = NodeValues["parameters"];

export function suspendTask(invocation: Invocation): TaskKind {
  const { nodes } = invocation.frame.run;
  return {
    nodeType: "Suspend",
    initialMessage: undefined,
    create(node, workItem) {
      // An edit by another client always comes with a replay.
      checkAnswers(invocation, node);
      return {
        handle: () => wait(invocation, node, workItem),
        abort: ({ message, summary }) => stoppedFailure(summary ?? message),
        finalize() {
          if (node.phase !== "Succeeded" || node.progress === "1/1") return true;
          // Whoever resumed it changed nothing but the node.
          const parameters = withDefaults(node.outputs?.parameters);
          if (parameters) nodes.update(node, { outputs: { parameters } });
          nodes.account(node, invocation.place.within);
          return true;
        },
      };
    },
  };
}

function wait(invocation: Invocation, node: NodeStatus, workItem: WorkItem): PhaseInfo {
  const { frame, template, scope } = invocation;
  const { workQueue, nodes } = frame.run;
  if (!node.outputs && template.outputs?.parameters?.length) {
    nodes.update(node, { outputs: { parameters: awaitedOutputs(invocation, node) } });
  }
  const duration = resolveFully(template.suspend?.duration, scope);
  const waitMs = duration ? durationMsOf("suspend.duration", duration) : Infinity;
  const endsAt = (timeOf(node.startedAt) ?? 0) + waitMs;
  const limit = timeLimitOf(invocation, { ...node, phase: "Running" });
  if (workQueue.now < Math.min(endsAt, limit)) {
    workItem.wakeAt(Math.min(endsAt, limit));
    const news = [duration && `Suspended until ${formatTime(endsAt)}`, refusalIn(node)];
    return { phase: "Running", message: news.filter(Boolean).join(". ") || undefined };
  }
  if (limit < endsAt) return TIMED_OUT;

  const parameters = withDefaults(node.outputs?.parameters);
  const unset = parameters?.find(({ value }) => value === undefined);
  if (!unset) return { phase: "Succeeded", outputs: parameters && { parameters } };
  throw new TemplateError(`raw output parameter '${unset.name}' has not been set and does not have a default value`);
}

function withDefaults(parameters: Parameters): Parameters {
  return parameters?.map(({ valueFrom, enum: _choices, ...parameter }) => ({
    ...parameter,
    value: parameter.value ?? valueFrom?.default,
  }));
}
