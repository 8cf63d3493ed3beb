// Every step and attempt as a bar in time. It is also the run's outline, for searching and for the keyboard.
import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useEffect, useMemo, useRef } from "react";
import { navigate } from "wouter/use-browser-location";
import { formatSpan } from "../../util/words.ts";
import type { RunHeader } from "../../views/details.ts";
import { printable } from "../../views/printable.ts";
import type { Step } from "../../views/tree/gathering.ts";
import type { Folding } from "../data/folding.ts";
import { addressWith, choosing, replaceQuery, useQuery } from "../data/query.ts";
import { type Branch, hasFailed, isLive, isSingle, type Tree } from "../data/tree.ts";
import { Choice, SearchField } from "../parts/filters.tsx";
import { Icon } from "../parts/icon.tsx";
import { rowAfter } from "../parts/keys.ts";
import { Notice } from "../parts/notice.tsx";
import { StateMark, Tally } from "../parts/state.tsx";
import { useNow } from "../parts/time.tsx";
import type { GraphProps } from "./graph/graph.tsx";
import { StepLine } from "./step-line.tsx";

const ROW_HEIGHT = 32;
const INDENT = 18;
const MAX_INDENTS = 8;
const MAX_TICKS = 6;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];

const STATES: readonly { value: string; label: string; test: (step: Step) => boolean }[] = [
  { value: "", label: "All", test: () => true },
  { value: "active", label: "Active", test: ({ state }) => isLive(state) },
  { value: "failed", label: "Failed", test: ({ state }) => hasFailed(state) },
];

interface Span {
  readonly start: number;
  readonly length: number;
}

interface TimelineProps extends GraphProps {
  readonly header: RunHeader;
}

function flatten(branches: readonly Branch[], folding: Folding): Branch[] {
  return branches.flatMap((branch) => [branch, ...flatten(folding.shownOf(branch), folding)]);
}

/** The steps that pass, with the groups that hold them. */
function search(branches: readonly Branch[], passes: (step: Step) => boolean): Branch[] {
  return branches.flatMap((branch) => {
    const inner = isSingle(branch) ? [] : search(branch.members, passes);
    return inner.length > 0 || passes(branch.step) ? [branch, ...inner] : [];
  });
}

export function Timeline(props: TimelineProps): ReactNode {
  const { tree, folding } = props;
  const query = useQuery();
  const text = (query.get("q") ?? "").toLowerCase();
  const state = query.get("state") ?? "";
  const { rows, choices } = useMemo(() => {
    const isNamed = ({ name }: Step): boolean => name.toLowerCase().includes(text);
    const found = search(tree.top, isNamed).filter(isSingle);
    const test = STATES.find(({ value }) => value === state)?.test ?? (() => true);
    return {
      rows: text || state ? search(tree.top, (step) => isNamed(step) && test(step)) : flatten(tree.top, folding),
      choices: STATES.map((each) => ({ ...each, count: found.filter(({ step }) => each.test(step)).length })),
    };
  }, [tree, folding, text, state]);
  return (
    <div className="view">
      <div className="toolbar">
        <SearchField label="Filter steps" />
        <Choice name="state" choices={choices} />
      </div>
      {rows.length === 0 ? (
        <Notice icon="search" title="No step matches" />
      ) : (
        <Rows {...props} rows={rows} canFold={!text && !state} />
      )}
    </div>
  );
}

/** Teardowns come after the run's own end. Undefined while anything goes on. */
function endOf({ finishedAt }: RunHeader, { top }: Tree): number | undefined {
  if (finishedAt === undefined) return undefined;
  const later = top.map(({ step }) => step).filter(({ startedAt = 0 }) => startedAt >= finishedAt);
  if (later.some(({ state }) => state === "Running")) return undefined;
  return later.reduce((end, step) => Math.max(end, step.finishedAt ?? end), finishedAt);
}

function Rows(props: TimelineProps & { rows: Branch[]; canFold: boolean }): ReactNode {
  const { tree, rows, folding, chosenId, header, canFold } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const end = useNow(endOf(header, tree));
  // What succeeded before a retry is older than the run's new start.
  const start = tree.top.reduce((time, { step }) => Math.min(time, step.startedAt ?? time), header.startedAt ?? end);
  const span = { start, length: Math.max(end - start, 1000) };
  const chosenIndex = rows.findIndex(({ step }) => step.id === chosenId);
  useEffect(() => {
    if (chosenIndex >= 0) list.scrollToIndex(chosenIndex);
  }, [chosenId]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const chosen = rows[chosenIndex];
    const target = rows[rowAfter(event.key, chosenIndex, rows.length) ?? -1];
    if (target) replaceQuery(choosing(target.step.id));
    else if (!chosen || !/^Arrow(Left|Right)$/.test(event.key)) return;
    else if (chosen.members.length > 0 && folding.isOpen(chosen) === (event.key === "ArrowLeft"))
      folding.toggle(chosen);
    else if (event.key === "ArrowLeft" && chosen.step.parent) replaceQuery(choosing(chosen.step.parent));
    event.preventDefault();
  };

  return (
    <div className="timeline">
      <Axis span={span} />
      <div
        ref={scroller}
        className="scroller"
        role="tree"
        aria-label="Steps"
        tabIndex={0}
        aria-activedescendant={chosenIndex < 0 ? undefined : `row-${chosenIndex}`}
        onKeyDown={onKeyDown}
      >
        <div className="rows" style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start: top }) => {
            const branch = rows[index] as Branch;
            const { step, members, depth } = branch;
            const isOpen = canFold && members.length > 0 ? folding.isOpen(branch) : undefined;
            return (
              <div
                key={step.id}
                id={`row-${index}`}
                className="lane"
                role="treeitem"
                aria-level={depth + 1}
                aria-selected={index === chosenIndex}
                aria-expanded={isOpen}
                style={{ top }}
                onClick={() => navigate(addressWith(choosing(step.id)))}
              >
                <span className="lane-name" style={{ paddingLeft: INDENT * Math.min(depth, MAX_INDENTS) }}>
                  <span
                    className="twisty"
                    onClick={(event) => {
                      if (isOpen === undefined) return;
                      event.stopPropagation();
                      folding.toggle(branch);
                    }}
                  >
                    {isOpen !== undefined && <Icon name="chevron" />}
                  </span>
                  <StateMark state={step.state} />
                  <span className="clip" title={step.name}>
                    {printable(step.name)}
                  </span>
                </span>
                <Bars branch={branch} span={span} />
                <span className="muted small clip">
                  {isSingle(branch) ? <StepLine branch={branch} /> : <Tally counts={branch.counts} />}
                </span>
              </div>
            );
          })}
        </div>
      </div>
    </div>
  );
}

function Bars({ branch, span }: { branch: Branch; span: Span }): ReactNode {
  const parts = branch.step.kind === "attempts" && branch.members.length > 0 ? branch.members : [branch];
  const shareOf = (time: number): number => Math.min(100, (100 * (time - span.start)) / span.length);
  return (
    <span className="track" data-group={!isSingle(branch)}>
      {parts.map(({ step: { id, state, startedAt, finishedAt = Infinity } }) => {
        if (startedAt === undefined) return undefined;
        const style = { left: `${shareOf(startedAt)}%`, width: `${shareOf(finishedAt) - shareOf(startedAt)}%` };
        return <span key={id} className="bar" data-state={state} style={style} />;
      })}
    </span>
  );
}

function Axis({ span: { length } }: { span: Span }): ReactNode {
  const least = length / 1000 / MAX_TICKS;
  const stepMs = 1000 * (TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86_400) * 86_400);
  const ticks = Array.from({ length: Math.floor(length / stepMs) + 1 }, (_, index) => index * stepMs);
  return (
    <div className="lane axis" aria-hidden="true">
      <span>Step</span>
      <span className="track">
        {ticks.map((ms) => (
          <span key={ms} className="tick number" style={{ left: `${(100 * ms) / length}%` }}>
            {ms === 0 ? "0" : formatSpan(ms)}
          </span>
        ))}
      </span>
    </div>
  );
}
