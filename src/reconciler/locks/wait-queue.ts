// Waiters in the order in which they are served.

export interface Rank {
  readonly priority: number;
  readonly createdAt: number;
  /** Creation times are whole seconds. The name settles a tie between runs the same way after a restart. */
  readonly runName: string;
  /** The order of arrival, which settles a tie within a run. */
  readonly serial: number;
}

/** One order for all lines, so that two waiters can never each be ahead of the other. */
export function precedes(a: Rank, b: Rank): boolean {
  if (a.priority !== b.priority) return a.priority > b.priority;
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt;
  return a.runName === b.runName ? a.serial < b.serial : a.runName < b.runName;
}

/** A binary heap from which any member can be taken in logarithmic time. */
export class WaitQueue<Waiter extends Rank> {
  readonly #heap: Waiter[] = [];
  readonly #positions = new Map<Waiter, number>();

  get first(): Waiter | undefined {
    return this.#heap[0];
  }

  /** In the order of arrival. */
  members(): Waiter[] {
    return [...this.#positions.keys()];
  }

  add(waiter: Waiter): void {
    this.#settle(waiter, this.#heap.length);
  }

  remove(waiter: Waiter): void {
    const position = this.#positions.get(waiter);
    if (position === undefined) return;
    this.#positions.delete(waiter);
    const last = this.#heap.pop();
    if (last && last !== waiter) this.#settle(last, position);
  }

  #settle(waiter: Waiter, start: number): void {
    let position = start;
    for (let next = this.#towards(waiter, position); next; next = this.#towards(waiter, position)) {
      this.#put(next.displaced, position);
      position = next.position;
      this.#heap[position] = waiter;
    }
    this.#put(waiter, position);
  }

  /** The parent or child with which a waiter at this position must change places. */
  #towards(waiter: Waiter, position: number): { position: number; displaced: Waiter } | undefined {
    const above = (position - 1) >> 1;
    const parent = this.#heap[above];
    if (parent && precedes(waiter, parent)) return { position: above, displaced: parent };
    const [left, right] = [this.#heap[2 * position + 1], this.#heap[2 * position + 2]];
    const child = left && right && precedes(right, left) ? right : left;
    if (!child || !precedes(child, waiter)) return undefined;
    return { position: 2 * position + (child === left ? 1 : 2), displaced: child };
  }

  #put(waiter: Waiter, position: number): void {
    this.#heap[position] = waiter;
    this.#positions.set(waiter, position);
  }
}
