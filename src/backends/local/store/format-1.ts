// Imports a journal of format 1: a run in Argo's shape, then one list of changes to that JSON for each save.
import * as z from "zod";
import { isDataList, isDataMap, memberAt } from "../../../model/manifest/data.ts";
import { importStatus } from "../../../model/record/import-status.ts";
import { type StoredRun, storedRunSchema } from "../../../model/run/stored-run.ts";

const pathSchema = z.array(z.string());
const changeSchema = z.union([
  z.tuple([z.literal("set"), pathSchema, z.unknown()]),
  z.tuple([z.literal("unset"), pathSchema]),
  z.tuple([z.literal("append"), pathSchema, z.array(z.unknown())]),
]);

/** Throws at the first line that does not fit those before it. */
export function importJournal(lines: Iterable<unknown>): StoredRun | undefined {
  let stored: StoredRun | undefined;
  for (const line of lines) {
    if (stored === undefined) stored = storedRunSchema.parse(line);
    else for (const change of z.array(changeSchema).parse(line)) applyChange(stored, change);
  }
  const run = storedRunSchema.optional().parse(stored);
  return run?.status ? { ...run, status: importStatus(run.status, run.metadata, run.spec) } : run;
}

function applyChange(root: object, change: z.infer<typeof changeSchema>): void {
  const [, path] = change;
  const key = path.at(-1);
  const parent = memberAt(root, ...path.slice(0, -1));
  if (key === undefined || !isDataMap(parent)) throw new Error(`nothing holds ${path.join(".")}`);
  if (change[0] === "unset") {
    delete parent[key];
  } else if (change[0] === "set") {
    // Assignment would take the key `__proto__` for an instruction.
    Object.defineProperty(parent, key, { value: change[2], enumerable: true, writable: true, configurable: true });
  } else {
    const list = memberAt(parent, key);
    if (!isDataList(list)) throw new Error(`${path.join(".")} is not a list`);
    for (const item of change[2]) list.push(item);
  }
}
