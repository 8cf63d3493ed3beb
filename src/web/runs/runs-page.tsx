import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunSummary } from "../../model/run/summary.ts";
import type { Place } from "../../server/protocol.ts";
import { referenceTo } from "../../util/reference.ts";
import { printable } from "../../views/printable.ts";
import type { State } from "../../views/tree/gathering.ts";
import { runPath } from "../data/client.ts";
import { useStream } from "../data/hooks.ts";
import { useQuery } from "../data/query.ts";
import { hasFailed, isLive } from "../data/tree.ts";
import { Choice, SearchField } from "../parts/filters.tsx";
import { Awaiting, Notice, Stale } from "../parts/notice.tsx";
import { Progress, StateBadge } from "../parts/state.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Command, useTitle } from "../parts/text.tsx";
import { Ago, Duration } from "../parts/time.tsx";

const STATUSES: readonly { value: string; label: string; test: (run: RunSummary) => boolean }[] = [
  { value: "", label: "All", test: () => true },
  { value: "active", label: "Active", test: ({ phase }) => isLive(phase) },
  { value: "failed", label: "Failed", test: ({ phase }) => hasFailed(phase) },
  { value: "succeeded", label: "Succeeded", test: ({ phase }) => phase === "Succeeded" },
  { value: "blocked", label: "Cleanup blocked", test: ({ cleanup }) => cleanup === "blocked" },
];

function stateOf({ phase, isSuspended }: RunSummary): State {
  return isSuspended && isLive(phase) ? "Suspended" : phase;
}

function timeOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Date.parse(text);
}

/** Each word is a label, as `KEY=VALUE`, or part of the namespace and name. */
function matches({ namespace, name, labels }: RunSummary, words: readonly string[]): boolean {
  return words.every((word) => {
    const [key = "", value] = word.split("=");
    return value === undefined ? `${namespace}/${name}`.includes(word.toLowerCase()) : labels[key] === value;
  });
}

function Cleanup({ cleanup }: RunSummary): ReactNode {
  if (cleanup === "blocked") return <StateBadge state="Error" label="Blocked" />;
  return cleanup && <span className="muted">{cleanup === "done" ? "Done" : "Under way"}</span>;
}

const NAMESPACE: Column<RunSummary> = { title: "Namespace", width: "9rem", cell: ({ namespace }) => namespace };
const COLUMNS: readonly Column<RunSummary>[] = [
  { title: "Status", width: "7.5rem", cell: (run) => <StateBadge state={stateOf(run)} /> },
  {
    title: "Run",
    width: "minmax(12rem, 1fr)",
    cell: (run) => (
      <>
        <Link href={runPath({ ...run, name: referenceTo(run) })} className="row-link clip">
          {run.name}
        </Link>
        {run.blockage && <span className="muted small clip">Blocked by {printable(run.blockage)}</span>}
        {run.message && <span className="muted small clip">{printable(run.message)}</span>}
      </>
    ),
  },
  { title: "Steps", width: "9.5rem", cell: (run) => <Progress progress={run.progress} state={stateOf(run)} /> },
  { title: "Created", width: "5.5rem", cell: ({ createdAt }) => <Ago time={Date.parse(createdAt)} /> },
  {
    title: "Duration",
    width: "5rem",
    cell: ({ startedAt, finishedAt }) => <Duration from={timeOf(startedAt)} to={timeOf(finishedAt)} />,
  },
  { title: "Cleanup", width: "6rem", cell: (run) => <Cleanup {...run} /> },
];

export function RunsPage({ place }: { place: Place | undefined }): ReactNode {
  useTitle("Runs");
  const query = useQuery();
  const { value: runs, error } = useStream<RunSummary[], RunSummary[]>("/runs", (_, lists) => lists.at(-1) ?? []);
  if (!runs) return <Awaiting what="the runs" error={error} />;

  const words = (query.get("q") ?? "").split(/\s+/);
  const found = runs.filter((run) => matches(run, words));
  const shown = found.filter(STATUSES.find(({ value }) => value === query.get("status"))?.test ?? (() => true));
  const choices = STATUSES.map((status) => ({ ...status, count: found.filter(status.test).length }));
  const hasManyNamespaces = runs.some(({ namespace }) => namespace !== runs[0]?.namespace);
  return (
    <div className="page">
      <Stale error={error} />
      <h1>Runs</h1>
      {runs.length === 0 ? (
        <Notice icon="resume" title="No runs yet">
          <p>Start one, and it appears here at once.</p>
          <Command>{place?.context ? "wakeless submit workflow.yaml" : "wakeless run workflow.yaml"}</Command>
        </Notice>
      ) : (
        <>
          <div className="toolbar">
            <SearchField label="Filter by name, or label=value" />
            <Choice name="status" choices={choices.filter(({ value, count }) => value !== "blocked" || count > 0)} />
          </div>
          {shown.length === 0 ? (
            <Notice icon="search" title="No run matches">
              <Link href="/">Clear the filters</Link>
            </Notice>
          ) : (
            <Table
              label="Runs"
              rows={shown}
              keyOf={({ uid }) => uid}
              columns={hasManyNamespaces ? COLUMNS.toSpliced(2, 0, NAMESPACE) : COLUMNS}
            />
          )}
        </>
      )}
    </div>
  );
}
