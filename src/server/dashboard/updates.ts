// Turns the states of a run into updates that carry only what changed.
import { setTimeout as sleep } from "node:timers/promises";
import { readableMessage } from "../../model/run/messages.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { RunSummary } from "../../model/run/summary.ts";
import { headerOf } from "../../views/details.ts";
import { stepsOf } from "../../views/tree/steps.ts";
import type { RunUpdate } from "../protocol.ts";

const MIN_INTERVAL_MS = 250;
/** A large run is sent less often, so that following it takes a third of a core at most. */
const REST_FACTOR = 2;

/** The service gives a slow reader only its latest state, so the pause drops those in between. */
export async function* paced<T>(states: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const state of states) {
    const start = performance.now();
    yield state;
    await sleep(Math.max(MIN_INTERVAL_MS, REST_FACTOR * (performance.now() - start)));
  }
}

export async function* updatesOf(states: AsyncIterable<StoredRun | undefined>): AsyncGenerator<RunUpdate, void, void> {
  let sent: Map<string, string> | undefined;
  for await (const run of states) {
    if (run === undefined) return yield { isGone: true };
    const steps = stepsOf(run);
    const current = new Map(steps.map((step) => [step.id, JSON.stringify(step)]));
    yield {
      header: headerOf(run),
      changed: steps.filter(({ id }) => sent?.get(id) !== current.get(id)),
      removed: [...(sent?.keys() ?? [])].filter((id) => !current.has(id)),
    };
    sent = current;
  }
}

/** The page cannot reword a message itself: the model needs zod, which its content policy forbids. */
export async function* listsOf(lists: AsyncIterable<RunSummary[]>): AsyncGenerator<RunSummary[]> {
  for await (const list of lists) yield list.map((run) => ({ ...run, message: readableMessage(run) }));
}
