// Installs or upgrades the definitions and the controller. Whatever can be refused is refused before the first write.
import { hasStatus } from "../../kube/api-error.ts";
import { DEPLOYMENTS, WORKFLOWS } from "../../kube/resources.ts";
import type { Feedback } from "../../model/feedback.ts";
import type { Source } from "../../model/input/documents.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { type Cluster, placeFlags, type ServingChoice } from "./connect.ts";
import { parseControllerConfig } from "./controller/config.ts";
import { findArgoRuns, refuseConflictingControllers } from "./install/conflicting-controllers.ts";
import { type Definition, installDefinition, ourDefinitions, type Outcome } from "./install/definitions.ts";
import {
  applyPart,
  awaitRollout,
  ensureNamespace,
  findClashes,
  installedServerParts,
  namespaceManifest,
  removeOurs,
} from "./install/deploy.ts";
import type { Installation } from "./install/deployment.ts";
import {
  DEFAULT_HOME,
  describeScope,
  installationSelector,
  nameOf,
  overlap,
  serverNameOf,
} from "./install/identity.ts";
import { installServiceAccount, KORIFI_ROOT_NAMESPACE, taskDefinition, taskServiceAccount } from "./install/korifi.ts";
import { describePart, partsOf } from "./install/parts.ts";
import { findInstalled } from "./install/survey.ts";
import { TASK_SERVICE_ACCOUNT } from "./korifi/task-pod.ts";

const HAS_PASSWORD = /\/\/[^/@]*:[^/]*@|[?&]password=/;
const RETAIN_ADVICE =
  "Runs that set no ttlStrategy are kept for ever, with their pods and a failed run's claims. " +
  "Add --retain 7d to delete them a week after they end.";

const FOREIGN_ADVICE =
  "Wakeless works with the definitions that are already there. They drop fields that they do not know, so write " +
  "its additions to the format as annotations, such as wakeless.dev/podFailurePolicy.";

const KORIFI_ADVICE =
  "Korifi is installed. Set jobTaskRunner.include=false in its Helm values before you start a controller with --korifi, " +
  "and run this command again afterwards: that upgrade removes Korifi's own service account.";

type Say = Feedback["say"];

export interface InstallOptions extends ServingChoice {
  readonly config?: Source | undefined;
  readonly crdsOnly?: boolean;
  readonly server?: boolean;
  /** Of the type `kubernetes.io/tls`. Without it the server makes a certificate of its own. */
  readonly serverTlsSecret?: string;
  readonly wait?: boolean;
  /** These two are in milliseconds. */
  readonly retain?: number;
  readonly timeout: number;
}

export function manifestsFor(installation: Installation | undefined, { korifi, namespace }: InstallOptions): object[] {
  const forTasks = korifi ? [taskDefinition(), taskServiceAccount(namespace)] : [];
  return [...ourDefinitions(), ...forTasks, ...(installation ? manifestsOf(installation) : [])];
}

export async function install(
  cluster: Cluster,
  installation: Installation | undefined,
  options: InstallOptions,
  say: Say,
): Promise<void> {
  say("progress", `Installing on context ${cluster.context} (${cluster.server})`);
  if (installation) await checkRoom(cluster, installation, options);
  await installDefinitions(cluster, options, say);
  if (installation) await deploy(cluster, installation, options, say);
}

/** Undefined if only the definitions are wanted. */
export function planInstallation(options: InstallOptions, written: DataMap, say: Say): Installation | undefined {
  const { image, retain, namespace, instanceId, controllerNamespace, korifi = false, takeOver = false } = options;
  if (image === undefined) {
    const meansDeployment =
      options.config ??
      options.configmap ??
      retain ??
      controllerNamespace ??
      options.takeOver ??
      options.leaseDuration ??
      options.server ??
      options.wait;
    if (options.crdsOnly || (korifi && meansDeployment === undefined)) return undefined;
    throw new UsageError(
      "give --image, the name under which the cluster can pull Wakeless's image (build it from the Dockerfile), " +
        "or --crds-only to run `wakeless controller` yourself",
    );
  }
  if (options.serverTlsSecret !== undefined && !options.server)
    throw new UsageError("--server-tls-secret needs --server");
  const { archive, sso } = parseControllerConfig(written);
  if (HAS_PASSWORD.test(archive?.url ?? ""))
    throw new UsageError("archive.url has a password, which would be stored in a ConfigMap. Use archive.urlSecret.");
  const hasRetention = mapOf(mapOf(written["workflowDefaults"])["spec"])["ttlStrategy"] !== undefined;
  if (hasRetention && retain !== undefined) {
    throw new UsageError("give --retain, or workflowDefaults.spec.ttlStrategy in the configuration, not both");
  }
  if (!hasRetention && retain === undefined) say("caution", RETAIN_ADVICE);
  const settings = { image, ...(retain === undefined ? written : withRetention(written, retain)) };
  return {
    instanceId,
    served: namespace,
    home: namespace ?? controllerNamespace ?? DEFAULT_HOME,
    image,
    korifi,
    // A controller that is given its instance ID does not look for Argo.
    takeOver: takeOver && instanceId === undefined,
    server: options.server ? { tlsSecret: options.serverTlsSecret } : undefined,
    secrets: { archive: archive?.urlSecret?.name, sso: sso ? [sso.clientId.name, sso.clientSecret.name] : [] },
    leaseDurationMs: options.leaseDuration,
    usePullSecrets: mapOf(written["images"])["usePullSecrets"] === true,
    config: `${JSON.stringify(settings, undefined, 2)}\n`,
  };
}

function mapOf(value: unknown): DataMap {
  return isDataMap(value) ? value : {};
}

function withRetention(written: DataMap, retainMs: number): DataMap {
  const defaults = mapOf(written["workflowDefaults"]);
  const ttlStrategy = { secondsAfterCompletion: Math.round(retainMs / 1000) };
  return { ...written, workflowDefaults: { ...defaults, spec: { ...mapOf(defaults["spec"]), ttlStrategy } } };
}

function manifestsOf(installation: Installation): object[] {
  const parts = partsOf(installation).map((part) => part.manifest(installation));
  return installation.served === undefined ? [namespaceManifest(installation.home), ...parts] : parts;
}

/** Before anything is written. */
async function checkRoom({ client }: Cluster, installation: Installation, options: InstallOptions): Promise<void> {
  const { instanceId, home, served } = installation;
  const other = (await findInstalled(client, installationSelector(instanceId), home)).find(
    (installed) => (installed.home !== home || installed.served !== served) && overlap(installed.served, served),
  );
  if (other) {
    throw new UsageError(
      `this instance is installed in namespace ${other.home} already, for ${describeScope(other.served)}. ` +
        "Uninstall that first, or give this one another --instance-id.",
    );
  }
  await refuseConflictingControllers(client, installation, options);
  const [argoRun, ...more] = await findArgoRuns(client, installation);
  if (argoRun) {
    throw new UsageError(
      `Argo has runs under way that this controller would serve (${argoRun}${more.length > 0 ? ` and ${more.length} more` : ""}). ` +
        "It cannot adopt their pods. Let them end, delete them, or give an --instance-id that they do not carry.",
    );
  }
  const clashes = await findClashes(client, installation);
  if (clashes.length > 0) {
    throw new UsageError(`\`wakeless install\` did not make these, and will not overwrite them: ${clashes.join(", ")}`);
  }
}

async function deploy(
  { client }: Cluster,
  installation: Installation,
  options: InstallOptions,
  say: Say,
): Promise<void> {
  const { home, served, instanceId } = installation;
  if (await ensureNamespace(client, home)) say("result", `Namespace ${home} created`);
  for (const part of partsOf(installation)) {
    say("result", `${describePart(part)} ${await applyPart(client, part, installation)}`);
  }
  for (const part of installation.server ? [] : await installedServerParts(client, installation)) {
    if (await removeOurs(client, part.target)) say("result", `${describePart(part)} deleted`);
  }
  const flags = placeFlags(options, home);
  const deadline = Date.now() + options.timeout;
  const rollOut = async (what: string, name: string): Promise<void> => {
    const follow = `kubectl rollout status deployment/${name} ${flags}`;
    if (!options.wait) return say("info", `The ${what} will serve ${describeScope(served)}. Follow it: ${follow}`);
    const trouble = await awaitRollout(client, { resource: DEPLOYMENTS, namespace: home, name }, deadline);
    if (trouble) throw new UnavailableError(`the ${what} is installed, but is not ready: ${trouble}`);
    say("info", `The ${what} is ready, and serves ${describeScope(served)}.`);
  };
  await rollOut("controller", nameOf(instanceId));
  if (!installation.server) return;
  await rollOut("server", serverNameOf(instanceId));
  say(
    "info",
    `To reach it at https://localhost:2746: kubectl port-forward service/${serverNameOf(instanceId)} 2746 ${flags}`,
  );
}

/** The part that needs no image: the definitions, and the service account of Korifi's tasks. */
async function installDefinitions(cluster: Cluster, options: InstallOptions, say: Say): Promise<void> {
  try {
    const outcomes: Outcome[] = [];
    for (const definition of ourDefinitions()) outcomes.push(await define(cluster, definition, say));
    if (outcomes.includes("foreign")) say("caution", FOREIGN_ADVICE);
  } catch (error) {
    // The administrator of one namespace can deploy a controller there, once someone else has installed these.
    if (!hasStatus(error, 403) || options.image === undefined || options.namespace === undefined) throw error;
    await cluster.client.pages({ resource: WORKFLOWS, namespace: options.namespace }, {}, 1).next();
    say("caution", "You may not change the definitions, so they were left as they are.");
  }
  if (options.korifi) await installForTasks(cluster, options, say);
}

async function define({ client }: Cluster, definition: Definition, say: Say): Promise<Outcome> {
  const outcome = await installDefinition(client, systemClock, definition);
  const said = outcome === "foreign" ? "belongs to another installation and was left as it is" : outcome;
  say("result", `${definition.metadata.name} ${said}`);
  return outcome;
}

async function installForTasks(cluster: Cluster, options: InstallOptions, say: Say): Promise<void> {
  const hasKorifi = (await define(cluster, taskDefinition(), say)) === "foreign";
  const namespace = options.namespace ?? (hasKorifi ? KORIFI_ROOT_NAMESPACE : cluster.namespace);
  const outcome = await installServiceAccount(cluster.client, namespace);
  say("result", `service account ${TASK_SERVICE_ACCOUNT} in namespace ${namespace} ${outcome}`);
  if (hasKorifi) say("caution", KORIFI_ADVICE);
}
