/** Such a message gives only a node's ID, which tells a reader nothing. */
export function onlyBlamesChild(message: string | undefined): boolean {
  return /^child '.*' failed$/.test(message ?? "");
}

/** A run's message, for where its steps are not shown beside it. */
export function readableMessage(message: string | undefined): string | undefined {
  return onlyBlamesChild(message) ? "a step failed" : message;
}

export { listSome } from "../model/run/cleanup-report.ts";
