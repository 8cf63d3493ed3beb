// Tells a run's story as it happens: what steps print, which of them end, and what the others wait for.
import type { Pod } from "../../engine/children/child.ts";
import { isGroup } from "../../engine/edits/anatomy.ts";
import { selectorFor } from "../../engine/edits/node-selector.ts";
import { awaitedOutputsOf, isSuspendedNode } from "../../engine/edits/suspension.ts";
import { ANNOTATION } from "../../engine/keys.ts";
import { hasEnded, isFinal, type NodePhase, type NodeStatus, type StoredRun } from "../../engine/status/stored-run.ts";
import { formatGoDuration, parseTime } from "../../expression/time.ts";
import { isDataMap } from "../../manifest/data.ts";
import { localCommand } from "../targets.ts";
import { counted, stderr, type Style, type Terminal } from "../terminal.ts";
import { obstacleTo } from "../../engine/tasks/pod/markers.ts";
import { stepLabel } from "../../reading/steps/label.ts";
import { StepOutput } from "./step-output.ts";

/** A wide loop's steps all wait for the same thing. */
const MAX_STEPS_FOR_A_REASON = 3;

export const PHASE_LOOKS: Record<NodePhase, { mark: string; style: Style }> = {
  Pending: { mark: "…", style: "yellow" },
  Running: { mark: "…", style: "yellow" },
  Succeeded: { mark: "✓", style: "green" },
  Skipped: { mark: "-", style: "dim" },
  Omitted: { mark: "-", style: "dim" },
  Failed: { mark: "✗", style: "red" },
  Error: { mark: "✗", style: "red" },
};

/** ` in 1m5s`, or nothing for a short time: stored times are whole seconds, so one second may be a millisecond. */
export function durationSuffix({ startedAt, finishedAt }: Pick<NodeStatus, "startedAt" | "finishedAt">): string {
  const durationMs = (parseTime(finishedAt ?? "") ?? NaN) - (parseTime(startedAt ?? "") ?? NaN);
  return durationMs > 1000 ? ` in ${formatGoDuration(durationMs)}` : "";
}

/** What there is to say of a node. A new text is news. */
function stateOf(node: NodeStatus): string | undefined {
  if (hasEnded(node)) return node.phase;
  if (isSuspendedNode(node)) return node.message ?? "Suspended";
  return node.daemoned ? "Ready" : obstacleTo(node);
}

export class RunProgress {
  readonly #labelOf: (nodeName: string) => string;
  readonly #output: StepOutput;
  /** By node ID. A node is saved again when, say, it gains a child. */
  readonly #lastReported = new Map<string, string>();
  readonly #stepsByReason = new Map<string, number>();
  #shownAs = "";
  #lastRunMessage: string | undefined;

  /** `out` takes the steps' standard output. All else goes to standard error. */
  constructor(runName: string, entrypoint: string, out: Terminal) {
    this.#labelOf = (nodeName) => stepLabel(nodeName, runName, entrypoint);
    this.#output = new StepOutput(out, stderr);
  }

  /** `shownAs` names the run in commands. What has ended in `run` did so before a retry, and is no news. */
  introduce(shownAs: string, run: StoredRun): void {
    this.#shownAs = shownAs;
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    for (const { id, phase } of ended) this.#lastReported.set(id, phase);
    const kept = ended.filter((node) => node.phase === "Succeeded" && !isGroup(node) && node.type !== "Container");
    if (kept.length > 0) stderr.line(`Keeping ${counted(kept.length, "step")} that succeeded`, "dim");
  }

  showOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void {
    const nodeName = pod.metadata.annotations?.[ANNOTATION.nodeName];
    const label = nodeName === undefined ? "cleanup" : this.#labelOf(nodeName);
    this.#output.write(nodeName ?? pod.metadata.name, label, stream, chunk);
  }

  showChanges(run: StoredRun, changedNodeIds: Iterable<string>): void {
    this.#reportRunWait(run);
    for (const id of changedNodeIds) {
      const node = run.status?.nodes?.[id];
      if (node === undefined) continue;
      const state = stateOf(node);
      if (!state || state === this.#lastReported.get(id)) continue;
      this.#lastReported.set(id, state);
      if (hasEnded(node)) this.#reportEnd(node);
      else if (isSuspendedNode(node)) this.#reportSuspension(node, run, state);
      else if (node.daemoned) this.#reportDaemon(node);
      else this.#reportWait(node, state);
    }
  }

  /** A save that is overtaken by another process's change is not announced, so some ends may be news. */
  end(run: StoredRun): void {
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    this.showChanges(
      run,
      ended.map(({ id }) => id),
    );
    this.#output.endAll();
  }

  #reportEnd(node: NodeStatus): void {
    const isMemoized = node.memoizationStatus?.hit === true;
    if (isGroup(node) && !isMemoized) return;
    this.#output.end(node.name);
    const { mark, style } = PHASE_LOOKS[node.phase];
    const head = `${mark} ${this.#labelOf(node.name)} ${node.phase}${durationSuffix(node)}`;
    const detail = isMemoized ? `from the cache ${node.memoizationStatus?.cacheName}` : node.message;
    stderr.line(detail ? `${head}: ${detail}` : head, style);
  }

  #reportDaemon({ name, podIP }: NodeStatus): void {
    stderr.line(`… ${this.#labelOf(name)} is ready${podIP ? ` at ${podIP}` : ""}, and runs on as a daemon`, "green");
  }

  #reportSuspension(node: NodeStatus, { status }: StoredRun, state: string): void {
    // The items of a loop are counted together. Any other step has its own reason, and its own command.
    if (!this.#isWorthNaming(`suspended ${node.name.replaceAll(/\([^)]*\)/g, "")}`)) return;
    const suspended = Object.values(status?.nodes ?? {}).filter(isSuspendedNode);
    const outputs = awaitedOutputsOf(node).map(({ name, fallback }) =>
      fallback === undefined ? `-p ${name}=VALUE` : `[-p ${name}=VALUE]`,
    );
    const selector = selectorFor(node, suspended);
    const command = [localCommand("resume", this.#shownAs, "--node-field-selector", selector), ...outputs].join(" ");
    stderr.line(`… ${this.#labelOf(node.name)} waits: ${state}. To resume it, in another terminal:`, "yellow");
    stderr.line(`    ${command}`);
  }

  #reportWait(node: NodeStatus, reason: string): void {
    if (this.#isWorthNaming(reason)) stderr.line(`… ${this.#labelOf(node.name)} waits: ${reason}`, "yellow");
  }

  /** A lock of the whole run, or its suspension. */
  #reportRunWait({ spec, status }: StoredRun): void {
    const message = isFinal(status?.phase) ? undefined : status?.message;
    if (message === this.#lastRunMessage) return;
    this.#lastRunMessage = message;
    if (!message) return;
    stderr.line(`… the run waits: ${message}`, "yellow");
    if (isDataMap(spec) && spec.suspend) stderr.line(`    ${localCommand("resume", this.#shownAs)}`);
  }

  #isWorthNaming(reason: string): boolean {
    const steps = (this.#stepsByReason.get(reason) ?? 0) + 1;
    this.#stepsByReason.set(reason, steps);
    if (steps === MAX_STEPS_FOR_A_REASON + 1) stderr.line("… more steps wait for the same reason", "yellow");
    return steps <= MAX_STEPS_FOR_A_REASON;
  }
}
