// Small pieces of text that the terminal and the dashboard share.

export const MAX_NAMED = 3;
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** Its two largest units: `45s`, `2m5s`, `3d4h`. A clock that is behind gives `0s`. */
export function formatSpan(durationMs: number): string {
  const seconds = Math.max(0, Math.floor(durationMs / 1000));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [major, majorSize] = UNITS[first] ?? ["s", 1];
  const [minor, minorSize] = (first >= 0 && UNITS[first + 1]) || ["", Infinity];
  const rest = Math.floor((seconds % majorSize) / minorSize);
  return `${Math.floor(seconds / majorSize)}${major}${rest > 0 ? `${rest}${minor}` : ""}`;
}

/** How long something took. A short time is exact: `340ms`, `1.2s`. */
export function formatDuration(durationMs: number): string {
  if (durationMs <= 0 || durationMs >= 10_000) return formatSpan(durationMs);
  return durationMs < 1000 ? `${Math.floor(durationMs)}ms` : `${Math.floor(durationMs / 100) / 10}s`;
}

/** From a stored time to another, or else in whole seconds to `now`. Empty if it has not begun. */
export function spanOf(from: string | null | undefined, to: string | null | undefined, now: number): string {
  if (!from) return "";
  return to ? formatDuration(Date.parse(to) - Date.parse(from)) : formatSpan(now - Date.parse(from));
}

/** `3 pods`, `1 pod`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Quoted for a POSIX shell where that is needed. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

/** The first few, and then a count of the rest. */
export function firstFew<T>(items: readonly T[], show: (item: T) => string | string[], max = MAX_NAMED): string[] {
  const rest = items.length > max ? [`and ${items.length - max} more`] : [];
  return [...items.slice(0, max).flatMap((item) => show(item)), ...rest];
}

export function listSome<T>(items: readonly T[], show: (item: T) => string, separator: string, max?: number): string {
  return firstFew(items, show, max).join(separator);
}
