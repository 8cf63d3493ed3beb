// A wait for a mutex or a semaphore, and who holds it.
import { holdingsOf } from "../../model/run/locks.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { counted, listSome } from "../../util/words.ts";
import { labelOf } from "../steps/label.ts";
import { type Answer, follow, type Lookup } from "./parts.ts";

interface Holder {
  readonly run: StoredRun;
  readonly node: NodeStatus | undefined;
}

function holdersOf(lock: string, runs: readonly StoredRun[]): Holder[] {
  return runs.flatMap((run) =>
    holdingsOf(run)
      .filter(({ locks }) => locks.includes(lock))
      .map(({ holder }) => ({ run, node: run.status?.nodes?.[holder.split("/")[2] ?? ""] })),
  );
}

function describeHolder({ metadata: own }: StoredRun, { run, node }: Holder): string {
  const { name, namespace, uid } = run.metadata;
  const whose = uid === own.uid ? "this run" : `run ${namespace === own.namespace ? name : `${namespace}/${name}`}`;
  return node ? `step ${labelOf(run, node)} of ${whose}` : whose;
}

/** `opening` ends with "for". */
export function explainLock(lookup: Lookup, opening: string, { lock, limit }: { lock: string; limit: number }): Answer {
  const { run, facts, commands } = lookup;
  const [, kind, ...name] = lock.split("/");
  const what =
    kind === "Mutex"
      ? `the mutex ${name.join("/")}`
      : `the semaphore ${name.join("/")}, which has ${counted(limit, "place")}`;
  const holders = holdersOf(lock, facts.holders);
  const [first] = holders;
  if (first === undefined) {
    const isClosed = limit === 0;
    return {
      sentences: [
        `${opening} ${what}.`,
        ...(isClosed ? [] : ["No run that you can see holds it, so one that is ahead in the line may be about to."]),
      ],
      next: isClosed ? { advice: "Raise the limit in that ConfigMap." } : follow(lookup, "Wait for its turn."),
    };
  }
  const names = listSome(holders, (holder) => describeHolder(run, holder), ", ");
  const step = first.node ? [first.node.id] : [];
  return {
    sentences: [`${opening} ${what}.`, `It is held by ${names}.`],
    next: {
      advice: "It goes on when a holder ends. See what the holder is doing.",
      command: commands.wakeless(first.run, "why", ...step),
    },
  };
}
