// A step's log. It keeps to its end until the reader scrolls up.
import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useLayoutEffect, useMemo, useRef, useState } from "react";
import { counted } from "../../../../reading/words.ts";
import { MAX_LOG_LINES, type RunName, type Step } from "../../../protocol.ts";
import { runPath } from "../../data/client.ts";
import { useStream } from "../../data/hooks.ts";
import { replaceQuery, useQuery } from "../../data/query.ts";
import { Icon } from "../../parts/icon.tsx";
import { Awaiting, Notice, Stale } from "../../parts/notice.tsx";
import { CopyButton, Prose } from "../../parts/text.tsx";
import { foldLog, shownLine } from "./log-lines.ts";

const LINE_HEIGHT = 20;

interface Line {
  readonly number: number;
  readonly text: string;
}

export function Logs({
  run,
  step,
  containers,
}: {
  run: RunName;
  step: Step;
  containers: readonly string[];
}): ReactNode {
  const container = useQuery().get("container") ?? containers[0];
  const path = runPath(run, "logs", { step: step.id, container });
  // A step that has not started, or is retried by hand, gets a new log.
  const { value: log, error, hasEnded } = useStream(path, foldLog, `${step.state === "Pending"} ${step.startedAt}`);
  const [sought, setSought] = useState("");
  const all = useMemo(() => {
    const { lines = [], droppedCount = 0 } = log ?? {};
    return (lines.at(-1) === "" ? lines.slice(0, -1) : lines).map((text, index) => ({
      number: droppedCount + index + 1,
      text,
    }));
  }, [log]);
  const found = sought ? all.filter(({ text }) => shownLine(text).toLowerCase().includes(sought.toLowerCase())) : all;

  const showBody = (): ReactNode => {
    if (found.length > 0) return <Lines key={path} lines={found} />;
    if (all.length > 0) return <Notice icon="search" title="No line matches" />;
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
            value={sought}
            onChange={(event) => setSought(event.target.value)}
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
        <CopyButton label="Copy the lines" text={() => found.map(({ text }) => `${shownLine(text)}\n`).join("")} />
      </div>
      {log && <Stale error={error} />}
      {showBody()}
      {log?.origin !== undefined && (
        <footer className="muted small">
          {all.length >= MAX_LOG_LINES && "The last "}
          {counted(all.length, "line")} from the {log.origin}
          {!hasEnded && !error && ", following"}
        </footer>
      )}
    </div>
  );
}

function Lines({ lines }: { lines: readonly Line[] }): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const position = useRef({ top: 0, keepsToEnd: true });
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    getItemKey: (index) => lines[index]?.number ?? index,
    estimateSize: () => LINE_HEIGHT,
    overscan: 20,
  });
  const height = list.getTotalSize();
  useLayoutEffect(() => {
    if (position.current.keepsToEnd) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }, [height, lines.at(-1)?.number]);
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
        {list.getVirtualItems().map(({ key, index, start }) => (
          <div
            key={key}
            ref={list.measureElement}
            data-index={index}
            data-number={lines[index]?.number}
            className="line"
            style={{ top: start }}
          >
            {shownLine(lines[index]?.text ?? "")}
          </div>
        ))}
      </div>
    </div>
  );
}
