// Nothing is evaluated twice. Some workflows draw values at random, so that a second evaluation shows.
import type { Evidence } from "./evidence.ts";
import { nodeNameOf } from "./run-view.ts";

const PROPERTY = "evaluated once";
/** The name of an item of a list that was drawn. */
const ITEM = /^(.*)\(\d+:([a-zA-Z]+)-item\d+\)$/;
/** A generated step names the parameter that was drawn for its group. */
const PARAMETER = /: drew ([a-zA-Z]{8})/;

export function watchDraws(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  evidence.onCommit((_before, after, run) => {
    const draws = new Map<string, string>();
    for (const name of after.nodes.keys()) {
      const [, loop, draw = ""] = ITEM.exec(name) ?? [];
      if (loop === undefined) continue;
      if ((draws.get(loop) ?? draw) !== draw) {
        journal.violation(PROPERTY, `${loop} has items of two lists`, {
          "list lost with its record": evidence.records.damaged.has(run.uid),
        });
      }
      draws.set(loop, draw);
    }
  });

  const groups = new Map<string, string | undefined>();
  cluster.ledger.onStart(({ pod }, { script }) => {
    const [run, draw] = [evidence.runOf(pod), PARAMETER.exec(script)?.[1]];
    const group = run?.view.nodes.get(nodeNameOf(pod))?.boundaryID;
    if (run === undefined || draw === undefined || group === undefined) return;
    journal.count("exercised", "parameters drawn at random");
    groups.set(pod.metadata.uid, group);
    const siblings = evidence.podsOf(run.uid).filter((other) => groups.get(other.pod.metadata.uid) === group);
    for (const { pod: sibling, processes } of siblings) {
      if (processes.some((process) => process.script.includes(draw))) continue;
      journal.violation(PROPERTY, `${nodeNameOf(pod)} and ${nodeNameOf(sibling)} got two values of one parameter`);
    }
  });
}
