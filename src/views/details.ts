// What the dashboard says of a run as a whole, and of the one step that is chosen. Times are in milliseconds since 1970.
import { templateFinder } from "../engine/scope/node-templates.ts";
import { addressOf, describeAddress } from "../model/children/address.ts";
import { MAIN_CONTAINER } from "../model/keys.ts";
import { MAX_CALL_DEPTH } from "../model/limits.ts";
import { type Action, actionsFor } from "../model/run/actions.ts";
import { hadPod } from "../model/run/logs.ts";
import { readableMessage } from "../model/run/messages.ts";
import { podNameOf, templateNameOf } from "../model/run/pod-name.ts";
import { type NodeStatus, type NodeValues, type StoredArtifact, type StoredRun } from "../model/run/stored-run.ts";
import { whyWithheld, WITHHELD_RESULT } from "../model/run/stored-values.ts";
import { isPaused, parametersOf, type RunName, summarize } from "../model/run/summary.ts";
import { type AwaitedOutput, awaitedOutputsOf, type Gate, gateOf, isSuspendedNode } from "../model/run/suspension.ts";
import { evidenceOf, type Verdict, verdictOf } from "../model/run/verdict.ts";
import { timeOf } from "../model/time.ts";
import { linksOf } from "./links.ts";
import { type Stopper, stopperOf } from "./steps/causes.ts";
import type { State } from "./tree/gathering.ts";

export interface NamedValue {
  readonly name: string;
  readonly value: string;
}

/** A step that waits to be resumed. */
export interface WaitingStep extends Gate {
  /** With the steps around it, since several may have one name. */
  readonly name: string;
  readonly awaited: readonly AwaitedOutput[];
}

export interface RunHeader extends RunName {
  readonly uid: string;
  readonly state: State;
  readonly message: string | undefined;
  readonly progress: string | undefined;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  readonly isDeleting: boolean;
  /** It has ended and is cleaned up. */
  readonly isSettled: boolean;
  /** Its cleanup is. */
  readonly isBlocked: boolean;
  readonly actions: readonly Action[];
  /** Whether `spec.suspend` is set. */
  readonly isPaused: boolean;
  /** As many as one question can ask about. */
  readonly waiting: readonly WaitingStep[];
  readonly waitingCount: number;
  readonly parameters: readonly NamedValue[];
  readonly outputs: readonly NamedValue[];
  readonly labels: readonly NamedValue[];
  readonly links: readonly NamedValue[];
  readonly conditions: readonly NamedValue[];
}

export interface StepDetail {
  readonly message: string;
  readonly verdict: Verdict | undefined;
  /** Set if it did not end by itself. */
  readonly stoppedBy: Stopper | undefined;
  readonly facts: readonly NamedValue[];
  readonly links: readonly NamedValue[];
  readonly inputs: readonly NamedValue[];
  readonly outputs: readonly NamedValue[];
  readonly hasLogs: boolean;
  /** The pod's containers, if its template has several. The first is the default. */
  readonly containers: readonly string[];
  /** Set while the step is suspended. */
  readonly waiting: WaitingStep | undefined;
}

/** The answers to so many fit in one request. */
const MAX_WAITING = 100;

function present(values: Readonly<Record<string, string | undefined>>): NamedValue[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : { name, value }));
}

/** An address can carry a password or a signature. */
function withoutCredentials(address: string): string {
  return address.replace(/\/\/[^/]*@/, "//").replace(/\?.*/s, "");
}

function locationOf({ http, git, raw, deleted, ...keyed }: StoredArtifact): string {
  if (deleted) return "deleted";
  const address = addressOf(keyed);
  if (address) return describeAddress(address);
  if (raw) return "given in the manifest";
  return withoutCredentials(http?.url ?? git?.repo ?? "not stored");
}

function listValues({ parameters = [], artifacts = [], result, exitCode }: NodeValues = {}): NamedValue[] {
  return [
    ...parameters.map((parameter) => {
      const { name, value = "" } = parameter;
      const why = whyWithheld(parameter);
      return why === undefined
        ? { name, value }
        : { name: `${name === WITHHELD_RESULT ? "result" : name} (withheld)`, value: why };
    }),
    ...artifacts.map((artifact) => ({ name: `${artifact.name} (artifact)`, value: locationOf(artifact) })),
    ...present({ result, "exit code": exitCode }),
  ];
}

function waitingStepOf({ metadata, status }: StoredRun, node: NodeStatus): WaitingStep {
  const path = [node.displayName ?? node.name];
  const outerOf = ({ boundaryID = "" }: NodeStatus): NodeStatus | undefined => status?.nodes?.[boundaryID];
  // Another client may have stored nodes that contain each other.
  for (
    let outer = outerOf(node);
    outer && outer.name !== metadata.name && path.length < MAX_CALL_DEPTH;
    outer = outerOf(outer)
  ) {
    path.unshift(outer.displayName ?? outer.name);
  }
  return { ...gateOf(node), name: path.join(" › "), awaited: awaitedOutputsOf(node) };
}

export function headerOf(run: StoredRun): RunHeader {
  const { metadata, status = {} } = run;
  const { phase, isSuspended, cleanup } = summarize(run);
  const suspended = Object.values(status.nodes ?? {}).filter(isSuspendedNode);
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    state: isSuspended ? "Suspended" : phase,
    message: readableMessage(status),
    progress: status.progress,
    startedAt: timeOf(status.startedAt),
    finishedAt: timeOf(status.finishedAt),
    isDeleting: Boolean(metadata.deletionTimestamp),
    isSettled: cleanup === "done",
    isBlocked: cleanup === "blocked",
    actions: actionsFor(run, isSuspended),
    isPaused: isPaused(run),
    waiting: suspended.slice(0, MAX_WAITING).map((node) => waitingStepOf(run, node)),
    waitingCount: suspended.length,
    parameters: parametersOf(run),
    outputs: listValues(status.outputs),
    labels: present(metadata.labels ?? {}),
    links: linksOf(run),
    conditions: (status.conditions ?? []).map(({ type, status: value, message }) => ({
      name: type,
      value: message ? `${value}: ${message}` : value,
    })),
  };
}

function containersOf(run: StoredRun, node: NodeStatus): string[] {
  const { containerSet, sidecars = [], initContainers = [] } = templateFinder(run)(node) ?? {};
  const all = [...(containerSet?.containers ?? [{ name: MAIN_CONTAINER }]), ...sidecars, ...initContainers];
  return all.length > 1 || containerSet ? all.map(({ name }) => name) : [];
}

export function detailOf(run: StoredRun, node: NodeStatus): StepDetail {
  const ranInPod = hadPod(node);
  return {
    message: evidenceOf(node),
    verdict: verdictOf(node),
    stoppedBy: stopperOf(node),
    facts: present({
      Type: node.type,
      Template: templateNameOf(node),
      Pod: ranInPod ? podNameOf(run.metadata.name, node) : undefined,
      Host: node.hostNodeName,
      "Cache key": node.memoizationStatus?.key,
      "Node ID": node.id,
    }),
    links: ranInPod ? linksOf(run, node) : [],
    inputs: listValues(node.inputs),
    outputs: listValues(node.outputs),
    hasLogs: ranInPod || node.type === "Container",
    containers: ranInPod ? containersOf(run, node) : [],
    waiting: isSuspendedNode(node) ? waitingStepOf(run, node) : undefined,
  };
}
