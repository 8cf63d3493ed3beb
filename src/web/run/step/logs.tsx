// A step's log. It keeps to its end until the reader scrolls up.
import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { LogPiece } from "../../../model/run/logs.ts";
import type { RunName } from "../../../model/run/summary.ts";
import { counted } from "../../../util/words.ts";
import type { Step } from "../../../views/tree/gathering.ts";
import { runPath } from "../../data/client.ts";
import { useStream } from "../../data/hooks.ts";
import { replaceQuery, useQuery } from "../../data/query.ts";
import { Icon } from "../../parts/icon.tsx";
import { Awaiting, Notice, Stale } from "../../parts/notice.tsx";
import { CopyButton, Prose } from "../../parts/text.tsx";
import { type Excerpt, excerptOf, foldLog, type Log, type Row } from "../log-lines.ts";

const LINE_HEIGHT = 20;
/** Each filter reads the whole log again, so it waits for a pause in the typing. */
const TYPING_MS = 200;

function describeExcerpt({ rows, lineCount, matchCount }: Excerpt, isFiltered: boolean): string {
  const all = counted(lineCount, "line");
  const [first] = rows;
  const cut = first && first.key > 0 ? `, shown from line ${first.number}` : "";
  return `${isFiltered ? `${matchCount} matching of ${all}` : all}${cut}`;
}

/** A row that goes on with the line above has no number, and is copied as part of it. */
function textOf(rows: readonly Row[]): string {
  return rows.map(({ text, number }, index) => (rows[index + 1]?.number === number ? text : `${text}\n`)).join("");
}

export function Logs(props: { run: RunName; step: Step; containers: readonly string[] }): ReactNode {
  const { run, step, containers } = props;
  const container = useQuery().get("container") ?? containers[0];
  const path = runPath(run, "logs", { step: step.id, container });
  const [typed, setTyped] = useState("");
  const [filter, setFilter] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setFilter(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  // A step that has not started, or is retried by hand, gets a new log.
  const version = `${step.state === "Pending"} ${step.startedAt} ${filter}`;
  const fold = (earlier: Log | undefined, pieces: LogPiece[]): Log => foldLog(earlier, pieces, filter);
  const { value: log, error, hasEnded } = useStream(path, fold, version);
  const excerpt = useMemo(() => excerptOf(log), [log]);

  const showBody = (): ReactNode => {
    if (excerpt.rows.length > 0) return <Lines key={`${path} ${log?.sought}`} lines={excerpt.rows} />;
    if (excerpt.lineCount > 0) return <Notice icon="search" title="No line matches" />;
    if (log?.missing !== undefined) {
      return (
        <Notice icon="box" title="There is no log">
          <p>
            <Prose>{log.missing}</Prose>
          </p>
        </Notice>
      );
    }
    if (hasEnded) return <Notice icon="box" title="It printed nothing" />;
    return log ? (
      <Notice icon="Pending" title="It has printed nothing yet" />
    ) : (
      <Awaiting what="the log" error={error} />
    );
  };

  return (
    <div className="logs">
      <div className="toolbar">
        <label className="search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Filter lines"
            placeholder="Filter lines"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
        {containers.length > 0 && (
          <select
            aria-label="Container"
            value={container}
            onChange={(event) => replaceQuery({ container: event.target.value })}
          >
            {containers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <CopyButton label="Copy the lines" text={() => textOf(excerpt.rows)} />
      </div>
      {log && <Stale error={error} />}
      {showBody()}
      {log?.origin !== undefined && (
        <footer className="muted small">
          From the {log.origin}: {describeExcerpt(excerpt, log.sought !== "")}
          {!hasEnded && !error && ", following"}
        </footer>
      )}
    </div>
  );
}

function Lines({ lines }: { lines: readonly Row[] }): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const position = useRef({ top: 0, keepsToEnd: true });
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    getItemKey: (index) => lines[index]?.key ?? index,
    estimateSize: () => LINE_HEIGHT,
    overscan: 20,
  });
  const height = list.getTotalSize();
  useLayoutEffect(() => {
    if (position.current.keepsToEnd) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }, [height, lines.at(-1)?.key]);
  const onScroll = (): void => {
    const { scrollTop: top = 0, clientHeight = 0, scrollHeight = 0 } = scroller.current ?? {};
    const isAtEnd = top + clientHeight >= scrollHeight - LINE_HEIGHT;
    position.current = { top, keepsToEnd: isAtEnd || (position.current.keepsToEnd && top >= position.current.top) };
  };
  return (
    <div
      ref={scroller}
      className="log scroller"
      role="log"
      aria-label="Log"
      aria-live="off"
      tabIndex={0}
      onScroll={onScroll}
    >
      <div className="rows" style={{ height }}>
        {list.getVirtualItems().map(({ key, index, start }) => {
          const { number = 0, text, isMatch } = lines[index] ?? {};
          const distance = number - (lines[index - 1]?.number ?? number - 1);
          return (
            <div
              key={key}
              ref={list.measureElement}
              data-index={index}
              data-number={distance > 0 ? number : undefined}
              data-match={isMatch}
              data-gap={distance > 1}
              className="line"
              style={{ top: start }}
            >
              {text}
            </div>
          );
        })}
      </div>
    </div>
  );
}
