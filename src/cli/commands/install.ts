import { findArgoRuns } from "../../backends/kubernetes/install/argo-runs.ts";
import {
  applyPart,
  awaitRollout,
  ensureNamespace,
  findClashes,
  namespaceManifest,
} from "../../backends/kubernetes/install/deploy.ts";
import type { Installation } from "../../backends/kubernetes/install/deployment.ts";
import {
  DEFAULT_HOME,
  describeScope,
  installationSelector,
  nameOf,
  overlap,
} from "../../backends/kubernetes/install/identity.ts";
import { describePart, partsOf } from "../../backends/kubernetes/install/parts.ts";
import { findInstalled } from "../../backends/kubernetes/install/survey.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { EXIT } from "../exit.ts";
import { checkClusterOptions, type Cluster, placeFlags, withCluster } from "../kube/connect.ts";
import { loadConfig } from "../operating/config-file.ts";
import { refuseConflictingControllers } from "../operating/conflicting-controllers.ts";
import { definitionManifests, installDefinitions } from "../operating/definitions.ts";
import type { InstallOptions } from "../operating/options.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const RETAIN_ADVICE =
  "Runs that set no ttlStrategy are kept for ever, with their pods and a failed run's claims. " +
  "Add --retain 7d to delete them a week after they end.";

export async function install(options: InstallOptions): Promise<number> {
  checkClusterOptions(options);
  const installation = await planInstallation(options);
  if (options.dryRun) {
    const items = [...definitionManifests(options), ...(installation ? manifestsOf(installation) : [])];
    printObject({ apiVersion: "v1", kind: "List", items }, "yaml");
    return EXIT.success;
  }
  return withCluster(options, async (cluster) => {
    stderr.line(`Installing on context ${cluster.context} (${cluster.server})`, "dim");
    if (installation) await checkRoom(cluster, installation);
    await installDefinitions(cluster, options);
    if (installation) await deploy(cluster, installation, options);
    return EXIT.success;
  });
}

/** Undefined if only the definitions are wanted. */
async function planInstallation(options: InstallOptions): Promise<Installation | undefined> {
  const { image, retain, namespace, instanceId, controllerNamespace, korifi = false, takeOver = false } = options;
  if (image === undefined) {
    const meansDeployment =
      options.config ?? retain ?? controllerNamespace ?? options.takeOver ?? options.leaseDuration ?? options.wait;
    if (options.crdsOnly || (korifi && meansDeployment === undefined)) return undefined;
    throw new UsageError(
      "give --image, the name under which the cluster can pull Wakeless's image (build it from the Dockerfile), " +
        "or --crds-only to run `wakeless controller` yourself",
    );
  }
  const { written } = await loadConfig(options.config);
  const hasRetention = mapOf(mapOf(written["workflowDefaults"])["spec"])["ttlStrategy"] !== undefined;
  if (hasRetention && retain !== undefined) {
    throw new UsageError("give --retain, or workflowDefaults.spec.ttlStrategy in the configuration, not both");
  }
  if (!hasRetention && retain === undefined) stderr.line(RETAIN_ADVICE, "yellow");
  const settings = { image, ...(retain === undefined ? written : withRetention(written, retain)) };
  return {
    instanceId,
    served: namespace,
    home: namespace ?? controllerNamespace ?? DEFAULT_HOME,
    image,
    korifi,
    takeOver,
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
async function checkRoom({ client }: Cluster, installation: Installation): Promise<void> {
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
  await refuseConflictingControllers(client, installation, installation.takeOver);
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

async function deploy({ client }: Cluster, installation: Installation, options: InstallOptions): Promise<void> {
  const { home, served, instanceId } = installation;
  if (await ensureNamespace(client, home)) stdout.line(`Namespace ${home} created`);
  for (const part of partsOf(installation)) {
    stdout.line(`${describePart(part)} ${await applyPart(client, part, installation)}`);
  }
  const follow = `kubectl rollout status deployment/${nameOf(instanceId)} ${placeFlags(options, home)}`;
  if (!options.wait) return stderr.line(`The controller will serve ${describeScope(served)}. Follow it: ${follow}`);
  const trouble = await awaitRollout(client, systemClock, installation, options.timeout);
  if (trouble) throw new UnavailableError(`the controller is installed, but is not ready: ${trouble}`);
  stderr.line(`The controller is ready, and serves ${describeScope(served)}.`);
}
