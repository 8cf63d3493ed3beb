/** Looking further would make a huge, broken manifest slow to reject. */
const MAX_CANDIDATES = 2000;
const MAX_NAME_LENGTH = 256;
const MAX_DISTANCE = 3;

/** The candidate that `name` is most likely a misspelling of, if any is close. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  let best: string | undefined;
  let bestDistance = MAX_DISTANCE + 1;
  let seen = 0;
  for (const candidate of candidates) {
    if (++seen > MAX_CANDIDATES) break;
    if (`${name}.`.startsWith(`${candidate}.`) || candidate.length > MAX_NAME_LENGTH) continue;
    const [written, meant] = differingParts(name, candidate);
    if (Math.abs(written.length - meant.length) >= bestDistance) continue;
    const distance = editDistance(written, meant);
    if (distance < bestDistance && distance <= written.length / 3) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** The end of a message: `; did you mean "x"?`, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const suggestion = nearest(name, candidates);
  return suggestion === undefined ? "" : `; did you mean "${suggestion}"?`;
}

/** Without the dotted parts that both start or end with, which would make any two short names look alike. */
function differingParts(a: string, b: string): [string, string] {
  const [left, right] = [a.split("."), b.split(".")];
  const canShorten = (): boolean => left.length > 1 && right.length > 1;
  while (canShorten() && left[0] === right[0]) for (const parts of [left, right]) parts.shift();
  while (canShorten() && left.at(-1) === right.at(-1)) for (const parts of [left, right]) parts.pop();
  return [fold(left.join(".")), fold(right.join("."))];
}

/** `retry_strategy` and `RetryStrategy` are both no distance from `retryStrategy`. */
function fold(name: string): string {
  return name.toLowerCase().replaceAll(/[-_\s]/g, "");
}

/** Insertions, deletions, substitutions and swaps of neighbours each count as one. */
function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(
        (previous[j] ?? Infinity) + 1,
        (row[j - 1] ?? Infinity) + 1,
        (previous[j - 1] ?? Infinity) + (a[i - 1] === b[j - 1] ? 0 : 1),
        swapped ? (older[j - 2] ?? Infinity) + 1 : Infinity,
      );
    }
    [older, previous] = [previous, row];
  }
  return previous[b.length] ?? Infinity;
}
