// Everything that a run created, and what has become of it.
import type { ReactNode } from "react";
import type { RunName } from "../../model/run/summary.ts";
import type { Resource } from "../../views/ledger.ts";
import type { RunHeader } from "../../views/details.ts";
import type { State } from "../../views/tree/gathering.ts";
import { runPath } from "../data/client.ts";
import { useAnswer } from "../data/hooks.ts";
import { useQuery } from "../data/query.ts";
import { Choice, SearchField } from "../parts/filters.tsx";
import type { IconName } from "../parts/icon.tsx";
import { Awaiting, Notice, Stale } from "../parts/notice.tsx";
import { StateBadge } from "../parts/state.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Prose } from "../parts/text.tsx";
import { Ago } from "../parts/time.tsx";
import { RECHECK_MS } from "./why.tsx";

/** What needs attention comes first. */
const FATES: Record<Resource["state"], { label: string; icon: IconName; state: State }> = {
  blocked: { label: "Blocked", icon: "Error", state: "Error" },
  abandoned: { label: "Abandoned", icon: "Omitted", state: "Pending" },
  owed: { label: "Owed", icon: "Running", state: "Running" },
  retained: { label: "Retained", icon: "box", state: "Suspended" },
  gone: { label: "Gone", icon: "check", state: "Succeeded" },
};

const COLUMNS: readonly Column<Resource>[] = [
  { title: "State", width: "7.5rem", cell: ({ state }) => <StateBadge {...FATES[state]} /> },
  { title: "Kind", width: "10.5rem", cell: ({ kind }) => kind },
  { title: "Name", width: "minmax(10rem, 1fr)", cell: ({ name }) => <span className="mono">{name}</span> },
  { title: "Since", width: "5.5rem", cell: ({ since }) => <Ago time={Date.parse(since)} /> },
  { title: "Reason", width: "minmax(10rem, 1fr)", cell: ({ reason = "" }) => <Prose>{reason}</Prose> },
];

export function Resources({ run, header }: { run: RunName; header: RunHeader }): ReactNode {
  const query = useQuery();
  const everyMs = header.isSettled ? undefined : RECHECK_MS;
  const { value: all, error } = useAnswer<Resource[]>(
    runPath(run, "resources"),
    [header.state, header.conditions],
    everyMs,
  );
  if (!all) return <Awaiting what="what the run created" error={error} />;
  if (all.length === 0) return <Notice icon="box" title="The run has created nothing" />;

  const text = (query.get("q") ?? "").toLowerCase();
  const found = all.filter(({ kind, name }) => `${kind} ${name}`.toLowerCase().includes(text));
  const groups = Object.entries(FATES).map(([value, { label }]) => {
    const rows = found.filter(({ state }) => state === value);
    return { value, label, rows, count: rows.length };
  });
  const shown = groups.flatMap(({ value, rows }) => ((query.get("state") ?? value) === value ? rows : []));
  return (
    <div className="view">
      <Stale error={error} />
      <div className="toolbar">
        <SearchField label="Filter by kind or name" />
        <Choice name="state" choices={[{ value: "", label: "All", count: found.length }, ...groups]} />
      </div>
      {shown.length === 0 ? (
        <Notice icon="search" title="Nothing matches" />
      ) : (
        <Table
          label="Resources"
          rows={shown}
          keyOf={({ kind, name, since }) => `${kind}/${name} ${since}`}
          columns={COLUMNS}
        />
      )}
    </div>
  );
}
