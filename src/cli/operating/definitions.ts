// The part of `install` that needs no image: the definitions, and the service account of Korifi's tasks.
import {
  type Definition,
  installDefinition,
  ourDefinitions,
  type Outcome,
} from "../../backends/kubernetes/install/definitions.ts";
import {
  installServiceAccount,
  KORIFI_ROOT_NAMESPACE,
  taskDefinition,
  taskServiceAccount,
} from "../../backends/kubernetes/install/korifi.ts";
import { TASK_SERVICE_ACCOUNT } from "../../backends/kubernetes/korifi/task-pod.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { WORKFLOWS } from "../../kube/resources.ts";
import { systemClock } from "../../util/system-clock.ts";
import type { Cluster } from "../kube/connect.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import type { InstallOptions } from "./options.ts";

const FOREIGN_ADVICE =
  "Wakeless works with the definitions that are already there. They drop fields that they do not know, so write " +
  "its additions to the format as annotations, such as wakeless.dev/podFailurePolicy.";
const KORIFI_ADVICE =
  "Korifi is installed. Set jobTaskRunner.include=false in its Helm values before you start a controller with --korifi, " +
  "and run this command again afterwards: that upgrade removes Korifi's own service account.";

export function definitionManifests({ korifi, namespace }: InstallOptions): object[] {
  return [...ourDefinitions(), ...(korifi ? [taskDefinition(), taskServiceAccount(namespace)] : [])];
}

export async function installDefinitions(cluster: Cluster, options: InstallOptions): Promise<void> {
  try {
    const outcomes: Outcome[] = [];
    for (const definition of ourDefinitions()) outcomes.push(await define(cluster, definition));
    if (outcomes.includes("foreign")) stderr.line(FOREIGN_ADVICE, "yellow");
  } catch (error) {
    // The administrator of one namespace can deploy a controller there, once someone else has installed these.
    if (!hasStatus(error, 403) || options.image === undefined || options.namespace === undefined) throw error;
    await cluster.client.pages({ resource: WORKFLOWS, namespace: options.namespace }, {}, 1).next();
    stderr.line("You may not change the definitions, so they were left as they are.", "yellow");
  }
  if (options.korifi) await installForTasks(cluster, options);
}

async function define({ client }: Cluster, definition: Definition): Promise<Outcome> {
  const outcome = await installDefinition(client, systemClock, definition);
  const said = outcome === "foreign" ? "belongs to another installation and was left as it is" : outcome;
  stdout.line(`${definition.metadata.name} ${said}`);
  return outcome;
}

async function installForTasks(cluster: Cluster, options: InstallOptions): Promise<void> {
  const hasKorifi = (await define(cluster, taskDefinition())) === "foreign";
  const namespace = options.namespace ?? (hasKorifi ? KORIFI_ROOT_NAMESPACE : cluster.namespace);
  const outcome = await installServiceAccount(cluster.client, namespace);
  stdout.line(`service account ${TASK_SERVICE_ACCOUNT} in namespace ${namespace} ${outcome}`);
  if (hasKorifi) stderr.line(KORIFI_ADVICE, "yellow");
}
