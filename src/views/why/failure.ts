// A failed attempt: its evidence, its verdict, and the rule or budget that let it be the last.
import { countAttempts } from "../../engine/policies/retry/history.ts";
import { holdsJob } from "../../model/manifest/workloads/job.ts";
import { hasEnded, isFailure, isFinal, type NodeStatus } from "../../model/run/stored-run.ts";
import { evidenceOf, type Verdict, verdictOf } from "../../model/run/verdict.ts";
import { counted, spanOf } from "../../util/words.ts";
import { type Answer, type Lookup, type Next, quoted, stepCommand, stepName } from "./parts.ts";

const FAULTS: Record<Verdict["fault"], string> = {
  User: "That is the step's own failure",
  System: "That is the infrastructure's fault, not the step's",
  Unknown: "Nothing shows whose fault that is, so it counts as the step's own",
};

const RULES: Record<NonNullable<Verdict["rule"]>, string> = {
  FailJob: "A podFailurePolicy rule (FailJob) failed the whole run for it.",
  FailIndex: "A podFailurePolicy rule (FailIndex) ruled out a retry.",
  Count: "A podFailurePolicy rule (Count) charged it to retryStrategy.limit.",
  Ignore: "A podFailurePolicy rule (Ignore) charged it to disruptionLimit.",
};

/** By a verdict's reason. Each needs a change to the manifest. */
const REMEDIES: Readonly<Record<string, string>> = {
  OOMKilled: "Raise the step's memory limit",
  Evicted: "Raise the step's storage limit",
  InvalidImageName: "Correct the image's name",
  ImagePullBackOff: "Check the image's name and tag, and the credentials for its registry",
  ErrImageNeverPull: "Put the image on the node, or change imagePullPolicy",
  CreateContainerConfigError: "Supply the Secret or ConfigMap that the message names",
  StartError: "Correct the step's command",
  DeadlineExceeded: "Give the step more time, or less to do",
  PendingTimeout: "Find out what kept its pod from starting, or raise its timeout",
  OutputMissing: "Have the step write that output, or give the output a default",
  OutputRefused: "Have the step write one of the output's choices, or add the value to its enum",
  Unhealthy: "Mend the step, or its probe",
  Denied: "Change the step so that the cluster accepts its pod",
};

function describeBudget(lookup: Lookup, step: NodeStatus, verdict: Verdict): string | undefined {
  const attempts = lookup.outline.attemptsOf(step);
  const { retries, disruptions } = countAttempts(attempts.map((node) => ({ node, verdict: verdictOf(node) })));
  const decision = step.type === "Retry" ? (step.message ?? "") : "";
  const isSpent = verdict.neverBegan || verdict.rule === "Ignore" || step.endReason === "NoReplacementsLeft";
  if (step.endReason === "NoRetriesLeft") {
    const also = disruptions > 0 ? `, besides ${counted(disruptions, "disruption")}` : "";
    return `It failed ${counted(retries, "time")}${also}, which used up retryStrategy.limit (${retries - 1}).`;
  }
  if (verdict.rule === "FailJob" || verdict.rule === "FailIndex") return undefined;
  if (verdict.permanent) return "Another attempt would end the same way, so there was none.";
  if (disruptions > 0 && isSpent) {
    return `It was disrupted ${counted(disruptions, "time")}, which used up disruptionLimit (${disruptions - 1}).`;
  }
  if (decision !== "" && decision !== attempts.at(-1)?.message) {
    return `Its retryStrategy gave up after ${counted(attempts.length, "attempt")}: ${quoted(decision)}`;
  }
  if (verdict.fault === "System" && verdict.rule === undefined) {
    return "It may have begun, and has no retryStrategy that allows running it again, so it was not replaced.";
  }
  return step.type === "Retry"
    ? "Its retryStrategy.retryPolicy does not cover such a failure."
    : "It has no retryStrategy, so it was not tried again.";
}

function describeDecision(lookup: Lookup, node: NodeStatus, verdict: Verdict): string[] {
  const { run, outline } = lookup;
  const step = outline.stepOf(node);
  const last = outline.tree.lastAttemptOf(step);
  if (last !== node)
    return [
      `It was tried again, and the last attempt, ${outline.label(last)}, ${hasEnded(last) ? (last.phase === "Succeeded" ? "succeeded" : "failed too") : "is under way"}.`,
    ];
  if (step.type === "Retry" && !isFailure(step.phase)) return ["It will be tried again."];
  // A Job's own rules decide, and the run's message names them.
  if (holdsJob(run.metadata)) return [];
  const outer = outline.tree
    .lineageOf(step)
    .find((each) => each !== step && each.type === "Retry" && isFailure(each.phase));
  const around =
    outer && `${outline.label(outer)}, which holds it, ran ${counted(outline.attemptsOf(outer).length, "time")}`;
  return [
    verdict.rule && RULES[verdict.rule],
    describeBudget(lookup, step, verdict),
    around && `Step ${around}: ${quoted(outer.message ?? outer.phase)}`,
  ].filter((sentence) => sentence !== undefined);
}

/** What to do about a run that ended for a reason which need not recur. */
export function retryAdvice({ run, commands }: Lookup, lead: string): Next {
  if (holdsJob(run.metadata))
    return { advice: `${lead} run the Job again.`, command: commands.wakeless(run, "resubmit") };
  return { advice: `${lead} run again what has not succeeded.`, command: commands.wakeless(run, "retry") };
}

export function startAnew({ commands }: Lookup, remedy: string): Next {
  return { advice: `${remedy}, then ${commands.kubectl ? "submit" : "run"} the workflow again.` };
}

function nextAfter(lookup: Lookup, node: NodeStatus, verdict: Verdict | undefined): Next {
  if (verdict === undefined) return startAnew(lookup, "Correct the manifest");
  const remedy =
    verdict.fault === "User" && Object.hasOwn(REMEDIES, verdict.reason) ? REMEDIES[verdict.reason] : undefined;
  if (remedy !== undefined) return startAnew(lookup, remedy);
  if (!isFailure(lookup.run.status?.phase) || lookup.outline.wasReplaced(node)) {
    const advice = isFinal(lookup.run.status?.phase) ? "Read its log." : "The run goes on. Read this step's log.";
    return { advice, command: stepCommand(lookup, "logs", node) };
  }
  if (verdict.reason === "Stopped") return retryAdvice(lookup, "To go on,");
  return retryAdvice(
    lookup,
    verdict.fault === "System" ? "If the step is safe to repeat," : "Once the cause is mended,",
  );
}

export function explainFailure(lookup: Lookup, node: NodeStatus): Answer {
  const verdict = verdictOf(node);
  const isStopped = verdict?.reason === "Stopped";
  const span = spanOf(node.startedAt, node.finishedAt, lookup.facts.now);
  const ending = `${isStopped ? "was stopped" : "failed"}${span === "" || span === "0s" ? "" : ` after ${span}`}`;
  const judgement =
    verdict === undefined || isStopped
      ? []
      : [
          `${FAULTS[verdict.fault]} (fault: ${verdict.fault}, reason: ${verdict.reason}).`,
          ...describeDecision(lookup, node, verdict),
        ];
  return {
    sentences: [`${stepName(lookup, node)} ${ending}: ${quoted(evidenceOf(node) || node.phase)}`, ...judgement],
    next: node.endReason === "ByHand" ? retryAdvice(lookup, "To ask again,") : nextAfter(lookup, node, verdict),
    node,
    logOf: node,
  };
}
