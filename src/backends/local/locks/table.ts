// What each local run holds and waits for, in one file that any number of processes change.
//
// Versions are files named by number, and the highest counts. A writer links its draft as the next number, which only
// one can do. So nobody holds the table itself, and a process that is killed or suspended at any instant blocks no
// other.
import { link, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { ignoring } from "../../../util/errors.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { unlessMissing } from "../system-error.ts";

const VERSION_NAME = /^\d+$/;
/** A listing that is under way must still find one. */
const VERSIONS_KEPT = 3;

const ticketSchema = z.object({
  holder: z.string(),
  locks: z.array(z.string()),
  priority: z.number(),
  createdAt: z.number(),
  isHeld: z.boolean(),
});

const accountSchema = z.object({
  /** `NAME@ID`. */
  run: z.string(),
  tickets: z.array(ticketSchema),
  /** By lock: a semaphore's limit in this run's own ConfigMap. */
  limits: z.record(z.string(), z.number()),
});

export type Ticket = z.infer<typeof ticketSchema>;
export type Account = z.infer<typeof accountSchema>;

export function lockFolderOf(home: string): string {
  return join(home, "locks");
}

async function versionsIn(folder: string): Promise<number[]> {
  const names = (await unlessMissing(readdir(folder))) ?? [];
  return names
    .filter((name) => VERSION_NAME.test(name))
    .map(Number)
    .sort((a, b) => b - a);
}

/**
 * Resolves once the newest version is one that `change` leaves as it is, so `change` must be safe to repeat.
 * `draft` is a path of the caller's own, on the same file system.
 */
export async function updateTable(
  folder: string,
  draft: string,
  change: (accounts: readonly Account[]) => Promise<Account[]>,
): Promise<Account[]> {
  for (;;) {
    const versions = await versionsIn(folder);
    const [newest = 0] = versions;
    const text = newest === 0 ? "[]" : await unlessMissing(readFile(join(folder, String(newest)), "utf8"));
    if (text === undefined) continue;
    // Only a power cut tears a version, and that has ended every holder too.
    const accounts = parseJsonAs(z.array(accountSchema), text) ?? [];
    const changed = await change(accounts);
    if (changed.length + accounts.length === 0 || isDeepStrictEqual(changed, accounts)) return changed;

    await mkdir(folder, { recursive: true, mode: 0o700 });
    await rm(draft, { force: true });
    await writeFile(draft, JSON.stringify(changed), { mode: 0o600 });
    await link(draft, join(folder, String(newest + 1))).catch(ignoring("EEXIST"));
    await rm(draft);
    for (const old of versions.slice(VERSIONS_KEPT)) await rm(join(folder, String(old)), { force: true });
  }
}
