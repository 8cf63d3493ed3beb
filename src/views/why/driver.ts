// Whether anything is driving the run. If not, whatever else the run says is out of date.
import { parseTime } from "../../expression/time.ts";
import { hasFinished, workTermination } from "../../model/children/pod-facts.ts";
import { ANNOTATION, FINALIZERS, hasFinalizer, LABEL } from "../../model/keys.ts";
import { hasEnded } from "../../model/run/stored-run.ts";
import { commandLine } from "../../util/words.ts";
import { type Answer, type Lookup, type Next, since } from "./parts.ts";

/** A controller records a pod's end within seconds. */
const MAX_RECORDING_MS = 60_000;

function startController({ run }: Lookup): Next {
  const instanceId = run.metadata.labels?.[LABEL.instanceId];
  const flag = instanceId === undefined ? "" : ` ${commandLine(["--instance-id", instanceId])}`;
  return {
    advice: `Start a controller: \`wakeless install${flag}\` deploys one, and \`wakeless controller${flag}\` runs one here.`,
  };
}

function checkController(
  { commands }: Lookup,
  { name, namespace }: { name: string; namespace: string },
  advice: string,
): Next {
  return { advice, command: commands.kubectl?.(namespace, "logs", `deployment/${name}`) };
}

function describeUnrecordedEnd(lookup: Lookup): string | undefined {
  for (const pod of lookup.facts.children) {
    if (pod.kind !== "Pod" || !hasFinished(pod) || !hasFinalizer(pod.metadata, FINALIZERS.result)) continue;
    const node = lookup.outline.tree.named(pod.metadata.annotations?.[ANNOTATION.nodeName] ?? "");
    const endedAt = workTermination(pod)?.finishedAt;
    if (!node || hasEnded(node) || lookup.facts.now - (parseTime(endedAt ?? "") ?? Infinity) < MAX_RECORDING_MS)
      continue;
    return `The pod of step ${lookup.outline.label(node)} ended ${since(lookup, endedAt)} ago, and no controller has recorded that.`;
  }
  return undefined;
}

/** For a run that needs driving. Undefined unless there is evidence that it gets none. */
export function explainNeglect(lookup: Lookup): Answer | undefined {
  const { run, facts, commands } = lookup;
  const { driver } = facts;
  if (facts.fullDisk !== undefined) {
    return {
      sentences: [`The disk that holds ${facts.fullDisk} is full, so what happens in the run cannot be stored.`],
      next: { advice: "Make room on it. Deleting a run works on a full disk too." },
    };
  }
  if (driver.state === "dead") {
    return {
      sentences: ["The wakeless process that ran it has ended, so nothing drives it."],
      next: {
        advice: "Any command for local runs records that, and cleans up.",
        command: commands.wakeless(run, "get"),
      },
    };
  }
  const isNew = !run.status?.phase && commands.kubectl !== undefined;
  const age = since(lookup, run.status?.startedAt ?? run.metadata.creationTimestamp);
  const symptom = isNew ? `It has waited ${age} for a controller to take it up.` : describeUnrecordedEnd(lookup);
  const symptoms = symptom === undefined ? [] : [symptom];
  if (driver.state === "lapsed") {
    const { namespace, name, renewedAt } = driver.lease;
    return {
      sentences: [
        ...symptoms,
        `No controller holds the Lease ${namespace}/${name}, which was last renewed ${since(lookup, renewedAt)} ago.`,
      ],
      next: checkController(lookup, driver.lease, "Start the controller again. If it is deployed, see why it stopped."),
    };
  }
  if (symptom === undefined) return undefined;
  if (driver.state === "unseen") {
    return {
      sentences: [symptom, "No controller's Lease for its namespace and instance ID can be seen."],
      next: startController(lookup),
    };
  }
  return (
    driver.lease && {
      sentences: [
        symptom,
        `A controller is alive, and holds the Lease ${driver.lease.namespace}/${driver.lease.name}.`,
      ],
      next: checkController(lookup, driver.lease, "If this lasts, read the controller's log."),
    }
  );
}
