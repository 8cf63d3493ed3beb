/** A binary heap from which any member can be removed in logarithmic time. */
export class Heap<T extends object> {
  readonly #precedes: (a: T, b: T) => boolean;
  readonly #members: T[] = [];
  readonly #positions = new Map<T, number>();

  constructor(precedes: (a: T, b: T) => boolean) {
    this.#precedes = precedes;
  }

  get first(): T | undefined {
    return this.#members[0];
  }

  /** In the order in which they were added. */
  members(): T[] {
    return [...this.#positions.keys()];
  }

  add(member: T): void {
    this.#sift(member, this.#members.length);
  }

  remove(member: T): void {
    const position = this.#positions.get(member);
    if (position === undefined) return;
    this.#positions.delete(member);
    const last = this.#members.pop();
    if (last && last !== member) this.#sift(last, position);
  }

  /** Puts the member at this position, and moves it up or down until it is in order. */
  #sift(member: T, position: number): void {
    this.#put(member, position);
    const above = (position - 1) >> 1;
    const left = 2 * position + 1;
    const child = this.#isBefore(left + 1, left) ? left + 1 : left;
    const next = this.#isBefore(position, above) ? above : this.#isBefore(child, position) ? child : position;
    const displaced = this.#members[next];
    if (!displaced || next === position) return;
    this.#put(displaced, position);
    this.#sift(member, next);
  }

  #isBefore(position: number, other: number): boolean {
    const [a, b] = [this.#members[position], this.#members[other]];
    return a !== undefined && b !== undefined && this.#precedes(a, b);
  }

  #put(member: T, position: number): void {
    this.#members[position] = member;
    this.#positions.set(member, position);
  }
}
