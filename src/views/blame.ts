import { onlyBlamesChild } from "../model/run/messages.ts";

/** A run's message, for where its steps are not shown beside it. */
export function readableMessage(message: string | undefined): string | undefined {
  return onlyBlamesChild(message) ? "a step failed" : message;
}

export { listSome } from "../model/run/cleanup-report.ts";
