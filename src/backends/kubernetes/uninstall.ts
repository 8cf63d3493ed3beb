// Ends an instance's runs, cleans up after them, and removes its controller.
import { hasStatus, isNotFound } from "../../kube/api-error.ts";
import { DEBTS, LEASES } from "../../kube/resources.ts";
import type { Feedback } from "../../model/feedback.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import type { Logger } from "../../util/logger.ts";
import type { Cluster } from "./connect.ts";
import { findTwin } from "./install/conflicting-controllers.ts";
import { installedServerParts, removeOurs } from "./install/deploy.ts";
import { describeScope } from "./install/identity.ts";
import { controllerParts, describePart, type Part } from "./install/parts.ts";
import { checkRecordAccess } from "./install/record-access.ts";
import { accountForLedgers, reportDebts } from "./install/removal/debts.ts";
import { findHoldings, type Holding } from "./install/removal/holdings.ts";
import {
  agreeTo,
  describeBusy,
  describeLosses,
  planRemoval,
  type RemovalPlan,
  type UninstallOptions,
} from "./install/removal/plan.ts";
import { releaseAll, settle } from "./install/removal/settle.ts";
import { Election } from "./lease/election.ts";
import { fenced } from "./lease/fence.ts";
import { leaseOf } from "./lease/leadership.ts";
import type { Term } from "./lease/term.ts";
import { DEFAULT_LEASE_DURATION_MS } from "./lease/timing.ts";

/** Time for a leader on a lost node to run out, and for its standby to lead and be stopped in turn. */
const LEASE_PATIENCE_MS = 3 * DEFAULT_LEASE_DURATION_MS;

interface Removal extends RemovalPlan {
  readonly cluster: Cluster;
  readonly options: UninstallOptions;
  readonly feedback: Feedback;
}

type Tenure = Pick<Term, "ended" | "isHeld" | "release">;

/** In a namespace that is missing or being deleted there is no lease, and no controller can make one. */
const UNCONTESTED: Tenure = { ended: new AbortController().signal, isHeld: () => true, release: async () => undefined };

export async function uninstall(cluster: Cluster, options: UninstallOptions, feedback: Feedback): Promise<void> {
  const { say } = feedback;
  const remove = async (part: Pick<Part, "kind" | "target">): Promise<void> => {
    if (await removeOurs(cluster.client, part.target)) say("result", `${describePart(part)} deleted`);
  };
  const plan = await planRemoval(cluster, options, feedback);
  const { assignment, definitions } = plan;
  const instance = assignment.instanceId === undefined ? "with no instance ID" : `of instance ${assignment.instanceId}`;
  const place = `${describeScope(assignment.served)} of context ${cluster.context} (${cluster.server})`;
  say("progress", `Uninstalling the controller ${instance} from ${place}`);
  const twin = await findTwin(cluster.client, assignment, Date.now());
  if (twin)
    throw new UsageError(
      `a controller of this instance holds a lease elsewhere (${twin}). Stop it and let that run out.`,
    );

  const server = await installedServerParts(cluster.client, assignment);
  const parts = controllerParts(assignment).reverse();
  const holdings = await findHoldings(cluster.client, assignment);
  const losses = describeLosses(holdings, definitions);
  if (options.dryRun) {
    const removals = plan.isInstalled
      ? [...server, ...parts].map((part) => `${describePart(part)} will be deleted.`)
      : [];
    for (const line of [...losses, ...removals]) say("result", line);
    return;
  }
  const knowsOfActiveRuns = holdings.some(({ isBusy }) => isBusy);
  // It ends them as a controller would, so it needs what one needs, and must know that before it removes the real one.
  if (knowsOfActiveRuns && !options.force) await checkRecordAccess(cluster.client, assignment.served);
  await agreeTo(losses, options, feedback);

  const [deployment, ...supports] = parts;
  // The server goes first, so that it starts no more runs.
  for (const part of server) await remove(part);
  if (deployment) await remove(deployment);
  if (!(await endRuns({ ...plan, cluster, options, feedback }, knowsOfActiveRuns))) return;

  const lease = { kind: "Lease", target: { resource: LEASES, ...leaseOf(assignment) } };
  const hasDebts = await reportDebts(cluster.client, assignment, say);
  const doomed = definitions.filter(({ target }) => !hasDebts || !target.name.startsWith(`${DEBTS.plural}.`));
  const crds = doomed.map(({ target }) => ({ kind: "CustomResourceDefinition", target }));
  // The lease goes after the rights, so that a replica that is slow to stop cannot make it again.
  for (const part of [...supports.slice(0, -1), lease, ...crds, ...supports.slice(-1)]) await remove(part);
  const kept = options.deleteCrds ? "Namespaces" : "Namespaces, definitions, ended runs and what they retain";
  say("info", `No finalizer of this instance is left. ${kept} were kept.`);
}

/** What blocks a run is in its status, and is shown from there. */
function errorsOnly({ report }: Feedback): Logger {
  const error = (fields: object, message: string): void =>
    report({ severity: "warning", message: `${message} ${JSON.stringify(fields)}` });
  return { info: () => undefined, warn: () => undefined, error };
}

/**
 * Holds the instance's lease, so that no replica acts at the same time. Resolves to false if it was interrupted.
 * `isAgreed` says that the user knows of active runs already.
 */
async function endRuns(removal: Removal, isAgreed: boolean): Promise<boolean> {
  const { cluster, assignment, options, feedback } = removal;
  const log = errorsOnly(feedback);
  const config = { ...removal.config, image: options.image ?? removal.config.image };
  const interruption = options.interruption();
  const term = await takeLease(removal, log, interruption);
  if (!term) return false;
  try {
    const busy = (await findHoldings(cluster.client, assignment)).filter(({ isBusy }) => isBusy);
    // These began while the controller was being stopped.
    if (!isAgreed) await agreeTo(describeLosses(busy, []), options, feedback);
    const signal = AbortSignal.any([interruption, term.ended]);
    const transport = fenced(cluster.transport, term);
    const blocked = await settle({ transport, log, assignment, config, timeoutMs: options.timeout, signal }, busy);
    if (interruption.aborted) {
      feedback.say("info", "Interrupted. Run this command again to finish.");
      return false;
    }
    if (!term.isHeld()) throw new UnavailableError(`${String(term.ended.reason)}. Run this command again to finish.`);
    reportBlocked(blocked, removal);
    await accountForLedgers(cluster.client, assignment, removal.definitions.length > 0, feedback.say);
    await releaseAll(cluster.client, assignment);
    return true;
  } finally {
    await term.release();
  }
}

/** Undefined after a signal. */
async function takeLease(removal: Removal, log: Logger, signal: AbortSignal): Promise<Tenure | undefined> {
  const { cluster, assignment, feedback } = removal;
  const { transport } = cluster;
  const election = new Election({ transport, place: leaseOf(assignment), durationMs: DEFAULT_LEASE_DURATION_MS, log });
  const first = await election.attempt().catch((error: unknown) => {
    if (isNotFound(error) || (hasStatus(error, 403) && error.message.includes("being terminated"))) return UNCONTESTED;
    throw error;
  });
  if (first) return first;
  feedback.say("progress", "Waiting for the controller to stop");
  // It is read afterwards, so that Node does not collect it before it fires.
  const timeout = AbortSignal.timeout(LEASE_PATIENCE_MS);
  const term = await election.win(AbortSignal.any([signal, timeout]));
  if (term || !timeout.aborted) return term;
  throw new UnavailableError(
    `the controller ${election.holder} is still running. Stop it, and run this command again.`,
  );
}

function reportBlocked(blocked: readonly Holding[], { options, feedback }: Removal): void {
  if (blocked.length === 0) return;
  for (const line of ["These are not cleaned up yet:", ...describeBusy(blocked)]) feedback.say("caution", line);
  if (options.force) return;
  throw new UnavailableError(
    "the controller is stopped, and its finalizers still guard those. Remove the cause and run this command again, " +
      "or add --force to leave them as they are and remove the finalizers.",
  );
}
