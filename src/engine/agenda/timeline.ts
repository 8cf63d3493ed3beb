/** A binary heap that gives the earliest entry first. */
export class Timeline<T extends { readonly at: number }> {
  readonly #heap: T[] = [];

  get earliest(): T | undefined {
    return this.#heap[0];
  }

  add(entry: T): void {
    let index = this.#heap.length;
    for (;;) {
      const parentIndex = (index - 1) >> 1;
      const parent = this.#heap[parentIndex];
      if (parent === undefined || parent.at <= entry.at) break;
      this.#heap[index] = parent;
      index = parentIndex;
    }
    this.#heap[index] = entry;
  }

  dropEarliest(): void {
    const last = this.#heap.pop();
    if (last === undefined || this.#heap.length === 0) return;
    let index = 0;
    for (;;) {
      const left = 2 * index + 1;
      const childIndex = (this.#heap[left + 1]?.at ?? Infinity) < (this.#heap[left]?.at ?? Infinity) ? left + 1 : left;
      const child = this.#heap[childIndex];
      if (child === undefined || child.at >= last.at) break;
      this.#heap[index] = child;
      index = childIndex;
    }
    this.#heap[index] = last;
  }
}
