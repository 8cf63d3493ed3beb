// Tells a run's story in plain lines: which steps end, and what the others wait for.
import { parseTime } from "../../expression/time.ts";
import { NOUNS } from "../../model/run/cleanup-report.ts";
import { whyStepsAreRepeated } from "../../model/run/generation.ts";
import { hasOwnFailure, type LedgerEntry } from "../../model/run/ledger.ts";
import { messageBesidePhase, obstacleTo } from "../../model/run/messages.ts";
import { isGroup } from "../../model/run/node-tree.ts";
import { hasEnded, isFinal, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { isPaused } from "../../model/run/summary.ts";
import { awaitedOutputsOf, isSuspendedNode } from "../../model/run/suspension.ts";
import { formatDuration } from "../../util/words.ts";
import { abandonCommand } from "../../views/ledger.ts";
import { selectorFor } from "../../views/steps/find.ts";
import type { Style, Terminal } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";

/** A wide loop's steps all wait for the same thing. */
const MAX_STEPS_FOR_A_REASON = 3;

/** ` in 1m5s`, or nothing for what took no time. */
export function durationSuffix({ startedAt, finishedAt }: Pick<NodeStatus, "startedAt" | "finishedAt">): string {
  const durationMs = (parseTime(finishedAt ?? "") ?? NaN) - (parseTime(startedAt ?? "") ?? NaN);
  return durationMs > 0 ? ` in ${formatDuration(durationMs)}` : "";
}

/** What there is to say of a node. A new text is news. */
function stateOf(node: NodeStatus): string | undefined {
  if (hasEnded(node)) return node.phase;
  if (isSuspendedNode(node)) return node.message ?? "Suspended";
  return node.daemoned ? "Ready" : obstacleTo(node);
}

export interface Narrator {
  readonly terminal: Terminal;
  /** The command line that does `verb` to this run. */
  readonly command: (verb: string, ...rest: string[]) => string;
  /** Beside a tree, only what a person has to act on is told. */
  readonly isBesideTree: boolean;
  readonly labelOf: (nodeName: string) => string;
  /** Called before the end of a step is told. */
  readonly onEnd?: (nodeName: string) => void;
}

export class Narration {
  readonly #narrator: Narrator;
  /** By node ID. A node is saved again when, say, it gains a child. */
  readonly #lastReported = new Map<string, string>();
  readonly #stepsByReason = new Map<string, number>();
  readonly #blockedKeys = new Set<string>();
  #lastRunMessage: string | undefined;
  #lastRepeats: string | undefined;

  /** `known` have ended, and are no news. */
  constructor(narrator: Narrator, known: readonly NodeStatus[] = []) {
    this.#narrator = narrator;
    for (const { id, phase } of known) this.#lastReported.set(id, phase);
  }

  showChanges(run: StoredRun, changedKeys: Iterable<string>): void {
    this.#reportRunWait(run);
    this.#reportRepeats(run);
    for (const key of changedKeys) {
      const [node, entry] = [run.status?.nodes?.[key], run.status?.ledger?.[key]];
      if (node) this.#showNode(node, run);
      if (entry?.kind === "Teardown")
        for (const each of Object.values(entry.run?.nodes ?? {})) this.#showNode(each, run);
      if (entry) this.#showEntry(key, entry, run);
    }
  }

  #showNode(node: NodeStatus, run: StoredRun): void {
    const state = stateOf(node);
    if (!state || state === this.#lastReported.get(node.id)) return;
    this.#lastReported.set(node.id, state);
    if (hasEnded(node)) this.#reportEnd(node);
    else if (isSuspendedNode(node)) this.#reportSuspension(node, run, state);
    else if (node.daemoned) this.#reportDaemon(node);
    else this.#reportWait(node, state);
  }

  #showEntry(key: string, entry: LedgerEntry, run: StoredRun): void {
    if (!hasOwnFailure(entry) || this.#blockedKeys.has(key)) return;
    this.#blockedKeys.add(key);
    if (!this.#isWorthNaming(`blocked ${entry.kind}`)) return;
    const { terminal, command } = this.#narrator;
    // A teardown's try has just said why.
    const why = entry.kind === "Teardown" ? "" : `: ${entry.reason}`;
    terminal.line(`… ${NOUNS[entry.kind]} ${entry.name} is blocked${why}. To give it up:`, "yellow");
    terminal.line(`    ${abandonCommand(run, [entry], (_, ...words) => command(...words))}`);
  }

  #tell(text: string, style?: Style): void {
    if (!this.#narrator.isBesideTree) this.#narrator.terminal.line(text, style);
  }

  #reportEnd(node: NodeStatus): void {
    const isMemoized = node.memoizationStatus?.hit === true;
    if (isGroup(node) && !isMemoized) return;
    this.#narrator.onEnd?.(node.name);
    const { mark, style } = LOOKS[node.phase];
    const head = `${mark} ${this.#narrator.labelOf(node.name)} ${node.phase}${durationSuffix(node)}`;
    const detail = isMemoized ? `from the cache ${node.memoizationStatus?.cacheName}` : messageBesidePhase(node);
    this.#tell(detail ? `${head}: ${detail}` : head, style);
  }

  #reportDaemon({ name, podIP }: NodeStatus): void {
    this.#tell(
      `… ${this.#narrator.labelOf(name)} is ready${podIP ? ` at ${podIP}` : ""}, and runs on as a daemon`,
      "green",
    );
  }

  #reportSuspension(node: NodeStatus, { status }: StoredRun, state: string): void {
    // The items of a loop are counted together. Any other step has its own reason, and its own command.
    if (!this.#isWorthNaming(`suspended ${node.name.replaceAll(/\([^)]*\)/g, "")}`)) return;
    const suspended = Object.values(status?.nodes ?? {}).filter(isSuspendedNode);
    const outputs = awaitedOutputsOf(node).map(({ name, fallback }) =>
      fallback === undefined ? `-p ${name}=VALUE` : `[-p ${name}=VALUE]`,
    );
    const selector = selectorFor(node, suspended);
    const command = [this.#narrator.command("resume", "--node-field-selector", selector), ...outputs].join(" ");
    this.#narrator.terminal.line(
      `… ${this.#narrator.labelOf(node.name)} waits: ${state}. To resume it, in another terminal:`,
      "yellow",
    );
    this.#narrator.terminal.line(`    ${command}`);
  }

  #reportWait(node: NodeStatus, reason: string): void {
    if (this.#isWorthNaming(reason)) this.#tell(`… ${this.#narrator.labelOf(node.name)} waits: ${reason}`, "yellow");
  }

  #reportRepeats({ status }: StoredRun): void {
    const why = whyStepsAreRepeated(status);
    if (why === undefined || why === this.#lastRepeats) return;
    this.#lastRepeats = why;
    this.#narrator.terminal.line(`notice: ${why}`, "yellow");
    // Those steps will end once more.
    for (const [id, state] of this.#lastReported) {
      const node = status?.nodes?.[id];
      if (!node || stateOf(node) !== state) this.#lastReported.delete(id);
    }
  }

  /** A lock of the whole run, or its suspension. */
  #reportRunWait(run: StoredRun): void {
    const { status } = run;
    const message = isFinal(status?.phase) ? undefined : status?.message;
    if (message === this.#lastRunMessage) return;
    this.#lastRunMessage = message;
    if (!message) return;
    const { terminal, command } = this.#narrator;
    if (!isPaused(run)) return this.#tell(`… the run waits: ${message}`, "yellow");
    terminal.line(`… the run waits: ${message}`, "yellow");
    terminal.line(`    ${command("resume")}`);
  }

  #isWorthNaming(reason: string): boolean {
    const steps = (this.#stepsByReason.get(reason) ?? 0) + 1;
    this.#stepsByReason.set(reason, steps);
    if (steps === MAX_STEPS_FOR_A_REASON + 1) this.#tell("… more steps wait for the same reason", "yellow");
    return steps <= MAX_STEPS_FOR_A_REASON;
  }
}
