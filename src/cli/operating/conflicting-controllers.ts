// Two controllers that drive one run would each start its steps.
import { findArgo, findTwin } from "../../backends/kubernetes/install/conflicting-controllers.ts";
import type { Assignment } from "../../backends/kubernetes/install/identity.ts";
import type { KubeClient } from "../../kube/client.ts";
import { UsageError } from "../../model/service-errors.ts";

export async function refuseConflictingControllers(
  client: KubeClient,
  assignment: Assignment,
  takeOver: boolean | undefined,
): Promise<void> {
  const sharesArgosRuns = assignment.instanceId === undefined && !takeOver;
  const [argo, twin] = await Promise.all([
    sharesArgosRuns ? findArgo(client, assignment.served, Date.now()) : undefined,
    findTwin(client, assignment, Date.now()),
  ]);
  if (argo) {
    throw new UsageError(
      `an Argo controller is present (${argo}), and both would drive the same workflows. Give --instance-id to take ` +
        "only the workflows that carry it, or --take-over if Argo's is being removed or has an instance ID of its own.",
    );
  }
  if (twin) {
    throw new UsageError(
      `another controller of this instance holds a lease (${twin}). Stop it and let that run out, or give one of the two an --instance-id.`,
    );
  }
}
