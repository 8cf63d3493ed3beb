// The part of `uninstall` that acts on runs. It holds the instance's lease, so that no replica acts at the same time.
import { findHoldings, type Holding } from "../../backends/kubernetes/install/removal/holdings.ts";
import { releaseAll, settle } from "../../backends/kubernetes/install/removal/settle.ts";
import { Election } from "../../backends/kubernetes/lease/election.ts";
import { fenced } from "../../backends/kubernetes/lease/fence.ts";
import { leaseOf } from "../../backends/kubernetes/lease/leadership.ts";
import type { Term } from "../../backends/kubernetes/lease/term.ts";
import { DEFAULT_LEASE_DURATION_MS } from "../../backends/kubernetes/lease/timing.ts";
import { hasStatus, isNotFound } from "../../kube/api-error.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import type { Logger } from "../../util/logger.ts";
import { systemClock } from "../../util/system-clock.ts";
import { EXIT } from "../exit.ts";
import type { Cluster } from "../kube/connect.ts";
import { abortOnSignal } from "../signals.ts";
import { stderr } from "../terminal/terminal.ts";
import type { UninstallOptions } from "./options.ts";
import { agreeTo, describeBusy, describeLosses, type RemovalPlan } from "./removal-plan.ts";

/** Time for a leader on a lost node to run out, and for its standby to lead and be stopped in turn. */
const LEASE_PATIENCE_MS = 3 * DEFAULT_LEASE_DURATION_MS;

/** What blocks a run is in its status, and is shown from there. */
const log: Logger = {
  info: () => undefined,
  warn: () => undefined,
  error: (fields, message) => stderr.line(`warning: ${message} ${JSON.stringify(fields)}`, "yellow"),
};

type Tenure = Pick<Term, "ended" | "isHeld" | "release">;

/** In a namespace that is missing or being deleted there is no lease, and no controller can make one. */
const UNCONTESTED: Tenure = { ended: new AbortController().signal, isHeld: () => true, release: async () => undefined };

/** Resolves to an exit status. `isAgreed` says that the user knows of active runs already. */
export async function endRuns(
  cluster: Cluster,
  plan: RemovalPlan,
  options: UninstallOptions,
  isAgreed: boolean,
): Promise<number> {
  const { assignment } = plan;
  const config = { ...plan.config, image: options.image ?? plan.config.image };
  const interruption = abortOnSignal();
  const term = await takeLease(cluster, plan, interruption.signal);
  if (!term) return interruption.exitStatus();
  try {
    const holdings = await findHoldings(cluster.client, assignment);
    // These began while the controller was being stopped.
    if (!isAgreed)
      await agreeTo(
        describeLosses(
          holdings.filter(({ isBusy }) => isBusy),
          [],
        ),
        options,
      );
    const signal = AbortSignal.any([interruption.signal, term.ended]);
    const transport = fenced(cluster.transport, term);
    const settlement = { transport, clock: systemClock, log, assignment, config, timeoutMs: options.timeout, signal };
    const blocked = await settle(settlement, holdings);
    if (interruption.signal.aborted) {
      stderr.line("Interrupted. Run this command again to finish.");
      return interruption.exitStatus();
    }
    if (!term.isHeld()) throw new UnavailableError(`${String(term.ended.reason)}. Run this command again to finish.`);
    reportBlocked(blocked, options);
    await releaseAll(cluster.client, assignment);
    return EXIT.success;
  } finally {
    await term.release();
  }
}

/** Undefined after a signal. */
async function takeLease(
  { transport }: Cluster,
  { assignment }: RemovalPlan,
  signal: AbortSignal,
): Promise<Tenure | undefined> {
  const election = new Election({ transport, place: leaseOf(assignment), durationMs: DEFAULT_LEASE_DURATION_MS, log });
  const first = await election.attempt().catch((error: unknown) => {
    if (isNotFound(error) || (hasStatus(error, 403) && error.message.includes("being terminated"))) return UNCONTESTED;
    throw error;
  });
  if (first) return first;
  stderr.line("Waiting for the controller to stop", "dim");
  const term = await election.win(AbortSignal.any([signal, AbortSignal.timeout(LEASE_PATIENCE_MS)]));
  if (term || signal.aborted) return term;
  throw new UnavailableError(
    `the controller ${election.holder} is still running. Stop it, and run this command again.`,
  );
}

function reportBlocked(blocked: readonly Holding[], { force }: UninstallOptions): void {
  if (blocked.length === 0) return;
  for (const line of ["These are not cleaned up yet:", ...describeBusy(blocked)]) stderr.line(line, "yellow");
  if (force) return;
  throw new UnavailableError(
    "the controller is stopped, and its finalizers still guard those. Remove the cause and run this command again, " +
      "or add --force to leave them as they are and remove the finalizers.",
  );
}
