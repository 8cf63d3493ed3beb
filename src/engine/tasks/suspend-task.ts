// A wait for a person or for the clock. A request that resumes it ends its node before the replay.
import * as z from "zod";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { outsideEnum } from "../../model/manifest/rules/parameters.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import { parameterValue } from "../../model/manifest/schema/parameters.ts";
import { refusalMessage, suspendedMessage } from "../../model/run/messages.ts";
import { isFailure, type NodeStatus, type NodeValues } from "../../model/run/stored-run.ts";
import type { StoredParameter } from "../../model/run/stored-values.ts";
import { stoppedFailure } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import { parseJsonAs } from "../../util/json.ts";
import { summaryOf } from "../context/cancellation.ts";
import type { Invocation } from "../context/frame.ts";
import { choicesOf } from "../scope/choices.ts";
import { durationMsOf, resolveFully } from "../scope/resolve.ts";
import type { WorkItem } from "../state/work-queue.ts";
import { type PhaseInfo, type TaskKind, TIMED_OUT } from "./task.ts";
import { podlessLimitsOf } from "./time-limits.ts";

type Parameters = NodeValues["parameters"];

type AwaitedOutput = StoredParameter & { enum?: string[] | undefined };

/** Argo's way for an earlier step to supply the choices: the input's value is this, as JSON. */
const menuSchema = z.object({ enum: z.array(parameterValue).min(1) });

export function suspendTask(invocation: Invocation): TaskKind {
  const { nodes } = invocation.frame.run;
  return {
    initialFields: { type: "Suspend" },
    create(node, workItem) {
      // An edit by another client always comes with a replay.
      checkAnswers(invocation, node);
      return {
        handle: () => wait(invocation, node, workItem),
        abort: (cause) => stoppedFailure(summaryOf(cause)),
        finalize() {
          if (!node.newlyResumed) return true;
          // Whoever resumed it changed nothing but the node.
          const parameters = withDefaults(node.outputs?.parameters);
          if (parameters) nodes.update(node, { outputs: { parameters } });
          nodes.update(node, { newlyResumed: undefined });
          nodes.account(node, invocation.place.within);
          return true;
        },
      };
    },
  };
}

function wait(invocation: Invocation, node: NodeStatus, workItem: WorkItem): PhaseInfo {
  const { frame, template } = invocation;
  const { workQueue, nodes, record } = frame.run;
  if (!node.outputs && template.outputs?.parameters?.length) {
    nodes.update(node, { outputs: { parameters: awaitedOutputs(invocation, node) } });
  }
  const resumesAt = resumptionOf(invocation, node);
  nodes.update(node, { resumesAt });
  const endsAt = resumesAt ?? Infinity;
  const limit = podlessLimitsOf(invocation, node).timeoutAt;
  if (workQueue.now < Math.min(endsAt, limit)) {
    workItem.wakeAt(Math.min(endsAt, limit));
    if (node.phase === "Pending" && resumesAt === undefined) {
      nodes.update(node, { phase: "Running" });
      record.announce();
    }
    const notes = [resumesAt && suspendedMessage(resumesAt), node.refusal];
    return { phase: "Running", message: notes.filter(Boolean).join(". ") || undefined };
  }
  if (limit < endsAt) return TIMED_OUT;

  const parameters = withDefaults(node.outputs?.parameters);
  const unset = parameters?.find(({ value }) => value === undefined);
  if (!unset) return { phase: "Succeeded", outputs: parameters && { parameters } };
  throw new TemplateError(`raw output parameter '${unset.name}' has not been set and does not have a default value`);
}

/** When it goes on by itself, if it does. A tag is evaluated only as the wait begins. */
function resumptionOf({ template, scope }: Invocation, node: NodeStatus): number | undefined {
  const written = template.suspend?.duration;
  if (node.resumesAt !== undefined || (node.phase === "Running" && hasTag(String(written)))) return node.resumesAt;
  const duration = resolveFully(written, scope);
  return duration ? (timeOf(node.startedAt) ?? 0) + durationMsOf("suspend.duration", duration) : undefined;
}

function withDefaults(parameters: Parameters): Parameters {
  return parameters?.map(({ valueFrom, enum: _choices, ...parameter }) => ({
    ...parameter,
    value: parameter.value ?? valueFrom?.default,
  }));
}

/** Clients look for a default and choices only on the node, so those of the input of the same name are put there. */
function awaitedOutputs({ template, scope }: Invocation, { inputs }: NodeStatus): AwaitedOutput[] {
  return (resolveFully(template.outputs?.parameters, scope) ?? []).map((output) => {
    const { name, value, valueFrom, globalName } = output;
    if (!valueFrom) return { name, value, globalName };
    const input = template.inputs?.parameters?.find((each) => each.name === name);
    const given = inputs?.parameters?.find((each) => each.name === name)?.value;
    const menu = parseJsonAs(menuSchema, given)?.enum;
    const choices = output.enum ?? menu ?? (input && choicesOf(input, scope));
    // The template's own default may stand for "nobody answered". What a caller passes must be one of the choices.
    const isFit = !choices || given === (input?.value ?? input?.default) || choices.some((each) => each === given);
    const ofInput = menu ? menu.find((choice) => choice === input?.default) : isFit ? given : undefined;
    const fallback = valueFrom.default ?? ofInput;
    return { name, globalName, enum: choices, valueFrom: { supplied: {}, default: fallback } };
  });
}

/**
 * Argo's clients check no `enum`, so an answer outside it is undone before anything uses it, and the step waits on. The
 * choices come from the template, since a client may have dropped them from the node.
 */
function checkAnswers(invocation: Invocation, node: NodeStatus): void {
  const { nodes, record } = invocation.frame.run;
  const isResumed = node.newlyResumed;
  if (!node.outputs?.parameters || (node.phase === "Succeeded" && !isResumed)) return;
  const awaited = catchTemplateError(() => awaitedOutputs(invocation, node));
  if (awaited instanceof TemplateError) return;

  // A client may fail a step and answer it at once, and a handler can read that answer.
  const hasFailed = isFailure(node.phase);
  const globalNames: string[] = [];
  let refusal: string | undefined;
  const stored = node.outputs.parameters;
  const parameters = stored.map((output) => {
    const asked = awaited.find(({ name }) => name === output.name);
    const answer = output.value ?? (isResumed ? output.valueFrom?.default : undefined);
    if (!asked?.enum) return output;
    if (answer === undefined) return output["enum"] || hasFailed ? output : asked;
    if (asked.enum.includes(answer)) return output;
    refusal = refusalMessage(outsideEnum(answer, { name: asked.name, enum: asked.enum }));
    if (asked.globalName) globalNames.push(asked.globalName);
    return asked;
  });
  if (parameters.some((output, index) => output !== stored[index])) nodes.update(node, { outputs: { parameters } });
  if (refusal === undefined) return;
  if (!hasFailed) {
    nodes.update(node, { phase: "Running", finishedAt: undefined, endReason: undefined, newlyResumed: undefined });
    nodes.update(node, { refusal, message: refusal });
  }
  // Argo's clients export an answer themselves.
  for (const name of globalNames) nodes.restoreGlobal(name);
  record.announce();
  record.emitEvent({ type: "Warning", reason: "AnswerRefused", message: `${node.name}: ${refusal}` });
}
