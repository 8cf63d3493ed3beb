/** So that a log with no line breaks cannot fill the memory. */
const MAX_TAIL_LENGTH = 16 * 1024 * 1024;

function lastLines(text: string, count = 0): string {
  let start = text.endsWith("\n") ? text.length - 1 : text.length;
  for (let lines = 0; lines < count && start >= 0; lines++)
    start = start === 0 ? -1 : text.lastIndexOf("\n", start - 1);
  return text.slice(start + 1).slice(-MAX_TAIL_LENGTH);
}

/** Keeps the last `count` lines of what comes before the first empty text, and passes on all that comes after it. */
export async function* tailOf(
  texts: AsyncIterable<string> | Iterable<string>,
  count: number | undefined,
): AsyncGenerator<{ text: string }, void, void> {
  let isHolding = count !== undefined;
  let held = "";
  let lengthAfterCut = 0;
  for await (const text of texts) {
    if (isHolding && text !== "") {
      held += text;
      // A cut reads all that is held, so the next one waits until that has doubled.
      if (held.length <= 2 * lengthAfterCut) continue;
      held = lastLines(held, count);
      lengthAfterCut = held.length;
    } else {
      const shown = isHolding ? lastLines(held, count) : text;
      [isHolding, held] = [false, ""];
      if (shown) yield { text: shown };
    }
  }
  const rest = lastLines(held, count);
  if (rest) yield { text: rest };
}
