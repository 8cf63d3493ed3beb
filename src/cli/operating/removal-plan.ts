// What `uninstall` means to remove, and how it says so.
import type { KubeClient } from "../../kubernetes/api/client.ts";
import { type ControllerConfig, parseControllerConfig } from "../../kubernetes/controller/config.ts";
import { describeScope, installationSelector, OURS, overlap, type Post } from "../../kubernetes/install/identity.ts";
import { type DoomedDefinition, planDefinitionRemoval } from "../../kubernetes/install/removal/definitions.ts";
import type { Holding } from "../../kubernetes/install/removal/holdings.ts";
import { findInstalled, type Installed } from "../../kubernetes/install/survey.ts";
import { messageOf } from "../../runner/message-of.ts";
import { confirm } from "../confirm.ts";
import { UsageError } from "../errors.ts";
import type { Cluster } from "../kube/connect.ts";
import { counted, stderr } from "../terminal.ts";
import type { UninstallOptions } from "./options.ts";

const MAX_NAMED = 20;

export interface RemovalPlan {
  readonly post: Post;
  /** False if the controller was run by hand, or has been removed by other means. */
  readonly isInstalled: boolean;
  readonly config: ControllerConfig;
  readonly definitions: readonly DoomedDefinition[];
}

export async function planRemoval(cluster: Cluster, options: UninstallOptions): Promise<RemovalPlan> {
  const { instanceId, namespace: served, controllerNamespace } = options;
  const fallback = controllerNamespace ?? cluster.namespace;
  const affected = (await findInstalled(cluster.client, installationSelector(instanceId), fallback)).filter(
    (installed) => overlap(installed.served, served),
  );
  for (const installed of affected) refuseUnlessMeant(installed, options);
  const [installed] = affected;
  const post = { instanceId, served, home: installed?.home ?? fallback };
  const definitions = options.deleteCrds ? await planDefinitions(cluster.client, post) : [];
  return { post, isInstalled: installed !== undefined, config: configOf(installed), definitions };
}

/** With the wrong scope it would end runs under a live controller, or remove a controller and leave its runs. */
function refuseUnlessMeant({ home, served, manager }: Installed, options: UninstallOptions): void {
  const found = `this instance is installed in namespace ${home}, for ${describeScope(served)}`;
  if (served !== options.namespace) {
    throw new UsageError(`${found}. ${served === undefined ? "Leave out -n" : `Give -n ${served}`} to remove it.`);
  }
  if ((options.controllerNamespace ?? home) !== home)
    throw new UsageError(`${found}. Leave out --controller-namespace.`);
  if (manager !== OURS) {
    throw new UsageError(`${found}, by ${manager ?? "another tool"}. Remove it that way, then run this command again.`);
  }
}

async function planDefinitions(client: KubeClient, post: Post): Promise<DoomedDefinition[]> {
  const { doomed, otherUsers } = await planDefinitionRemoval(client, post);
  if (otherUsers.length === 0) return doomed;
  throw new UsageError(`others still use the definitions: ${otherUsers.join(", ")}. Leave out --delete-crds.`);
}

/** A broken configuration may be why the controller is dead, and must not stop its removal. */
function configOf(installed: Installed | undefined): ControllerConfig {
  try {
    return parseControllerConfig(JSON.parse(installed?.config ?? "{}"));
  } catch (error) {
    stderr.line(`warning: going on without the installed configuration: ${messageOf(error)}`, "yellow");
    return parseControllerConfig({});
  }
}

/** Runs, and the pods whose run is gone. */
export function describeBusy(holdings: readonly Holding[]): string[] {
  const runs = new Set(holdings.filter(({ kind }) => kind !== "Pod").map(({ runUid }) => runUid));
  const shown = holdings.filter(({ kind, runUid, isBusy }) => isBusy && (kind !== "Pod" || !runs.has(runUid)));
  const lines = shown
    .slice(0, MAX_NAMED)
    .map(({ kind, metadata, state }) => `  ${kind} ${metadata.namespace}/${metadata.name}: ${state}`);
  return shown.length > MAX_NAMED ? [...lines, `  and ${shown.length - MAX_NAMED} more`] : lines;
}

/** What cannot be undone by installing again. */
export function describeLosses(holdings: readonly Holding[], definitions: readonly DoomedDefinition[]): string[] {
  const busy = describeBusy(holdings);
  const guarded = holdings.filter(({ isBusy }) => !isBusy).length;
  return [
    ...(busy.length > 0
      ? ["These are active. They will be terminated, with no exit handler, and cleaned up:", ...busy]
      : []),
    ...(guarded > 0 ? [`The artifacts of ${counted(guarded, "ended run")} will stay when the runs are deleted.`] : []),
    ...definitions.map(
      ({ target, objectCount }) => `${target.name} will be deleted, with ${counted(objectCount, "object")}.`,
    ),
  ];
}

export async function agreeTo(losses: readonly string[], { yes }: UninstallOptions): Promise<void> {
  for (const line of losses) stderr.line(line);
  if (losses.length > 0 && !yes) await confirm("Go on?", "there is no terminal to ask on. Add --yes to go on.");
}
