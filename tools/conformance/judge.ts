// Runs one row in every place, and says whether it passes.
import { hasEnded, type StoredRun } from "../../src/model/run/stored-run.ts";
import { differencesFromArgo } from "./argo-results.ts";
import { differingKeys, type Facts, factsOf } from "./compare.ts";
import type { Jobs } from "./jobs.ts";
import type { Place } from "./place.ts";
import { type PlaceName, reasonToSkip, type Row } from "./rows.ts";

/** One repeat would take a number drawn from 1 to 100 for a constant once in a hundred times. */
const REPEATS = 3;
/** A row that tosses a coin misses the other place's path this often in a row once in 256 times. */
const PATH_REPEATS = 8;
const SHOWN_DIFFERENCES = 5;
const SHOWN_VALUE_LENGTH = 120;

export interface Judging {
  readonly jobs: Jobs;
  readonly places: readonly Place[];
  /** Allowed on top of twice the time that a row sleeps. */
  readonly timeoutSeconds: number;
  readonly interrupted: AbortSignal;
}

export type Result = "passed" | "failed" | "skipped";

export interface Verdict {
  readonly row: Row;
  readonly result: Result;
  readonly byPlace: ReadonlyMap<PlaceName, Result>;
  /** Whether two or more places were compared, and agreed. */
  readonly agreed: boolean;
  readonly remarks: readonly string[];
}

type Attempt =
  | { readonly place: Place; readonly result: "passed"; readonly facts: Facts }
  | { readonly place: Place; readonly result: "failed" | "skipped"; readonly reason: string };
type Passed = Extract<Attempt, { result: "passed" }>;

export async function judge(row: Row, judging: Judging): Promise<Verdict> {
  const attempts = await Promise.all(judging.places.map((place) => attempt(row, place, judging)));
  const [first, ...others] = attempts.filter((each) => each.result === "passed");
  const comparisons = [];
  for (const other of row.isRandom || row.isStateful ? [] : others) {
    if (first) comparisons.push(await compare(first, other, () => attempt(row, first.place, judging)));
  }
  const agrees = comparisons.every((comparison) => comparison.agrees);
  const failed = !agrees || attempts.some(({ result }) => result === "failed");
  return {
    row,
    result: failed ? "failed" : first ? "passed" : "skipped",
    byPlace: new Map(attempts.map(({ place, result }) => [place.name, result])),
    agreed: agrees && comparisons.length > 0,
    remarks: [
      ...attempts.flatMap((each) => (each.result === "passed" ? [] : [`${each.place.name}: ${each.reason}`])),
      ...new Set(comparisons.flatMap(({ remarks }) => remarks)),
    ],
  };
}

async function attempt(row: Row, place: Place, { jobs, timeoutSeconds, interrupted }: Judging): Promise<Attempt> {
  const skipReason = interrupted.aborted ? "interrupted" : reasonToSkip(row, place.name);
  if (skipReason !== undefined) return { place, result: "skipped", reason: `skipped: ${skipReason}` };

  const failure = (reason: string): Attempt => ({ place, result: "failed", reason });
  const limitSeconds = timeoutSeconds + 2 * row.sleepSeconds;
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), limitSeconds * 1000);
  try {
    const ending = await place.run({ ...(await jobs.of(row)), signal: AbortSignal.any([interrupted, timeUp.signal]) });
    if (interrupted.aborted) return { place, result: "skipped", reason: "interrupted" };
    if (ending.kind === "refused") return failure(`refused: ${ending.message}`);
    if (ending.kind === "aborted") return failure(`timed out after ${limitSeconds} s: ${ending.waitingFor}`);
    const [fault] = ending.runs.flatMap((run) => faultOf(run, row.expectedPhases) ?? []);
    if (fault !== undefined) return failure(fault);
    const [run] = ending.runs;
    const differences = row.argo ? differencesFromArgo(run, row.argo, row.isStateful) : [];
    if (differences.length === 0) return { place, result: "passed", facts: factsOf(run) };
    const described = differences.map(({ key, argo, ours }) => `${key}: Argo has ${show(argo)}, not ${show(ours)}`);
    return failure(described.slice(0, SHOWN_DIFFERENCES).join("; "));
  } catch (error) {
    return failure(`could not run: ${error instanceof Error ? error.message : String(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

function faultOf(run: StoredRun, expectedPhases: readonly string[]): string | undefined {
  const { phase = "", nodes = {} } = run.status ?? {};
  if (!expectedPhases.includes(phase)) return `${phase}, not ${expectedPhases.join(" or ")}${causeOf(run)}`;
  if (Object.keys(nodes).length === 0) return `${phase} with no step run${causeOf(run)}`;
  const unfinished = Object.values(nodes).find((node) => !hasEnded(node));
  return unfinished && `${phase} while ${unfinished.displayName} is ${unfinished.phase}`;
}

/** A failed step says more than the run, whose message only points to a child. */
function causeOf({ status }: StoredRun): string {
  const step = Object.values(status?.nodes ?? {}).find(
    ({ type, phase, message }) => message && (phase === "Error" || (phase === "Failed" && type === "Pod")),
  );
  if (step) return `: ${step.displayName}: ${step.message}`;
  return status?.message ? `: ${status.message}` : "";
}

/** The index may not know that a path or a value is random. A value that differs between two runs in one place is excused, and said. */
async function compare(
  first: Passed,
  other: Passed,
  repeat: () => Promise<Attempt>,
): Promise<{ agrees: boolean; remarks: string[] }> {
  const takesSamePath = ({ facts }: Passed): boolean => differingKeys(facts.graph, other.facts.graph).length === 0;
  let one = first;
  for (let count = 0; count < PATH_REPEATS && !takesSamePath(one); count++) {
    const again = await repeat();
    if (again.result !== "passed") break;
    one = again;
  }
  const describe = (part: keyof Facts, keys: string[]): string[] =>
    keys.slice(0, SHOWN_DIFFERENCES).map((key) => {
      const sides = [one, other].map(({ place, facts }) => `${place.name} has ${show(facts[part].get(key))}`);
      return `differs: ${key}: ${sides.join(", ")}`;
    });

  const inGraph = differingKeys(one.facts.graph, other.facts.graph);
  if (inGraph.length > 0) return { agrees: false, remarks: describe("graph", inGraph) };

  const unexplained = new Set(differingKeys(one.facts.values, other.facts.values));
  const varying: string[] = [];
  for (let count = 0; count < REPEATS && unexplained.size > 0; count++) {
    const again = await repeat();
    if (again.result !== "passed") break;
    if (!takesSamePath(again)) continue;
    varying.push(...differingKeys(one.facts.values, again.facts.values).filter((key) => unexplained.delete(key)));
  }
  const excuses = varying.map((key) => `not compared, since it varies in ${one.place.name} alone: ${key}`);
  return { agrees: unexplained.size === 0, remarks: [...describe("values", [...unexplained]), ...excuses] };
}

function show(value: string | undefined): string {
  return value === undefined ? "nothing" : JSON.stringify(value.slice(0, SHOWN_VALUE_LENGTH));
}
