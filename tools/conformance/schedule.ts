import type { Row } from "./rows.ts";

/** Slow rows only sleep, so they all start at once and take no slot. The others share `jobs` slots, longest first. */
export async function forEachRow(rows: readonly Row[], jobs: number, work: (row: Row) => Promise<void>): Promise<void> {
  const slow = rows.filter((row) => row.sleepSeconds > 0);
  const queue = rows
    .filter((row) => row.sleepSeconds === 0)
    .sort((a, b) => b.hintSeconds - a.hintSeconds)
    .values();
  const drain = async (): Promise<void> => {
    for (const row of queue) await work(row);
  };
  await Promise.all([...slow.map(work), ...Array.from({ length: Math.min(jobs, rows.length) }, drain)]);
}
