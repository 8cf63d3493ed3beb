/** Calls `make` when its result is first needed, and again only if it threw. */
export function once<T extends NonNullable<unknown>>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

/** Callers share one promise, and the first to come after its rejection makes another. */
export function onceFulfilled<T>(make: () => Promise<T>): () => Promise<T> {
  let making: Promise<T> | undefined;
  return () =>
    (making ??= make().catch((error: unknown) => {
      making = undefined;
      throw error;
    }));
}

/** Computes the result for each key once. */
export function memoize<Key, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as Result;
  };
}

/** The same, but a result is kept only as long as its key lives. An undefined one is computed again. */
export function memoizeWeakly<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new WeakMap<Key, Result>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) results.set(key, (result = compute(key)));
    return result;
  };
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
