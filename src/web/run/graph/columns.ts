// Places siblings from left to right, in about linear time: a column for each layer, and each box as near to the
// middle of what it follows as its neighbours allow.

const COLUMN_GAP = 48;
/** An edge arrives level, so that its arrow points at the box. */
const ARROW_LENGTH = 8;
const ROW_GAP = 12;
const MAX_STACK = 8;
const MAX_GRID_COLUMNS = 4;
/** Past this, a long edge runs straight, behind whatever is in its way. */
const MAX_LANES = 10_000;

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Item extends Size {
  readonly id: string;
  readonly layer: number;
  readonly after: readonly string[];
}

export interface Link {
  readonly from: string;
  readonly to: string;
  /** Pairs of points. The line is level within a pair, and curves from one to the next. */
  readonly points: readonly Point[];
}

export interface Arrangement extends Size {
  readonly corners: ReadonlyMap<string, Point>;
  readonly links: readonly Link[];
}

/** A box, or a lane: the room in a column for an edge that passes through it. */
interface Slot extends Size {
  readonly layer: number;
  readonly sources: Slot[];
  x: number;
  y: number;
  /** The lane that carries its edges into the next column. */
  lane?: Slot;
}

function middleOf({ y, height }: Slot): number {
  return y + height / 2;
}

function grid(items: readonly Item[]): Arrangement {
  const columnCount = Math.min(MAX_GRID_COLUMNS, Math.ceil(items.length / MAX_STACK));
  const cellWidth = items.reduce((widest, { width }) => Math.max(widest, width), 0) + ROW_GAP;
  const corners = new Map<string, Point>();
  let y = 0;
  for (let first = 0; first < items.length; first += columnCount) {
    const row = items.slice(first, first + columnCount);
    for (const [column, { id }] of row.entries()) corners.set(id, { x: column * cellWidth, y });
    y += Math.max(...row.map(({ height }) => height)) + ROW_GAP;
  }
  return { corners, links: [], width: columnCount * cellWidth - ROW_GAP, height: y - ROW_GAP };
}

/** Slots that would overlap join into a block, which sits at the mean of what its members want. */
function stack(column: readonly Slot[]): void {
  const wishOf = ({ sources }: Slot): number =>
    sources.reduce((sum, source) => sum + middleOf(source) / sources.length, 0);
  const wishes = column.map((slot) => ({ slot, wish: wishOf(slot) })).sort((a, b) => a.wish - b.wish);
  const blocks: { count: number; topSum: number; height: number }[] = [];
  for (const { slot, wish } of wishes) {
    let block = { count: 1, topSum: wish - slot.height / 2, height: slot.height + ROW_GAP };
    for (let above = blocks.at(-1); above; above = blocks.at(-1)) {
      if (above.topSum / above.count + above.height <= block.topSum / block.count) break;
      blocks.pop();
      const topSum = above.topSum + block.topSum - block.count * above.height;
      block = { count: above.count + block.count, topSum, height: above.height + block.height };
    }
    blocks.push(block);
  }
  let first = 0;
  for (const { count, topSum } of blocks) {
    let y = Math.round(topSum / count);
    for (const { slot } of wishes.slice(first, (first += count))) {
      slot.y = y;
      y += slot.height + ROW_GAP;
    }
  }
}

export function arrange(items: readonly Item[]): Arrangement {
  const columns: Slot[][] = [];
  const addSlot = (layer: number, { width, height }: Size, sources: Slot[]): Slot => {
    const slot = { layer, width, height, sources, x: 0, y: 0 };
    (columns[layer] ??= []).push(slot);
    return slot;
  };
  const slots = new Map(items.map((item) => [item.id, addSlot(item.layer, item, [])]));

  let room = MAX_LANES;
  const routes = items.flatMap(({ id: to, after, layer }) =>
    after.flatMap((from) => {
      let last = slots.get(from);
      if (!last) return [];
      const route = [last];
      for (; last.layer + 1 < layer && room > 0; room--) {
        last = last.lane ??= addSlot(last.layer + 1, { width: 0, height: 0 }, [last]);
        route.push(last);
      }
      slots.get(to)?.sources.push(last);
      return { from, to, route };
    }),
  );
  if (routes.length === 0) return grid(items);

  const columnWidths = columns.map((column) => column.reduce((widest, { width }) => Math.max(widest, width), 0));
  let x = 0;
  let [top, bottom] = [Infinity, -Infinity];
  columns.forEach((column, layer) => {
    stack(column);
    for (const slot of column) {
      slot.x = x;
      [top, bottom] = [Math.min(top, slot.y), Math.max(bottom, slot.y + slot.height)];
    }
    x += (columnWidths[layer] ?? 0) + COLUMN_GAP;
  });

  const across = (slot: Slot, width: number): Point[] =>
    [slot.width, width].map((offset) => ({ x: slot.x + offset, y: middleOf(slot) - top }));
  const links = routes.map(({ from, to, route }) => {
    const target = slots.get(to);
    const way = route.flatMap((slot) => across(slot, columnWidths[slot.layer] ?? 0));
    return { from, to, points: target ? [...way, ...across({ ...target, width: -ARROW_LENGTH }, 0)] : way };
  });
  const corners = new Map(Array.from(slots, ([id, slot]) => [id, { x: slot.x, y: slot.y - top }]));
  return { corners, links, width: x - COLUMN_GAP, height: bottom - top };
}
