/** Lets callers share one read of the same key, but never one that began before they asked, which could be stale. */
export class SharedReads<T> {
  /** For each read under way, the one that follows it, if anyone has asked since. */
  readonly #reads = new Map<string, { readonly current: Promise<T>; next?: Promise<T> }>();

  read(key: string, read: () => Promise<T>): Promise<T> {
    const running = this.#reads.get(key);
    if (!running) return this.#begin(key, read);
    const begin = (): Promise<T> => this.#begin(key, read);
    return (running.next ??= running.current.then(begin, begin));
  }

  #begin(key: string, read: () => Promise<T>): Promise<T> {
    const current = read().finally(() => {
      if (!this.#reads.get(key)?.next) this.#reads.delete(key);
    });
    this.#reads.set(key, { current });
    return current;
  }
}
