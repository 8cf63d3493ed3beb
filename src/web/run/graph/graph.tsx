// A run as a graph. Only what is in sight is drawn.
import { type KeyboardEvent, memo, type ReactNode, useEffect, useMemo, useRef } from "react";
import { Link } from "wouter";
import { printable } from "../../../views/printable.ts";
import type { Folding } from "../../data/folding.ts";
import { addressWith, choosing, replaceQuery } from "../../data/query.ts";
import { hasFailed, isLive, isSingle, type Tree } from "../../data/tree.ts";
import { Icon, IconButton } from "../../parts/icon.tsx";
import { StateMark, Tally } from "../../parts/state.tsx";
import { StepLine } from "../step-line.tsx";
import { type Box, layOut, neighbourOf, overlaps, pathOf } from "./layout.ts";
import { useViewport } from "./viewport.ts";

const ZOOM_STEP = 1.25;
const DIRECTIONS: Partial<Record<string, readonly [number, number]>> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export interface GraphProps {
  readonly tree: Tree;
  readonly folding: Folding;
  readonly chosenId: string | undefined;
}

export function Graph({ tree, folding, chosenId }: GraphProps): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const layout = useMemo(() => layOut(tree.top, folding), [tree, folding]);
  const { zoom, extent, origin, inSight, zoomBy, fit, reveal, drag } = useViewport(scroller, layout);
  const { boxes } = layout;
  // An attempt has no box of its own.
  const boxOf = (id: string | undefined): Box | undefined => boxes.find(({ branch }) => branch.step.id === id);
  const chosen = boxOf(chosenId) ?? boxOf(tree.byId.get(chosenId ?? "")?.step.parent);
  const markedId = chosen?.branch.step.id;

  const isMeasured = useRef(false);
  useEffect(() => {
    const needsAttention = ({ branch }: Box): boolean =>
      isSingle(branch) && (hasFailed(branch.step.state) || isLive(branch.step.state));
    const subject = chosen ?? (isMeasured.current ? undefined : (boxes.find(needsAttention) ?? boxes[0]));
    if (subject) reveal(subject);
    // The zoom is settled only in the frame after the first.
    const frame = requestAnimationFrame(() => (isMeasured.current = true));
    return () => cancelAnimationFrame(frame);
  }, [markedId, inSight.width]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const direction = DIRECTIONS[event.key];
    if (direction) {
      const next = chosen ? neighbourOf(boxes, chosen, direction) : boxes[0];
      if (next) replaceQuery(choosing(next.branch.step.id));
      // A card that has the focus may be about to leave the page.
      scroller.current?.focus();
    } else if (event.key === "Enter" && event.target === scroller.current && chosen) folding.toggle(chosen.branch);
    else return;
    event.preventDefault();
  };

  const edges = layout.edges.filter(({ bounds }) => overlaps(bounds, inSight));
  const markedEdges = edges.filter(({ from, to }) => from === markedId || to === markedId);
  return (
    <div className="graph">
      <div
        ref={scroller}
        className="scroller"
        role="group"
        aria-label="Graph of the steps"
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div className="canvas" style={extent} onPointerMove={drag}>
          <div className="drawing" style={{ transform: `translate(${origin.x}px, ${origin.y}px) scale(${zoom})` }}>
            <svg className="edges" aria-hidden="true">
              <path d={edges.map(pathOf).join("")} />
              <path className="marked" d={markedEdges.map(pathOf).join("")} />
            </svg>
            {boxes
              .filter((box) => overlaps(box, inSight))
              .map((box) => (
                <Card
                  key={box.branch.step.id}
                  box={box}
                  folding={folding}
                  isChosen={box === chosen}
                  address={addressWith(choosing(box.branch.step.id))}
                />
              ))}
          </div>
        </div>
      </div>
      <div className="zoom">
        <IconButton icon="minus" label="Zoom out" onClick={() => zoomBy(1 / ZOOM_STEP)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => zoomBy(ZOOM_STEP)} />
        <IconButton icon="fit" label="Fit to the window" onClick={fit} />
      </div>
    </div>
  );
}

interface CardProps {
  readonly box: Box;
  readonly folding: Folding;
  readonly isChosen: boolean;
  readonly address: string;
}

/** Scrolling renders only the cards that come into sight. */
const Card = memo(function Card({ box, folding, isChosen, address }: CardProps): ReactNode {
  const { branch, x, y, width, height } = box;
  const { step } = branch;
  const isFrame = !isSingle(branch);
  const name = printable(step.name);
  return (
    <div
      className={isFrame ? "card frame" : "card"}
      data-state={step.state}
      data-chosen={isChosen}
      style={{ left: x, top: y, width, height }}
    >
      <Link href={address} tabIndex={-1} draggable={false} title={name} aria-current={isChosen}>
        <StateMark state={step.state} />
        <span className="card-name clip">{name}</span>
        <span className="muted small clip">
          {isFrame ? <Tally counts={branch.counts} /> : <StepLine branch={branch} />}
        </span>
      </Link>
      {isFrame && (
        <button
          className="icon-button twisty"
          tabIndex={-1}
          aria-label={`Show all of ${name}`}
          title={folding.isOpen(branch) ? "Fold" : "Show all"}
          aria-expanded={folding.isOpen(branch)}
          onClick={() => folding.toggle(branch)}
        >
          <Icon name="chevron" />
        </button>
      )}
    </div>
  );
});
