const MAX_ENTRIES = 1024;
const MAX_KEY_LENGTH = 4096;

/** Remembers what a pure function made of recent short texts. A loop asks about the same text once for each item. */
export function cached<T extends object>(compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (text.length > MAX_KEY_LENGTH) return compute(text);
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= MAX_ENTRIES) results.clear();
      results.set(text, (result = compute(text)));
    }
    return result;
  };
}
