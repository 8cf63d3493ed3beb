import { findTwin } from "../../backends/kubernetes/install/conflicting-controllers.ts";
import { removeOurs } from "../../backends/kubernetes/install/deploy.ts";
import { describeScope } from "../../backends/kubernetes/install/identity.ts";
import { describePart, type Part, partsOf } from "../../backends/kubernetes/install/parts.ts";
import { findHoldings } from "../../backends/kubernetes/install/removal/holdings.ts";
import { leaseOf } from "../../backends/kubernetes/lease/leadership.ts";
import { LEASES } from "../../kube/resources.ts";
import { UsageError } from "../../model/service-errors.ts";
import { EXIT } from "../exit.ts";
import { type Cluster, withCluster } from "../kube/connect.ts";
import { endRuns } from "../operating/end-runs.ts";
import type { UninstallOptions } from "../operating/options.ts";
import { agreeTo, describeLosses, planRemoval } from "../operating/removal-plan.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

type Removable = Pick<Part, "kind" | "target">;

export function uninstall(options: UninstallOptions): Promise<number> {
  return withCluster(options, async (cluster) => {
    const plan = await planRemoval(cluster, options);
    const { assignment, definitions } = plan;
    const instance =
      assignment.instanceId === undefined ? "with no instance ID" : `of instance ${assignment.instanceId}`;
    const place = `${describeScope(assignment.served)} of context ${cluster.context} (${cluster.server})`;
    stderr.line(`Uninstalling the controller ${instance} from ${place}`, "dim");
    const twin = await findTwin(cluster.client, assignment, Date.now());
    if (twin)
      throw new UsageError(
        `a controller of this instance holds a lease elsewhere (${twin}). Stop it and let that run out.`,
      );

    const parts = partsOf(assignment).reverse();
    const holdings = await findHoldings(cluster.client, assignment);
    const losses = describeLosses(holdings, definitions);
    if (options.dryRun) {
      const removals = plan.isInstalled ? parts.map((part) => `${describePart(part)} will be deleted.`) : [];
      for (const line of [...losses, ...removals]) stdout.line(line);
      return EXIT.success;
    }
    await agreeTo(losses, options);

    const [deployment, ...supports] = parts;
    if (deployment) await remove(cluster, deployment);
    const knowsOfActiveRuns = holdings.some(({ isBusy }) => isBusy);
    const exitStatus = await endRuns(cluster, plan, options, knowsOfActiveRuns);
    if (exitStatus !== EXIT.success) return exitStatus;

    const lease = { kind: "Lease", target: { resource: LEASES, ...leaseOf(assignment) } };
    const crds = definitions.map(({ target }) => ({ kind: "CustomResourceDefinition", target }));
    // The lease goes after the rights, so that a replica that is slow to stop cannot make it again.
    for (const part of [...supports.slice(0, -1), lease, ...crds, ...supports.slice(-1)]) await remove(cluster, part);
    const kept = options.deleteCrds ? "Namespaces" : "Namespaces, definitions, ended runs and what they retain";
    stderr.line(`No finalizer of this instance is left. ${kept} were kept.`);
    return EXIT.success;
  });
}

async function remove({ client }: Cluster, part: Removable): Promise<void> {
  if (await removeOurs(client, part.target)) stdout.line(`${describePart(part)} deleted`);
}
