import type { LogPiece } from "./source.ts";

/** So that a log with no line breaks cannot fill the memory. */
const MAX_TAIL_LENGTH = 16 * 1024 * 1024;

function lastLines(text: string, count: number): string {
  let start = text.endsWith("\n") ? text.length - 1 : text.length;
  for (let lines = 0; lines < count && start >= 0; lines++)
    start = start === 0 ? -1 : text.lastIndexOf("\n", start - 1);
  return text.slice(start + 1).slice(-MAX_TAIL_LENGTH);
}

/** Keeps the last `count` lines of what comes before the first empty text, and passes on all that comes after it. */
export async function* tailOf(
  texts: AsyncIterable<string> | Iterable<string>,
  count: number | undefined,
): AsyncGenerator<LogPiece, void, void> {
  let held = count === undefined ? undefined : "";
  for await (const text of texts) {
    if (held !== undefined && text !== "") {
      held = lastLines(held + text, count ?? 0);
      continue;
    }
    if (held || text) yield { text: held || text };
    held = undefined;
  }
  if (held) yield { text: held };
}
