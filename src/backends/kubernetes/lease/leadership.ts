// Leads whenever it can, and stands by in between. A leader that loses touch needs no restart to lead again.
import { once } from "node:events";
import type { Transport } from "../../../kube/transport.ts";
import type { Logger } from "../../../util/logger.ts";
import { type Assignment, labelsOf, nameOf } from "../install/identity.ts";
import type { Election } from "./election.ts";
import { fenced } from "./fence.ts";
import type { LeasePlace } from "./lease-record.ts";

export function leaseOf(assignment: Assignment): LeasePlace {
  return { namespace: assignment.home, name: nameOf(assignment.instanceId), labels: labelsOf(assignment) };
}

/**
 * `lead` starts the work of one term, over a transport that ends with the term, and returns what stops that work at once.
 * Rejects if the first look at the lease fails, since waiting would hide a missing namespace or right.
 */
export async function leadUntil(
  signal: AbortSignal,
  election: Election,
  log: Logger,
  lead: (transport: Transport) => () => void,
): Promise<void> {
  let term = (await election.attempt()) ?? (await election.win(signal));
  while (term && !signal.aborted) {
    log.info({ identity: election.identity }, "leading");
    const stop = lead(fenced(election.transport, term));
    await untilAny(signal, term.ended);
    stop();
    if (signal.aborted) break;
    log.warn({ reason: String(term.ended.reason) }, "no longer leading");
    term = await election.win(signal);
  }
  await term?.release();
}

export async function untilAny(...signals: AbortSignal[]): Promise<void> {
  if (signals.some(({ aborted }) => aborted)) return;
  const listening = new AbortController();
  await Promise.race(signals.map((signal) => once(signal, "abort", { signal: listening.signal })));
  listening.abort();
}
