// Chooses what to say of a run, or of one of its nodes.
import { messageBesidePhase } from "../../model/run/messages.ts";
import type { EndReason } from "../../model/run/node-state.ts";
import { countRetained } from "../../model/run/ledger.ts";
import { hasEnded, isFailure, isFinal, isPassedOver, isTask, type NodeStatus } from "../../model/run/stored-run.ts";
import { cleanupMessageOf, cleanupOf, isPaused } from "../../model/run/summary.ts";
import { append } from "../../util/lists.ts";
import { counted, spanOf } from "../../util/words.ts";
import { causesIn, wasStopped, wasTolerated } from "../steps/causes.ts";
import { describeLeftovers, explainBlockage, explainLingering, explainTeardown } from "./cleanup.ts";
import { explainNeglect } from "./driver.ts";
import { explainFailure, retryAdvice, startAnew } from "./failure.ts";
import { explainLock } from "./locks.ts";
import { type Answer, around, follow, type Lookup, type Next, quoted, since, stepName } from "./parts.ts";
import { explainWaits, explainWork } from "./waits.ts";

const NOTHING: Next = { advice: "There is nothing to do." };
const CUT_SHORT: readonly EndReason[] = ["Shutdown", "Interrupted", "MaxDuration", "Deleted"];

function explainCauses(lookup: Lookup, top?: NodeStatus): Answer | undefined {
  const [first, ...rest] = causesIn(lookup.outline, top);
  if (first === undefined) return undefined;
  const others = rest.filter((node) => !wasStopped(node) && !wasTolerated(lookup.outline, node)).length;
  return around([], explainFailure(lookup, first), others > 0 ? [`${counted(others, "other step")} failed too.`] : []);
}

/** What goes on beneath `top`, or in the whole run. */
function explainActivity(lookup: Lookup, top?: NodeStatus): Answer | undefined {
  const { run, outline, commands } = lookup;
  const unfinished = outline.within(top).filter((node) => !hasEnded(node));
  const leaves = unfinished.filter((node) => outline.isLeaf(node));
  const oldest =
    leaves.find((node) => node.phase === "Running" && !node.daemoned) ??
    leaves.find((node) => !node.daemoned) ??
    leaves[0];
  const answer = explainWaits(lookup, unfinished) ?? (oldest && explainWork(lookup, oldest));
  const others = leaves.filter((node) => node !== answer?.node);
  const pending = others.filter(({ phase }) => phase === "Pending").length;
  const rest = others.length > 0 ? [`Other steps: ${others.length - pending} running, ${pending} pending.`] : [];
  if (!isPaused(run) || (top && answer)) return answer && around([], answer, rest);
  return {
    sentences: ["The run is suspended, so it starts no more steps.", ...(answer?.sentences ?? []), ...rest],
    next: { advice: "Resume it.", command: commands.wakeless(run, "resume") },
  };
}

function explainOmission(lookup: Lookup, node: NodeStatus): Answer {
  const { outline } = lookup;
  const opening = `${stepName(lookup, node)} was ${node.phase.toLowerCase()}: ${quoted(messageBesidePhase(node) ?? "it did not run")}`;
  if (node.phase === "Skipped") return { sentences: [opening], next: NOTHING, node };
  const before = new Map<string, NodeStatus[]>();
  for (const each of outline.tree.nodes) for (const id of each.children ?? []) append(before, id, each);
  const earlier = new Set(before.get(node.id));
  for (const each of earlier)
    if (each.phase === "Omitted") for (const further of before.get(each.id) ?? []) earlier.add(further);
  const failed = [...earlier].find(({ phase }) => isFailure(phase));
  const cause = failed && explainCauses(lookup, outline.stepOf(failed));
  return cause ? around([opening], cause) : { sentences: [opening], next: NOTHING, node };
}

function explainNode(lookup: Lookup, asked: NodeStatus): Answer {
  const { outline, facts } = lookup;
  // A container's pod has the verdict, and a step that was replaced is judged by its last attempt.
  const step = asked.type === "Container" ? (outline.parentOf(asked) ?? asked) : asked;
  const node = step.type === "Retry" ? step : outline.tree.lastAttemptOf(step);
  const name = stepName(lookup, step);
  if (isPassedOver(node)) return explainOmission(lookup, node);
  if (isFailure(node.phase)) return explainCauses(lookup, node) ?? explainFailure(lookup, node);
  if (!hasEnded(node)) return explainNeglect(lookup) ?? explainActivity(lookup, node) ?? explainWork(lookup, node);
  const attempts = outline.attemptsOf(step).length;
  const cache = node.memoizationStatus?.hit ? `from the cache ${node.memoizationStatus.cacheName}` : undefined;
  const how =
    cache ??
    `in ${spanOf(step.startedAt, node.finishedAt, facts.now) || "0s"}${attempts > 1 ? `, after ${counted(attempts - 1, "failed attempt")}` : ""}`;
  return { sentences: [`${name} succeeded ${how}.`], next: NOTHING, node };
}

function explainUnderWay(lookup: Lookup): Answer {
  const { metadata, status = {} } = lookup.run;
  const waited = `It has waited ${since(lookup, status.startedAt ?? metadata.creationTimestamp)} for`;
  if (status.waiting?.for === "lock") return explainLock(lookup, waited, status.waiting);
  if (status.waiting?.for === "admission") {
    return {
      sentences: [
        `${waited} its turn: as many runs are going as the controller's parallelism or namespaceParallelism allows.`,
      ],
      next: { advice: "It starts when one of them ends. A higher spec.priority moves it up the line." },
    };
  }
  const note = status.message ? [`It says: ${quoted(status.message)}`] : [];
  const activity = explainActivity(lookup);
  return activity
    ? around(note, activity)
    : { sentences: note.length > 0 ? note : ["No step is under way yet."], next: follow(lookup) };
}

function explainFailedRun(lookup: Lookup): Answer {
  const { message = "", endReason } = lookup.run.status ?? {};
  const cause = explainCauses(lookup);
  // A group passes on its child's words, which would say the same twice.
  const isEcho =
    message === "" ||
    endReason === "ChildFailed" ||
    lookup.outline.tree.nodes.some(
      (node) => (isTask(node) || node.type === "Retry" || node === cause?.node) && node.message?.startsWith(message),
    );
  const isToldAlready = isEcho || (cause?.node && wasStopped(cause.node) && endReason === "Shutdown");
  if (cause && isToldAlready) return cause;
  if (cause?.node && !wasTolerated(lookup.outline, cause.node))
    return around([], cause, [`The run says: ${quoted(message)}`]);
  const wasCutShort = endReason !== undefined && CUT_SHORT.includes(endReason);
  return {
    sentences: [message === "" ? "It records no cause." : `It says: ${quoted(message)}`],
    next: wasCutShort ? retryAdvice(lookup, "To go on,") : startAnew(lookup, "Mend what the message names"),
  };
}

function explainEnded(lookup: Lookup): Answer {
  const { run } = lookup;
  const leftovers = describeLeftovers(lookup);
  if (isFailure(run.status?.phase)) return around([], explainFailedRun(lookup), leftovers);
  const left = cleanupMessageOf(run);
  const summary = left === undefined ? [] : [left];
  if (cleanupOf(run) !== "done") {
    const advice = "Wait for the cleanup, which includes podGC's delay.";
    return { sentences: leftovers.length > 0 ? leftovers : summary, next: { advice } };
  }
  const sentences = [...summary, ...leftovers];
  if (!countRetained(Object.values(run.status?.ledger ?? {})) && lookup.facts.children.length === 0)
    return { sentences, next: NOTHING };
  return {
    sentences,
    next: {
      advice: "Delete the run when you no longer need those.",
      command: lookup.commands.wakeless(run, "delete"),
    },
  };
}

function headlineOf(lookup: Lookup): string {
  const { metadata, status = {} } = lookup.run;
  const run = `Run ${metadata.name}`;
  if (metadata.deletionTimestamp)
    return `${run} was deleted ${since(lookup, metadata.deletionTimestamp)} ago, and is not gone yet.`;
  if (!isFinal(status.phase)) return `${run} is ${(status.phase || "Pending").toLowerCase()}.`;
  const ending = { Succeeded: "succeeded", Failed: "failed", Error: "ended in an error" }[status.phase];
  return `${run} ${ending} ${since(lookup, status.finishedAt)} ago.`;
}

function explainRun(lookup: Lookup): Answer {
  const { run } = lookup;
  const obstacle = explainLingering(lookup) ?? (cleanupOf(run) === "done" ? undefined : explainNeglect(lookup));
  if (obstacle) return obstacle;
  const hasRunEnded = isFinal(run.status?.phase);
  const course = hasRunEnded ? explainEnded(lookup) : explainUnderWay(lookup);
  const blockage = explainBlockage(lookup);
  if (!blockage) return course;
  if (run.metadata.deletionTimestamp || run.status?.phase === "Succeeded")
    return around([], blockage, describeLeftovers(lookup));
  if (!hasRunEnded) return around([], course, blockage.sentences);
  // The log and the advice follow the last sentence, and so must belong to it.
  return around(
    course.sentences,
    blockage.logOf ? blockage : { ...course, sentences: blockage.sentences, next: blockage.next },
  );
}

export function answer(lookup: Lookup, node: NodeStatus | undefined): Answer {
  const gaps = lookup.facts.gaps.map((gap) => `This answer could not use ${quoted(gap)}`);
  return node
    ? around([], explainTeardown(lookup, node) ?? explainNode(lookup, node), gaps)
    : around([headlineOf(lookup)], explainRun(lookup), gaps);
}
