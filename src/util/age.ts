const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export const AGE_EXAMPLES = "30m, 12h, 7d or 2w";

/** Reads an age such as `7d` or `1h30m`, in milliseconds. A bare number is refused, since its unit would be a guess. */
export function parseAge(text: string): number | undefined {
  if (!/^(\d+(\.\d+)?[smhdw])+$/.test(text)) return undefined;
  let totalMs = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)(\w)/g)) totalMs += Number(amount) * (UNIT_MS[unit] ?? 0);
  return totalMs;
}
