/** So that a log with no line breaks cannot fill the memory. */
const MAX_TAIL_LENGTH = 16 * 1024 * 1024;

function lastLines(text: string, count: number): string {
  let start = text.endsWith("\n") ? text.length - 1 : text.length;
  for (let lines = 0; lines < count && start >= 0; lines++)
    start = start === 0 ? -1 : text.lastIndexOf("\n", start - 1);
  return text.slice(start + 1).slice(-MAX_TAIL_LENGTH);
}

/** The pieces of a log in which its last lines can lie. Adding one costs nothing for those that are held. */
class Tail {
  readonly #count: number;
  readonly #pieces: { text: string; breaks: number }[] = [];
  #length = 0;
  #breaks = 0;

  constructor(count: number) {
    this.#count = count;
  }

  get text(): string {
    return lastLines(this.#pieces.map(({ text }) => text).join(""), this.#count);
  }

  add(text: string): void {
    const breaks = text.split("\n").length - 1;
    this.#pieces.push({ text, breaks });
    this.#length += text.length;
    this.#breaks += breaks;
    for (let oldest = this.#pieces[0]; oldest; oldest = this.#pieces[0]) {
      const [lengthAfter, breaksAfter] = [this.#length - oldest.text.length, this.#breaks - oldest.breaks];
      if (lengthAfter < MAX_TAIL_LENGTH && breaksAfter <= this.#count) return;
      this.#pieces.shift();
      [this.#length, this.#breaks] = [lengthAfter, breaksAfter];
    }
  }
}

/** Keeps the last `count` lines of what comes before the first empty text, and passes on all that comes after it. */
export async function* tailOf(
  texts: AsyncIterable<string> | Iterable<string>,
  count: number | undefined,
): AsyncGenerator<{ text: string }, void, void> {
  let tail = count === undefined ? undefined : new Tail(count);
  for await (const text of texts) {
    if (tail && text !== "") {
      tail.add(text);
      continue;
    }
    const shown = tail?.text ?? text;
    tail = undefined;
    if (shown) yield { text: shown };
  }
  const rest = tail?.text;
  if (rest) yield { text: rest };
}
