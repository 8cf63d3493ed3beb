/** Calls `make` when its result is first needed, and again only if it threw. */
export function once<T extends NonNullable<unknown>>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

interface CacheSize {
  readonly maxEntries: number;
  /** A longer text is not remembered. */
  readonly maxTextLength: number;
}

/** Remembers what a pure function made of recent texts. A loop asks about the same text once for each item. */
export function cached<T extends object>(
  { maxEntries, maxTextLength }: CacheSize,
  compute: (text: string) => T,
): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (text.length > maxTextLength) return compute(text);
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= maxEntries) results.clear();
      results.set(text, (result = compute(text)));
    }
    return result;
  };
}
