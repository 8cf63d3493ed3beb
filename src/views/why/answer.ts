// Chooses what to say of a run, or of one of its nodes.
import { hasEnded, isFailure, isFinal, isPassedOver, isTask, type NodeStatus } from "../../model/run/stored-run.ts";
import { append } from "../../util/lists.ts";
import { onlyBlamesChild } from "../blame.ts";
import { causesIn, wasStopped, wasTolerated } from "../steps/causes.ts";
import { cleanupMessageOf, cleanupOf, isPaused } from "../summary.ts";
import { counted, spanOf } from "../words.ts";
import { explainBlockage, explainLingering } from "./cleanup.ts";
import { explainNeglect } from "./driver.ts";
import type { Answer, Inquiry, Next } from "./facts.ts";
import { explainFailure, retryAdvice, startAnew } from "./failure.ts";
import { explainLock, lockAwaitedIn } from "./locks.ts";
import { around, quoted, since, stepName } from "./phrases.ts";
import { explainWaits, explainWork } from "./waits.ts";

const NOTHING: Next = { advice: "There is nothing to do." };

function follow({ run, commands }: Inquiry, advice = "Follow the run."): Next {
  return { advice, command: commands.wakeless(run, "watch") };
}

function explainCauses(inquiry: Inquiry, top?: NodeStatus): Answer | undefined {
  const [first, ...rest] = causesIn(inquiry.outline, top);
  if (first === undefined) return undefined;
  const others = rest.filter((node) => !wasStopped(node) && !wasTolerated(inquiry.outline, node)).length;
  return around([], explainFailure(inquiry, first), others > 0 ? [`${counted(others, "other step")} failed too.`] : []);
}

/** What goes on beneath `top`, or in the whole run. */
function explainActivity(inquiry: Inquiry, top?: NodeStatus): Answer | undefined {
  const { run, outline, commands } = inquiry;
  const unfinished = outline.within(top).filter((node) => !hasEnded(node));
  const leaves = unfinished.filter((node) => outline.isLeaf(node));
  const oldest =
    leaves.find((node) => node.phase === "Running" && !node.daemoned) ??
    leaves.find((node) => !node.daemoned) ??
    leaves[0];
  const answer = explainWaits(inquiry, unfinished) ?? (oldest && explainWork(inquiry, oldest));
  const others = leaves.filter((node) => node !== answer?.node);
  const pending = others.filter(({ phase }) => phase === "Pending").length;
  const rest = others.length > 0 ? [`Other steps: ${others.length - pending} running, ${pending} pending.`] : [];
  if (!isPaused(run) || (top && answer)) return answer && around([], answer, rest);
  return {
    sentences: ["The run is suspended, so it starts no more steps.", ...(answer?.sentences ?? []), ...rest],
    next: { advice: "Resume it.", command: commands.wakeless(run, "resume") },
  };
}

function explainOmission(inquiry: Inquiry, node: NodeStatus): Answer {
  const { outline } = inquiry;
  const opening = `${stepName(inquiry, node)} was ${node.phase.toLowerCase()}: ${quoted(node.message?.replace(/^omitted: /, "") ?? "it did not run")}`;
  if (node.phase === "Skipped") return { sentences: [opening], next: NOTHING, node };
  const before = new Map<string, NodeStatus[]>();
  for (const each of outline.anatomy.nodes) for (const id of each.children ?? []) append(before, id, each);
  const earlier = new Set(before.get(node.id));
  for (const each of earlier)
    if (each.phase === "Omitted") for (const further of before.get(each.id) ?? []) earlier.add(further);
  const failed = [...earlier].find(({ phase }) => isFailure(phase));
  const cause = failed && explainCauses(inquiry, outline.stepOf(failed));
  return cause ? around([opening], cause) : { sentences: [opening], next: NOTHING, node };
}

function explainNode(inquiry: Inquiry, asked: NodeStatus): Answer {
  const { outline, facts } = inquiry;
  // A container's pod has the verdict, and a step that was replaced is judged by its last attempt.
  const step = asked.type === "Container" ? (outline.parentOf(asked) ?? asked) : asked;
  const node = step.type === "Retry" ? step : outline.anatomy.lastAttemptOf(step);
  const name = stepName(inquiry, step);
  if (isPassedOver(node)) return explainOmission(inquiry, node);
  if (isFailure(node.phase)) return explainCauses(inquiry, node) ?? explainFailure(inquiry, node);
  if (!hasEnded(node)) return explainNeglect(inquiry) ?? explainActivity(inquiry, node) ?? explainWork(inquiry, node);
  const attempts = outline.attemptsOf(step).length;
  const cache = node.memoizationStatus?.hit ? `from the cache ${node.memoizationStatus.cacheName}` : undefined;
  const how =
    cache ??
    `in ${spanOf(step.startedAt, node.finishedAt, facts.now) || "0s"}${attempts > 1 ? `, after ${counted(attempts - 1, "failed attempt")}` : ""}`;
  return { sentences: [`${name} succeeded ${how}.`], next: NOTHING, node };
}

function explainUnderWay(inquiry: Inquiry): Answer {
  const { metadata, status = {} } = inquiry.run;
  const waited = `It has waited ${since(inquiry, status.startedAt ?? metadata.creationTimestamp)} for`;
  const lock = lockAwaitedIn(status.message);
  if (lock) return explainLock(inquiry, waited, lock);
  if (status.message?.includes("too many workflows are already running")) {
    return {
      sentences: [
        `${waited} its turn: as many runs are going as the controller's parallelism or namespaceParallelism allows.`,
      ],
      next: { advice: "It starts when one of them ends. A higher spec.priority moves it up the line." },
    };
  }
  const note = status.message ? [`It says: ${quoted(status.message)}`] : [];
  const activity = explainActivity(inquiry);
  return activity
    ? around(note, activity)
    : { sentences: note.length > 0 ? note : ["No step is under way yet."], next: follow(inquiry) };
}

function explainFailedRun(inquiry: Inquiry): Answer {
  const { message = "" } = inquiry.run.status ?? {};
  const cause = explainCauses(inquiry);
  // A group passes on its child's words, which would say the same twice.
  const isEcho =
    message === "" ||
    onlyBlamesChild(message) ||
    inquiry.outline.anatomy.nodes.some(
      (node) => (isTask(node) || node.type === "Retry" || node === cause?.node) && node.message?.startsWith(message),
    );
  const isToldAlready = isEcho || (cause?.node && wasStopped(cause.node) && message.startsWith("Stopped with"));
  if (cause && isToldAlready) return cause;
  if (cause?.node && !wasTolerated(inquiry.outline, cause.node))
    return around([], cause, [`The run says: ${quoted(message)}`]);
  const wasCutShort = /^(Stopped with|interrupted|Max duration|the run was deleted)/.test(message);
  return {
    sentences: [message === "" ? "It records no cause." : `It says: ${quoted(message)}`],
    next: wasCutShort ? retryAdvice(inquiry, "To go on,") : startAnew(inquiry, "Mend what the message names"),
  };
}

function explainEnded(inquiry: Inquiry): Answer {
  const { run } = inquiry;
  if (isFailure(run.status?.phase)) return explainFailedRun(inquiry);
  const left = cleanupMessageOf(run);
  const sentences = left === undefined ? [] : [left];
  if (cleanupOf(run) !== "done")
    return { sentences, next: { advice: "Wait for the cleanup, which includes podGC's delay." } };
  if (!left?.startsWith("Retained")) return { sentences, next: NOTHING };
  return {
    sentences,
    next: {
      advice: "Delete the run when you no longer need those.",
      command: inquiry.commands.wakeless(run, "delete"),
    },
  };
}

function headlineOf(inquiry: Inquiry): string {
  const { metadata, status = {} } = inquiry.run;
  const run = `Run ${metadata.name}`;
  if (metadata.deletionTimestamp)
    return `${run} was deleted ${since(inquiry, metadata.deletionTimestamp)} ago, and is not gone yet.`;
  if (!isFinal(status.phase)) return `${run} is ${(status.phase || "Pending").toLowerCase()}.`;
  const ending = { Succeeded: "succeeded", Failed: "failed", Error: "ended in an error" }[status.phase];
  return `${run} ${ending} ${since(inquiry, status.finishedAt)} ago.`;
}

function explainRun(inquiry: Inquiry): Answer {
  const { run } = inquiry;
  const obstacle = explainLingering(inquiry) ?? (cleanupOf(run) === "done" ? undefined : explainNeglect(inquiry));
  if (obstacle) return obstacle;
  const hasRunEnded = isFinal(run.status?.phase);
  const course = hasRunEnded ? explainEnded(inquiry) : explainUnderWay(inquiry);
  const blockage = explainBlockage(inquiry);
  if (!blockage) return course;
  if (run.metadata.deletionTimestamp || run.status?.phase === "Succeeded") return blockage;
  return { ...around([], course, blockage.sentences), next: hasRunEnded ? blockage.next : course.next };
}

export function answer(inquiry: Inquiry, node: NodeStatus | undefined): Answer {
  const gaps = inquiry.facts.gaps.map((gap) => `This answer could not use ${quoted(gap)}`);
  return node ? around([], explainNode(inquiry, node), gaps) : around([headlineOf(inquiry)], explainRun(inquiry), gaps);
}
