// Tells a run's story as it happens: what steps print, which of them end, and what the others wait for.
import type { Pod } from "../../engine/children/child.ts";
import type { RunEvent } from "../../engine/effects.ts";
import { ANNOTATION } from "../../engine/keys.ts";
import { hasEnded, type NodePhase, type NodeStatus, type StoredRun } from "../../engine/status/stored-run.ts";
import { formatGoDuration, parseTime } from "../../expression/time.ts";
import type { Logger } from "../../runner/ports.ts";
import { messageOf } from "../../runner/message-of.ts";
import { stderr, type Style, type Terminal } from "../terminal.ts";
import { obstacleTo } from "../../engine/tasks/pod/markers.ts";
import { stepLabel } from "./step-label.ts";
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

export class RunProgress {
  readonly #labelOf: (nodeName: string) => string;
  readonly #output: StepOutput;
  /** By node ID. A node is saved again when, say, it gains a child. */
  readonly #lastReported = new Map<string, string>();
  readonly #stepsByReason = new Map<string, number>();
  readonly #troubles = new Set<string>();

  /** The runner's own troubles, such as a full disk. It tries again without end, and each is said once. */
  readonly log: Logger = {
    info: () => {},
    warn: (fields, message) => this.#reportTrouble(fields, message),
    error: (fields, message) => this.#reportTrouble(fields, message),
  };

  /** `out` takes the steps' standard output. All else goes to standard error. */
  constructor(runName: string, entrypoint: string, out: Terminal) {
    this.#labelOf = (nodeName) => stepLabel(nodeName, runName, entrypoint);
    this.#output = new StepOutput(out, stderr);
  }

  showOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void {
    const nodeName = pod.metadata.annotations?.[ANNOTATION.nodeName] ?? pod.metadata.name;
    this.#output.write(nodeName, this.#labelOf(nodeName), stream, chunk);
  }

  showChanges(run: StoredRun, changedNodeIds: Iterable<string>): void {
    for (const id of changedNodeIds) {
      const node = run.status?.nodes?.[id];
      if (node === undefined) continue;
      const state = hasEnded(node) ? node.phase : obstacleTo(node);
      if (!state || state === this.#lastReported.get(id)) continue;
      this.#lastReported.set(id, state);
      if (hasEnded(node)) this.#reportEnd(node);
      else this.#reportWait(node, state);
    }
  }

  showEvent({ type, reason, message }: RunEvent): void {
    // How the workflow itself ends is for the summary to say.
    if (type === "Warning" && !reason.startsWith("Workflow")) this.#warnOnce(message);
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
    if (node.type !== "Pod" && node.type !== "Skipped") return;
    this.#output.end(node.name);
    const { mark, style } = PHASE_LOOKS[node.phase];
    const head = `${mark} ${this.#labelOf(node.name)} ${node.phase}${durationSuffix(node)}`;
    stderr.line(node.message ? `${head}: ${node.message}` : head, style);
  }

  #reportWait(node: NodeStatus, reason: string): void {
    const steps = (this.#stepsByReason.get(reason) ?? 0) + 1;
    this.#stepsByReason.set(reason, steps);
    const { mark, style } = PHASE_LOOKS[node.phase];
    if (steps <= MAX_STEPS_FOR_A_REASON) stderr.line(`${mark} ${this.#labelOf(node.name)} waits: ${reason}`, style);
    else if (steps === MAX_STEPS_FOR_A_REASON + 1) stderr.line(`${mark} more steps wait for the same reason`, style);
  }

  #reportTrouble(fields: object, message: string): void {
    const cause = "error" in fields ? fields.error : "err" in fields ? fields.err : undefined;
    this.#warnOnce(cause === undefined ? message : `${message}: ${messageOf(cause)}`);
  }

  #warnOnce(trouble: string): void {
    if (this.#troubles.has(trouble)) return;
    this.#troubles.add(trouble);
    stderr.line(`warning: ${trouble}`, "yellow");
  }
}
