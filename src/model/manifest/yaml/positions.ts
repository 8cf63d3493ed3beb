/** Lines and columns count from 1. */
interface Position {
  readonly line: number;
  readonly column: number;
  readonly lineText: string;
}

/** Finds lines only as far as it is asked, since a file that is refused for its length may have millions. */
export function positionsIn(text: string): (offset: number) => Position {
  const lineStarts = [0];
  const { length } = text.trimEnd();
  const endOfLine = (start: number): number => {
    const end = text.indexOf("\n", start);
    return end < 0 ? text.length : end;
  };
  let searchedTo = endOfLine(0);
  return (rawOffset) => {
    const offset = Math.min(rawOffset, length);
    for (; searchedTo < offset; searchedTo = endOfLine(searchedTo + 1)) lineStarts.push(searchedTo + 1);
    let [low, high] = [0, lineStarts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    const start = lineStarts[low] ?? 0;
    return { line: low + 1, column: offset - start + 1, lineText: text.slice(start, endOfLine(start)) };
  };
}
