// How each change to a run is told: to whoever asks for it, and to whoever is watching the run.
import type { ChangeEffect, ChangeRequest } from "../model/run/actions.ts";

interface Words {
  readonly verb: string;
  readonly doing: string;
  /** These two follow the run's name. */
  readonly changed: string;
  readonly unchanged?: string;
  readonly news: string;
}

export const CHANGE_WORDS: Record<ChangeRequest["change"], Words> = {
  stop: {
    verb: "stop",
    doing: "Stopping",
    changed: "is stopping",
    unchanged: "is already terminating",
    news: "Stopping, as `wakeless stop` asked. Exit handlers still run.",
  },
  terminate: {
    verb: "terminate",
    doing: "Terminating",
    changed: "is terminating",
    unchanged: "is already terminating",
    news: "Terminating, as `wakeless terminate` asked.",
  },
  delete: {
    verb: "delete",
    doing: "Deleting",
    changed: "deleted",
    news: "Deleting the run, as `wakeless delete` asked.",
  },
  abandon: {
    verb: "abandon the cleanup of",
    doing: "Abandoning cleanup of",
    changed: "has given up",
    news: "Giving up part of the cleanup, as `wakeless abandon` asked.",
  },
  suspend: {
    verb: "suspend",
    doing: "Suspending",
    changed: "suspended",
    unchanged: "is already suspended",
    news: "Suspending, as `wakeless suspend` asked. Steps that are running go on.",
  },
  resume: {
    verb: "resume",
    doing: "Resuming",
    changed: "resumed",
    unchanged: "is not suspended",
    news: "Resuming, as `wakeless resume` asked.",
  },
  set: {
    verb: "answer a step of",
    doing: "Answering a suspended step of",
    changed: "has the answer",
    news: "Answering a suspended step, as `argo node set` asked.",
  },
  fail: {
    verb: "stop a step of",
    doing: "Stopping a suspended step of",
    changed: "goes on, with that step failed",
    news: "Failing a suspended step, as `wakeless stop` asked.",
  },
};

export function describeEffect({ change }: Pick<ChangeRequest, "change">, effect: ChangeEffect): string {
  if (effect === "late") return "has already ended";
  if (effect === "gone") return "is already gone";
  if (effect === "held") return "will go once it is cleaned up";
  return CHANGE_WORDS[change][effect] ?? CHANGE_WORDS[change].changed;
}
