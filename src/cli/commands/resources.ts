// `get --resources`: a run's ledger as a table.
import type { LedgerState } from "../../model/run/ledger.ts";
import { groupBy } from "../../util/lists.ts";
import { spanOf } from "../../util/words.ts";
import type { Resource } from "../../views/ledger.ts";
import { cell, type Cell, printTable } from "../terminal/cells.ts";
import { stdout, type Style } from "../terminal/terminal.ts";

/** Of one kind and in one state. */
const MAX_ALIKE = 50;

const STYLES: Partial<Record<LedgerState, Style>> = { blocked: "red", abandoned: "yellow", gone: "dim" };

export function printResources(resources: readonly Resource[], showsAll: boolean, now: number): void {
  const rowOf = ({ kind, name, state, since, reason = "" }: Resource): Cell[] => [
    cell(kind),
    cell(name),
    cell(state, STYLES[state]),
    cell(spanOf(since, undefined, now)),
    cell(reason),
  ];
  const rows = [...groupBy(resources, ({ kind, state }) => `${kind} ${state}`).values()].flatMap((alike) => {
    const next = showsAll ? undefined : alike[MAX_ALIKE];
    if (!next) return alike.map(rowOf);
    const rest = cell(`… ${alike.length - MAX_ALIKE} more, which --all shows`, "dim");
    return [...alike.slice(0, MAX_ALIKE).map(rowOf), [cell(next.kind), rest, cell(next.state, STYLES[next.state])]];
  });
  printTable(stdout, ["KIND", "NAME", "STATE", "SINCE", "REASON"], rows);
}
