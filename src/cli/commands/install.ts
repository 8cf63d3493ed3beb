import {
  type Definition,
  installDefinition,
  type Outcome,
  ourDefinitions,
} from "../../kubernetes/install/definitions.ts";
import {
  installServiceAccount,
  KORIFI_ROOT_NAMESPACE,
  taskDefinition,
  taskServiceAccount,
} from "../../kubernetes/install/korifi.ts";
import { TASK_SERVICE_ACCOUNT } from "../../kubernetes/korifi/task-pod.ts";
import { systemClock } from "../../runner/system-clock.ts";
import { EXIT } from "../errors.ts";
import { checkClusterOptions, type Cluster, withCluster } from "../kube/connect.ts";
import type { InstallOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { stderr, stdout } from "../terminal.ts";

const FOREIGN_ADVICE =
  "Wakeless works with the definitions that are already there. Write its additions to the format as annotations, " +
  "and give its controller an --instance-id if Argo's controller runs too.";
const KORIFI_ADVICE =
  "Korifi is installed. Set jobTaskRunner.include=false in its Helm values before you start a controller with --korifi, " +
  "and run this command again afterwards: that upgrade removes Korifi's own service account.";

export async function install(options: InstallOptions): Promise<number> {
  checkClusterOptions(options);
  const definitions = ourDefinitions();
  if (options.dryRun) {
    const forTasks = options.korifi ? [taskDefinition(), taskServiceAccount(options.namespace)] : [];
    printObject({ apiVersion: "v1", kind: "List", items: [...definitions, ...forTasks] }, "yaml");
    return EXIT.success;
  }
  return withCluster(options, async (cluster) => {
    stderr.line(`Installing on context ${cluster.context} (${cluster.server})`, "dim");
    const outcomes: Outcome[] = [];
    for (const definition of definitions) outcomes.push(await define(cluster, definition));
    if (outcomes.includes("foreign")) stderr.line(FOREIGN_ADVICE, "yellow");
    if (options.korifi) await installForTasks(cluster, options);
    return EXIT.success;
  });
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
