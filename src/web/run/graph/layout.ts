// The whole graph: a card for each piece of work, and around each group a frame that is laid out by itself.
import type { Folding } from "../../data/folding.ts";
import { type Branch, isSingle } from "../../data/tree.ts";
import { arrange, type Arrangement, type Link, type Point, type Size } from "./columns.ts";

const CARD: Size = { width: 176, height: 52 };
const FRAME_PADDING = 12;

export interface Rect extends Point, Size {}

export interface Box extends Rect {
  readonly branch: Branch;
}

export interface Edge extends Link {
  readonly bounds: Rect;
}

export interface Layout extends Size {
  /** A frame comes before what it holds. */
  readonly boxes: readonly Box[];
  readonly edges: readonly Edge[];
}

interface Shape extends Size {
  readonly branch: Branch;
  readonly content: Content | undefined;
}

interface Content extends Arrangement {
  readonly shapes: readonly Shape[];
}

function contentOf(branches: readonly Branch[], isLinked: boolean, folding: Omit<Folding, "toggle">): Content {
  const shapes = branches.map((branch): Shape => {
    if (isSingle(branch)) return { branch, content: undefined, ...CARD };
    const shown = folding.shownOf(branch);
    const content = shown.length > 0 ? contentOf(shown, folding.isOpen(branch), folding) : undefined;
    const width = (content ?? CARD).width + 2 * FRAME_PADDING;
    return { branch, content, width, height: CARD.height + (content ? content.height + FRAME_PADDING : 0) };
  });
  const items = shapes.map(({ branch: { step, layer }, width, height }) => {
    return { id: step.id, layer, after: isLinked ? step.after : [], width, height };
  });
  return { ...arrange(items), shapes };
}

function boundsOf(points: readonly Point[]): Rect {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

export function layOut(top: readonly Branch[], folding: Omit<Folding, "toggle">): Layout {
  const boxes: Box[] = [];
  const edges: Edge[] = [];
  const place = ({ shapes, corners, links }: Content, origin: Point): void => {
    const moved = ({ x, y }: Point): Point => ({ x: x + origin.x, y: y + origin.y });
    for (const link of links) {
      const points = link.points.map(moved);
      edges.push({ ...link, points, bounds: boundsOf(points) });
    }
    for (const { branch, content, width, height } of shapes) {
      const { x, y } = moved(corners.get(branch.step.id) ?? { x: 0, y: 0 });
      boxes.push({ branch, x, y, width, height });
      if (content) place(content, { x: x + FRAME_PADDING, y: y + CARD.height });
    }
  };
  const whole = contentOf(top, true, folding);
  place(whole, { x: 0, y: 0 });
  return { boxes, edges, width: whole.width, height: whole.height };
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

export function pathOf({ points }: Edge): string {
  const parts = points.map(({ x, y }, index) => {
    const previous = points[index - 1];
    if (!previous) return `M${x} ${y}`;
    const middle = (previous.x + x) / 2;
    return previous.y === y ? `H${x}` : `C${middle} ${previous.y} ${middle} ${y} ${x} ${y}`;
  });
  return `${parts.join("")}m-5 -3.5l5 3.5l-5 3.5`;
}

/** The box that an arrow key leads to. Straying from the key's direction costs more than distance along it. */
export function neighbourOf(boxes: readonly Box[], from: Box, [dx, dy]: readonly [number, number]): Box | undefined {
  let best: { box: Box; cost: number } | undefined;
  for (const box of boxes) {
    const along = (box.x - from.x) * dx + (box.y - from.y) * dy;
    const aside = Math.abs((box.x - from.x) * dy + (box.y - from.y) * dx);
    const cost = along + 2 * aside;
    if (along > 2 * FRAME_PADDING && cost < (best?.cost ?? Infinity)) best = { box, cost };
  }
  return best?.box;
}
