// What a command that concerns local runs does first: it finishes the runs whose owners died, and removes what has
// expired. With nothing to do, that costs two listings, a stat for each cache and a connection to each live run. It
// loads no engine.
import type { Report } from "../../model/feedback.ts";
import { UsageError } from "../../model/service-errors.ts";
import { AGE_EXAMPLES, parseAge } from "../../util/age.ts";
import { messageOf } from "../../util/errors.ts";
import { counted } from "../../util/words.ts";
import { type Ending, listHome, removeLitter, type RunEntry } from "./home.ts";
import type { Means } from "./recovery.ts";
import { removeIdleCaches } from "./store/caches.ts";
import { hasOwner } from "./store/ownership.ts";

/** Past this, whoever waits for the command is told what holds it up. */
const SLOW_CHORE_MS = 5000;

const RECOVERIES = {
  interrupted: "was interrupted. It is now recorded as an Error, and cleaned up.",
  tidied: "was interrupted during its cleanup, which is now finished.",
};

/** The runs that were said to wait for a plugin or to owe a teardown. Whoever waits for their locks, or watches them, comes by again and again. */
const announced = new Set<string>();

export const DEFAULT_RETENTION = "7d";

/** How long an ended run is kept. */
export function readRetentionMs(): number {
  const text = process.env["WAKELESS_RETAIN"] || DEFAULT_RETENTION;
  const retentionMs = text === "forever" ? Infinity : parseAge(text);
  if (retentionMs === undefined) {
    throw new UsageError(`WAKELESS_RETAIN is "${text}". Give "forever", or an age such as ${AGE_EXAMPLES}.`);
  }
  return retentionMs;
}

/** Does nothing if the run has an owner. */
export async function recover(entry: RunEntry, report: Report, means: Means): Promise<void> {
  if (await hasOwner(entry.folder)) return;
  const { recoverRun } = await import("./recovery.ts");
  const recovery = await recoverRun(entry, means);
  const say = (news: string): void => report({ severity: "notice", message: `Run ${entry.name} ${news}` });
  if (recovery === "interrupted" || recovery === "tidied") return say(RECOVERIES[recovery]);
  if (!recovery || announced.has(entry.folder)) return;
  announced.add(entry.folder);
  say(
    recovery === "owing"
      ? `owes a teardown. The next command that changes runs sees to that, such as \`wakeless terminate ${entry.id}\`.`
      : `was interrupted. Its steps are gone, and it waits for a program with the plugin "${recovery.awaits}" to end its task.`,
  );
}

/** Resolves to whether the run was removed. */
async function expire(entry: RunEntry, ending: Ending, means: Means): Promise<boolean> {
  const { removeRun, reprieve } = await import("./removal.ts");
  return !(await reprieve(entry, ending, means)) && removeRun(entry, means);
}

/** Trouble with an earlier run is reported, and never fails the work at hand. Spared runs are left as they are. */
export async function keepHouse(
  home: string,
  report: Report,
  means: Means,
  sparedIds: readonly string[] = [],
): Promise<void> {
  const retentionMs = readRetentionMs();
  const attempt = <T>(what: string, work: Promise<T>): Promise<T | void> => {
    const slow = setTimeout(() => report({ severity: "notice", message: `Still trying to ${what}.` }), SLOW_CHORE_MS);
    return work
      .catch((error: unknown) => report({ severity: "warning", message: `could not ${what}: ${messageOf(error)}` }))
      .finally(() => clearTimeout(slow));
  };
  const spared = new Set(sparedIds);
  const needsWork = ({ id, ending }: RunEntry): boolean =>
    !spared.has(id) && (!ending || expiryOf(ending, retentionMs) <= Date.now());
  const { runs = [], litter = [] } = (await attempt("look for earlier runs", listHome(home, needsWork))) ?? {};

  let expired = 0;
  for (const entry of runs) {
    if (entry.ending === undefined) {
      await attempt(`clean up after run ${entry.id}`, recover(entry, report, means));
    } else if (await attempt(`remove the expired run ${entry.id}`, expire(entry, entry.ending, means))) {
      expired += 1;
    }
  }
  for (const path of litter) await attempt(`remove ${path}`, removeLitter(path));
  await attempt("remove the caches that have expired", removeIdleCaches(home, retentionMs));
  if (expired > 0) report({ severity: "notice", message: `Removed ${counted(expired, "expired run")}.` });
}

/** A run's own `ttlStrategy` wins over the rule for all runs, whether it is shorter or longer. */
export function expiryOf(ending: Ending, retentionMs: number): number {
  return ending.expiresAtMs ?? ending.endedAtMs + retentionMs;
}
