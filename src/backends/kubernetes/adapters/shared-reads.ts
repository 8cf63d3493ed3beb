/** Lets many who want the same thing share one read, though never a read that began before they asked. */
export class SharedReads<T> {
  /** For each read under way, the one that follows it, if anyone has asked since. */
  readonly #lines = new Map<string, { readonly current: Promise<T>; next?: Promise<T> }>();

  read(key: string, read: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(key);
    if (!line) return this.#begin(key, read);
    const begin = (): Promise<T> => this.#begin(key, read);
    return (line.next ??= line.current.then(begin, begin));
  }

  #begin(key: string, read: () => Promise<T>): Promise<T> {
    const current = read().finally(() => {
      if (!this.#lines.get(key)?.next) this.#lines.delete(key);
    });
    this.#lines.set(key, { current });
    return current;
  }
}
