// What `uninstall` means to remove, and how it says so.
import type { Feedback } from "../../../../model/feedback.ts";
import { UsageError } from "../../../../model/service-errors.ts";
import { messageOf } from "../../../../util/errors.ts";
import { counted, firstFew } from "../../../../util/words.ts";
import type { Cluster, ClusterChoice } from "../../connect.ts";
import { type ControllerConfig, parseControllerConfig } from "../../controller/config.ts";
import { ANY_INSTALLATION, type Assignment, describeScope, nameOf, OURS, overlap } from "../identity.ts";
import { findInstalled, type Installed } from "../survey.ts";
import { type DoomedDefinition, planDefinitionRemoval } from "./definitions.ts";
import type { Holding } from "./holdings.ts";

const MAX_NAMED = 20;

export interface UninstallOptions extends ClusterChoice {
  readonly controllerNamespace?: string;
  readonly image?: string;
  readonly deleteCrds?: boolean;
  readonly force?: boolean;
  /** In milliseconds. */
  readonly timeout: number;
  readonly yes?: boolean;
  readonly dryRun?: boolean;
  /** Called when the work begins that must be wound down if it is interrupted. */
  readonly interruption: () => AbortSignal;
}

export interface RemovalPlan {
  readonly assignment: Assignment;
  /** False if the controller was run by hand, or has been removed by other means. */
  readonly isInstalled: boolean;
  readonly config: ControllerConfig;
  readonly definitions: readonly DoomedDefinition[];
}

export async function planRemoval(
  cluster: Cluster,
  options: UninstallOptions,
  { say }: Feedback,
): Promise<RemovalPlan> {
  const { instanceId, namespace: served, controllerNamespace } = options;
  const fallback = controllerNamespace ?? cluster.namespace;
  const all = await findInstalled(cluster.client, ANY_INSTALLATION, fallback);
  const affected = all.filter((each) => each.name === nameOf(instanceId) && overlap(each.served, served));
  const installed = chooseAmong(affected, options);
  if (!installed) say("caution", describeAbsence(all));
  const assignment = { instanceId, served, home: installed?.home ?? fallback };
  const definitions = options.deleteCrds ? await planDefinitionRemoval(cluster.client, assignment) : [];
  return { assignment, isInstalled: installed !== undefined, config: configOf(installed, say), definitions };
}

/** Its ConfigMap can have been copied, and the one that is chosen says which lease to take and which image to run. */
function chooseAmong(affected: readonly Installed[], options: UninstallOptions): Installed | undefined {
  for (const installed of affected) refuseUnlessMeant(installed, options);
  const meant = affected.filter(({ home }) => home === (options.controllerNamespace ?? home));
  if (affected.length === 0 || meant.length === 1) return meant[0];
  const homes = affected.map(({ home }) => home).join(" and ");
  throw new UsageError(
    `this instance is installed in namespace ${homes}. Give --controller-namespace with the one to remove.`,
  );
}

/** A forgotten -n or --instance-id must not look like a removal. */
function describeAbsence(others: readonly Installed[]): string {
  const absence = "This instance is not installed, so only its runs, its lease and any leftover roles are looked for.";
  const names = others.slice(0, MAX_NAMED).map(({ home, name }) => `${home}/${name}`);
  if (names.length === 0) return absence;
  return `${absence} These stay, unless you give the -n and --instance-id that \`install\` had: ${names.join(", ")}`;
}

/** With the wrong scope it would end runs under a live controller, or remove a controller and leave its runs. */
function refuseUnlessMeant({ home, served, manager }: Installed, options: UninstallOptions): void {
  const found = `this instance is installed in namespace ${home}, for ${describeScope(served)}`;
  if (served !== options.namespace) {
    throw new UsageError(`${found}. ${served === undefined ? "Leave out -n" : `Give -n ${served}`} to remove it.`);
  }
  if (manager !== OURS) {
    throw new UsageError(`${found}, by ${manager ?? "another tool"}. Remove it that way, then run this command again.`);
  }
}

/** A broken configuration may be why the controller is dead, and must not stop its removal. */
function configOf(installed: Installed | undefined, say: Feedback["say"]): ControllerConfig {
  try {
    return parseControllerConfig(JSON.parse(installed?.config ?? "{}"));
  } catch (error) {
    say("caution", `warning: going on without the installed configuration: ${messageOf(error)}`);
    return parseControllerConfig({});
  }
}

/** Runs, and the pods whose run is gone. */
export function describeBusy(holdings: readonly Holding[]): string[] {
  const runs = new Set(holdings.filter(({ kind }) => kind !== "Pod").map(({ runUid }) => runUid));
  const shown = holdings.filter(({ kind, runUid, isBusy }) => isBusy && (kind !== "Pod" || !runs.has(runUid)));
  const describe = ({ kind, metadata, state }: Holding): string =>
    `${kind} ${metadata.namespace}/${metadata.name}: ${state}`;
  return firstFew(shown, describe, MAX_NAMED).map((line) => `  ${line}`);
}

/** What cannot be undone by installing again. */
export function describeLosses(holdings: readonly Holding[], definitions: readonly DoomedDefinition[]): string[] {
  const busy = describeBusy(holdings);
  const guarded = holdings.filter(({ isBusy }) => !isBusy).length;
  return [
    ...(busy.length > 0
      ? ["These are active. They will be terminated, with no exit handler, and cleaned up:", ...busy]
      : []),
    ...(guarded > 0
      ? [
          `The artifacts of ${counted(guarded, "ended run")} will stay when the runs are deleted, and no teardown will run.`,
        ]
      : []),
    ...definitions.map(
      ({ target, objectCount }) => `${target.name} will be deleted, with ${counted(objectCount, "object")}.`,
    ),
  ];
}

export async function agreeTo(
  losses: readonly string[],
  { yes }: UninstallOptions,
  { say, confirm }: Feedback,
): Promise<void> {
  for (const line of losses) say("info", line);
  if (losses.length > 0 && !yes) await confirm("Go on?", "there is no terminal to ask on. Add --yes to go on.");
}
