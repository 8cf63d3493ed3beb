// What a step that has not ended is waiting for.
import { formatTime } from "../../expression/time.ts";
import { isPending } from "../../model/children/pod-facts.ts";
import type { PodWarning } from "../../model/run/facts.ts";
import { obstacleTo } from "../../model/run/messages.ts";
import { hasPod, type NodeStatus } from "../../model/run/stored-run.ts";
import { awaitedOutputsOf, isSuspendedNode } from "../../model/run/suspension.ts";
import { evidenceOf } from "../../model/run/verdict.ts";
import { exactTime } from "../../model/time.ts";
import { counted, formatSpan } from "../../util/words.ts";
import { selectorFor } from "../steps/find.ts";
import { explainLock } from "./locks.ts";
import { type Answer, follow, kubectl, type Lookup, podOf, quoted, since, stepCommand, stepName } from "./parts.ts";

/** Undefined if the step does not wait for that kind of thing. */
type Diagnosis = (lookup: Lookup, node: NodeStatus) => Answer | undefined;

function waitedFor(lookup: Lookup, node: NodeStatus): string {
  return `${stepName(lookup, node)} has waited ${since(lookup, node.startedAt)} for`;
}

function describePod(lookup: Lookup, node: NodeStatus): string | undefined {
  const pod = podOf(lookup, node);
  return pod && kubectl(lookup, "describe", "pod", pod.metadata.name);
}

const lock: Diagnosis = (lookup, node) =>
  node.waiting?.for === "lock" ? explainLock(lookup, waitedFor(lookup, node), node.waiting) : undefined;

const suspension: Diagnosis = (lookup, node) => {
  if (!isSuspendedNode(node)) return undefined;
  const { run, outline, commands } = lookup;
  const selector = selectorFor(node, outline.tree.nodes);
  const outputs = awaitedOutputsOf(node).flatMap(({ name, fallback }) =>
    fallback === undefined ? ["-p", `${name}=VALUE`] : [],
  );
  const refused = node.refusal;
  const until = node.resumesAt && formatTime(node.resumesAt);
  return {
    sentences: [
      `${waitedFor(lookup, node)} someone to resume it.`,
      ...awaitedOutputsOf(node).flatMap(({ name, choices }) =>
        choices ? `Its output ${name} must be one of: ${quoted(choices.join(", "))}` : [],
      ),
      ...(refused ? [quoted(refused)] : []),
      ...(until ? [`It goes on by itself at ${until}.`] : []),
    ],
    next: {
      advice: "Resume it.",
      command: commands.wakeless(run, "resume", "--node-field-selector", selector, ...outputs),
    },
  };
};

const backoff: Diagnosis = (lookup, node) => {
  if (node.type !== "Retry" || node.waiting?.for !== "backoff") return undefined;
  const attempts = lookup.outline.attemptsOf(node);
  const last = attempts.at(-1);
  if (last === undefined) return undefined;
  const leftMs = node.waiting.until - lookup.facts.now;
  return {
    sentences: [
      `${stepName(lookup, node)} has been backing off for ${since(lookup, last.finishedAt)}, and its next attempt starts in ${formatSpan(leftMs)}.`,
      `It has failed ${counted(attempts.length, "time")}, lately with:  ${quoted(evidenceOf(last) || last.phase)}`,
    ],
    next: { advice: "Wait, or read why the last attempt failed.", command: stepCommand(lookup, "why", last) },
    logOf: last,
  };
};

const refusal: Diagnosis = (lookup, node) => {
  const { waiting } = node;
  if (waiting?.for === "creation") {
    return {
      sentences: [
        `${waitedFor(lookup, node)} its pod to be created: ${quoted(waiting.obstacle)}`,
        "Wakeless keeps trying, and spends no retry on it.",
      ],
      next: { advice: "If this lasts, mend what the message names." },
    };
  }
  if (waiting?.for !== "quota") return undefined;
  return {
    sentences: [
      `${waitedFor(lookup, node)} room in the quota ${waiting.quota}.`,
      `The API server says: ${quoted(waiting.obstacle)}`,
    ],
    next: {
      advice: "It starts once other pods end, or the quota is raised. See what is used.",
      command: kubectl(lookup, "describe", "resourcequota", waiting.quota),
    },
  };
};

const startProblem: Diagnosis = (lookup, node) => {
  if (node.waiting?.for !== "start") return undefined;
  const { reason, obstacle: problem, since: startedAt } = node.waiting;
  const isImage = reason.includes("Image");
  return {
    sentences: [
      `${stepName(lookup, node)} has been unable to ${isImage ? "pull its image" : "start"} for ${since(lookup, exactTime(startedAt))}: ${quoted(problem)}`,
      "It fails if that outlasts its startGracePeriod, which is 5m unless the workflow sets it.",
    ],
    next: {
      advice: isImage
        ? "Check the image's name and tag, and the credentials for its registry (imagePullSecrets)."
        : "Create or mend what the message names, and the step starts by itself.",
      command: describePod(lookup, node),
    },
  };
};

const scheduling: Diagnosis = (lookup, node) => {
  if (node.waiting?.for !== "scheduling" || !lookup.commands.kubectl) return undefined;
  const reason = node.waiting.obstacle.replace(/\.? (no new claims to deallocate, )?preemption: .*$/s, "");
  return {
    sentences: [`${waitedFor(lookup, node)} a node to run on.`, `The scheduler says: ${quoted(reason)}`],
    next: {
      advice: "Add a node that fits, or change the step's requests, nodeSelector or tolerations and submit it again.",
      command: describePod(lookup, node),
    },
  };
};

function lastWarningOf(lookup: Lookup, node: NodeStatus): PodWarning | undefined {
  const pod = lookup.facts.warnings.length > 0 && node.phase === "Pending" ? podOf(lookup, node) : undefined;
  if (!pod || !isPending(pod)) return undefined;
  // The scheduler's complaints outlive their cause.
  const own = lookup.facts.warnings.filter(
    ({ podUid, reason }) => podUid === pod.metadata.uid && reason !== "FailedScheduling",
  );
  return own.toSorted((a, b) => a.at.localeCompare(b.at)).at(-1);
}

/** A pod that cannot mount a volume shows only `ContainerCreating`. */
const warning: Diagnosis = (lookup, node) => {
  const event = lastWarningOf(lookup, node);
  if (event === undefined) return undefined;
  const isVolume = /Mount|Volume/.test(event.reason);
  const [, kind, name] = /(secret|configmap) "([^"]+)" not found/.exec(event.message) ?? [];
  const missing = `the ${kind === "secret" ? "Secret" : "ConfigMap"} ${name} in namespace ${lookup.run.metadata.namespace}`;
  return {
    sentences: [
      `${waitedFor(lookup, node)} ${isVolume ? "a volume" : "its pod to start"}.`,
      `Its pod has the Event ${event.reason}: ${quoted(event.message)}`,
    ],
    next:
      kind === undefined
        ? {
            advice: "Mend what the Event names. The pod's other Events may say more.",
            command: describePod(lookup, node),
          }
        : { advice: `Create ${missing}, and the step starts by itself.` },
  };
};

/** On this machine the scheduler only counts, and waiting for it is in the ordinary course of things. */
function isQueued({ commands }: Lookup, { waiting }: NodeStatus): boolean {
  return !commands.kubectl && waiting?.for === "scheduling";
}

const otherObstacle: Diagnosis = (lookup, node) => {
  const obstacle = lookup.outline.isLeaf(node) && !isQueued(lookup, node) ? obstacleTo(node) : undefined;
  if (obstacle === undefined) return undefined;
  const state = node.phase === "Pending" ? "has been Pending" : "has been under way";
  return {
    sentences: [`${stepName(lookup, node)} ${state} for ${since(lookup, node.startedAt)}: ${quoted(obstacle)}`],
    next: { advice: "Wait. If this lasts, mend what the message names.", command: describePod(lookup, node) },
  };
};

/** What a person can mend comes first. */
const DIAGNOSES = [startProblem, warning, scheduling, refusal, suspension, lock, backoff, otherObstacle];

/** About the one of these steps that is most in need of attention. */
export function explainWaits(lookup: Lookup, nodes: readonly NodeStatus[]): Answer | undefined {
  for (const diagnose of DIAGNOSES) {
    for (const node of nodes) {
      const answer = diagnose(lookup, node);
      if (answer) return { ...answer, node };
    }
  }
  return undefined;
}

/** For a step that nothing holds up. */
export function explainWork(lookup: Lookup, node: NodeStatus): Answer {
  if (isQueued(lookup, node)) {
    return {
      sentences: [`${waitedFor(lookup, node)} its turn: ${quoted(node.message?.split(": ").at(-1) ?? "")}`],
      next: { advice: "It starts when another step ends. `wakeless run --max-pods` sets the limit." },
      node,
    };
  }
  const doing = node.phase === "Pending" ? "starting" : node.daemoned ? "serving as a daemon" : "running";
  const host = node.hostNodeName && lookup.commands.kubectl ? ` on node ${node.hostNodeName}` : "";
  return {
    sentences: [
      `${stepName(lookup, node)} has been ${doing}${host} for ${since(lookup, node.startedAt)}, and shows no trouble.`,
    ],
    next: hasPod(node)
      ? { advice: "Follow its log.", command: stepCommand(lookup, "logs", node, "--follow") }
      : follow(lookup),
    node,
    logOf: node.phase === "Running" ? node : undefined,
  };
}
