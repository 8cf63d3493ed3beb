// The report of `wakeless audit`. It only reads: removing things is left to the command, which asks first.
import { type ReactNode, useState } from "react";
import type { Place } from "../../server/protocol.ts";
import { commandLine, counted, formatSpan } from "../../util/words.ts";
import {
  type AuditView,
  DEFAULT_MAX_FIXES,
  DEFAULT_MIN_AGE_MS,
  type FindingView,
  matchesText,
  RULES,
} from "../../views/audit.ts";
import { useAnswer } from "../data/hooks.ts";
import { useQuery } from "../data/query.ts";
import { Choice, SearchField } from "../parts/filters.tsx";
import { Icon } from "../parts/icon.tsx";
import { Awaiting, Banner, Notice, Stale } from "../parts/notice.tsx";
import { StateBadge } from "../parts/state.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Command, Prose, useTitle } from "../parts/text.tsx";

const MAX_YOUNG_SHOWN = 5;

const COLUMNS: readonly Column<FindingView>[] = [
  {
    title: "Rule",
    width: "11rem",
    cell: ({ rule, severity }) => (
      <span title={RULES[rule].title}>
        <StateBadge state={severity === "leak" ? "Error" : "Pending"} label={severity === "leak" ? "Leak" : "Advice"} />
        <span className="muted small clip rule">{rule}</span>
      </span>
    ),
  },
  {
    title: "Object",
    width: "minmax(10rem, 1fr)",
    cell: ({ kind, namespace, name }) => (
      <>
        <strong>{name}</strong>
        <span className="muted small">{namespace ? `${kind} in ${namespace}` : kind}</span>
      </>
    ),
  },
  {
    title: "Evidence and remedy",
    width: "minmax(16rem, 2fr)",
    cell: ({ evidence, fix }) => (
      <>
        <Prose>{evidence}</Prose>
        <span className="muted small">
          <Prose>{fix}</Prose>
        </span>
      </>
    ),
  },
  { title: "Holds", width: "11rem", cell: ({ holding }) => holding },
  { title: "Age", width: "4rem", cell: ({ ageSeconds }) => formatSpan(ageSeconds * 1000) },
];

export function AuditPage({ place }: { place: Place }): ReactNode {
  useTitle("Audit");
  const [round, setRound] = useState(0);
  const { value: report, error } = useAnswer<AuditView>(place.context ? `/audit?round=${round}` : undefined);
  if (place.context === undefined) {
    return (
      <Notice icon="search" title="The audit looks at a cluster">
        <p>
          It finds the pods, claims and finalizers that Argo, Korifi and Jobs have left behind. Start the dashboard on a
          cluster to see it.
        </p>
        <Command>wakeless ui --all-namespaces</Command>
      </Notice>
    );
  }
  return (
    <div className="page">
      <div className="toolbar spread">
        <h1>Audit</h1>
        <button className="button" disabled={!report} onClick={() => setRound(round + 1)}>
          <Icon name="retry" />
          Scan again
        </button>
      </div>
      {report && <Stale error={error} />}
      {report ? <Report report={report} /> : <Awaiting what="the cluster" error={error} />}
    </div>
  );
}

function Report({ report }: { report: AuditView }): ReactNode {
  const { findings, total, tooYoung, retained, scanned, unscanned } = report;
  const objectCount = Object.values(scanned).reduce((sum, count) => sum + count, 0);
  const tiles = [
    ["Leaks", total.leaks, total.leaks > 0 ? `Holding: ${report.holding || "nothing"}` : "Nothing to remove"],
    ["Too young to judge", tooYoung.length, `A leak only after ${formatSpan(DEFAULT_MIN_AGE_MS)}`],
    ["Advice", total.advice, "Worth a look, and no leak"],
    [
      "Retained by policy",
      retained.reduce((sum, { count }) => sum + count, 0),
      retained.map(({ kind, count, reason }) => `${counted(count, kind)}: ${reason}`).join("\n") || "No pod or claim",
    ],
    ["Objects read", objectCount, `Of ${counted(Object.keys(scanned).length, "kind")}`],
  ] as const;
  return (
    <>
      <dl className="tiles">
        {tiles.map(([title, count, note]) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd className="number">{count.toLocaleString("en")}</dd>
            <dd className="muted small">{note}</dd>
          </div>
        ))}
      </dl>
      {unscanned.length > 0 && (
        <Banner>
          <strong>The scan is incomplete.</strong>
          {unscanned.map(({ kind, reason }) => `\n${kind}: ${reason}`)}
        </Banner>
      )}
      {tooYoung.length > 0 && <TooYoung report={report} />}
      {findings.length > 0 ? (
        <Findings report={report} />
      ) : tooYoung.length > 0 ? (
        <Notice icon="Pending" title="No leak so far">
          <p>Scan again later, to see whether those objects have gone.</p>
        </Notice>
      ) : (
        <Notice
          icon="check"
          title={unscanned.length > 0 ? "Nothing found in what could be read" : "Nothing is left behind"}
        />
      )}
    </>
  );
}

function TooYoung({ report: { tooYoung, scopeFlags } }: { report: AuditView }): ReactNode {
  return (
    <section className="too-young" aria-label="Too young to judge">
      <h2>Too young to judge</h2>
      <ul>
        {tooYoung.slice(0, MAX_YOUNG_SHOWN).map(({ uid, kind, namespace, name, evidence, ageSeconds }) => (
          <li key={uid}>
            <strong>{name}</strong>{" "}
            <span className="muted">
              ({kind} in {namespace}, for {formatSpan(ageSeconds * 1000)})
            </span>{" "}
            <Prose>{evidence}</Prose>
          </li>
        ))}
        {tooYoung.length > MAX_YOUNG_SHOWN && <li>and {tooYoung.length - MAX_YOUNG_SHOWN} more</li>}
      </ul>
      <p>
        To judge them now: <Command>{commandLine(["wakeless", "audit", ...scopeFlags, "--min-age", "0"])}</Command>
      </p>
    </section>
  );
}

/** Undefined if the command could do nothing about any of them. */
function fixCommand(shown: readonly FindingView[], scopeFlags: readonly string[], text: string): string | undefined {
  const fixable = shown.filter(({ severity, action }) => severity === "leak" && action);
  if (fixable.length === 0) return undefined;
  const rules = [...new Set(fixable.map(({ rule }) => rule))];
  const words = ["wakeless", "audit", "--fix", ...scopeFlags, "--rule", rules.join()];
  if (text !== "") words.push(`--match=${text}`);
  if (fixable.length > DEFAULT_MAX_FIXES) words.push("--max", String(fixable.length));
  return commandLine(words);
}

function Findings({ report: { findings, scopeFlags } }: { report: AuditView }): ReactNode {
  const query = useQuery();
  const text = query.get("q") ?? "";
  const found = findings.filter((finding) => matchesText(finding, text));
  const withSeverity = (value: string): FindingView[] => found.filter(({ severity }) => !value || severity === value);
  const choices = Object.entries({ "": "All", leak: "Leaks", advice: "Advice" }).map(([value, label]) => ({
    value,
    label,
    count: withSeverity(value).length,
  }));
  const shown = withSeverity(query.get("severity") ?? "");
  const command = fixCommand(shown, scopeFlags, text);
  return (
    <>
      <div className="toolbar">
        <SearchField label="Filter by rule, namespace or name" />
        <Choice name="severity" choices={choices} />
      </div>
      {shown.length === 0 ? (
        <Notice icon="search" title="No finding matches" />
      ) : (
        <Table label="Findings" rows={shown} keyOf={({ rule, uid }) => `${rule} ${uid}`} columns={COLUMNS} />
      )}
      {command !== undefined && (
        <p className="muted">
          This page changes nothing. To remove the leaks that are shown, after a question: <Command>{command}</Command>
        </p>
      )}
    </>
  );
}
