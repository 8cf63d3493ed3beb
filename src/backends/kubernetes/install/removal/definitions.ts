// Which definitions can go with an installation. Deleting one deletes every object of its kind, whoever's it is.
import type { KubeClient } from "../../../../kube/client.ts";
import { CRDS, DEBTS, type Target } from "../../../../kube/resources.ts";
import { LABEL } from "../../../../model/keys.ts";
import { UsageError } from "../../../../model/service-errors.ts";
import { isOurDefinition } from "../authorship.ts";
import { findArgo } from "../conflicting-controllers.ts";
import { ourDefinitions } from "../definitions.ts";
import { ANY_INSTALLATION, type Assignment, nameOf } from "../identity.ts";
import { taskDefinition } from "../korifi.ts";
import { findInstalled, headerSchema, listIfServed } from "../survey.ts";

export interface DoomedDefinition {
  readonly target: Target;
  readonly objectCount: number;
}

/** Lists the definitions that are ours, and rejects if anyone else still needs them. */
export async function planDefinitionRemoval(client: KubeClient, assignment: Assignment): Promise<DoomedDefinition[]> {
  const { instanceId, served, home } = assignment;
  const doomed: DoomedDefinition[] = [];
  const otherUsers = (await findInstalled(client, ANY_INSTALLATION, home))
    .filter((installed) => installed.home !== home || installed.name !== nameOf(instanceId))
    .map((installed) => `the installation ${installed.home}/${installed.name}`);
  // Argo's workflows have no mark that tells them from those of an instance with no ID.
  const argo = await findArgo(client, undefined, Date.now());
  if (argo) otherUsers.push(`an Argo controller (${argo})`);
  for (const { metadata: definition } of [...ourDefinitions(), taskDefinition()]) {
    const target = { resource: CRDS, name: definition.name };
    const existing = await client.get(target);
    if (existing === undefined || !isOurDefinition(existing)) continue;
    const [plural = "", ...group] = definition.name.split(".");
    const resource = { apiVersion: `${group.join(".")}/v1alpha1`, plural };
    // It goes only if there are none in the end, whoever's they are.
    if (plural === DEBTS.plural) {
      doomed.push({ target, objectCount: 0 });
      continue;
    }
    const objects = await listIfServed(client, { resource }, {}, (item) => headerSchema.parse(item).metadata);
    const foreign = objects.find(({ labels, namespace }) => {
      // A template with no instance ID is everybody's.
      const owner = labels[LABEL.instanceId] ?? (plural.endsWith("templates") ? instanceId : undefined);
      return owner !== instanceId || (served !== undefined && namespace !== served);
    });
    if (foreign) otherUsers.push(`${plural} such as ${[foreign.namespace, foreign.name].filter(Boolean).join("/")}`);
    doomed.push({ target, objectCount: objects.length });
  }
  if (doomed.length === 0 || otherUsers.length === 0) return doomed;
  throw new UsageError(`others still use the definitions: ${otherUsers.join(", ")}. Leave out --delete-crds.`);
}
