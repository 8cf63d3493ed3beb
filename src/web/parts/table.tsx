// A table of any length: only the rows in sight exist. Arrow keys move between them.
import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useRef } from "react";
import { rowAfter } from "./keys.ts";

const USUAL_ROW_HEIGHT = 48;

export interface Column<T> {
  readonly title: string;
  /** A track of a CSS grid. */
  readonly width: string;
  readonly cell: (row: T) => ReactNode;
}

interface TableProps<T> {
  readonly label: string;
  readonly rows: readonly T[];
  readonly keyOf: (row: T) => string;
  readonly columns: readonly Column<T>[];
}

export function Table<T>({ label, rows, keyOf, columns }: TableProps<T>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: (index) => keyOf(rows[index] as T),
    estimateSize: () => USUAL_ROW_HEIGHT,
    overscan: 8,
  });
  const gridTemplateColumns = columns.map(({ width }) => width).join(" ");
  const move = (event: KeyboardEvent): void => {
    const from = document.activeElement?.closest<HTMLElement>("[data-index]")?.dataset["index"];
    const to = rowAfter(event.key, Number(from ?? -1), rows.length);
    const link = scroller.current?.querySelector<HTMLElement>(`[data-index="${to}"] a`);
    if (!link) return;
    event.preventDefault();
    link.focus();
  };
  return (
    <div
      ref={scroller}
      className="table"
      role="table"
      aria-label={label}
      aria-rowcount={rows.length + 1}
      tabIndex={0}
      onKeyDown={move}
    >
      <div className="row heading" role="row" style={{ gridTemplateColumns }}>
        {columns.map(({ title }) => (
          <span key={title} role="columnheader">
            {title}
          </span>
        ))}
      </div>
      <div className="rows" role="rowgroup" style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ key, index, start }) => (
          <div
            key={key}
            ref={list.measureElement}
            data-index={index}
            className="row"
            role="row"
            aria-rowindex={index + 2}
            style={{ top: start, gridTemplateColumns }}
          >
            {columns.map(({ title, cell }) => (
              <div key={title} role="cell">
                {cell(rows[index] as T)}
              </div>
            ))}
          </div>
        ))}
      </div>
    </div>
  );
}
