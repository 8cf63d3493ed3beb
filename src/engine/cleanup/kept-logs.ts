// Copies the end of a failed step's log into its node before the pod, and the log with it, is deleted.
import type { Pod } from "../../model/children/child.ts";
import type { Action } from "../../model/effects.ts";
import { MAIN_CONTAINER } from "../../model/keys.ts";
import { isFailure, type NodeStatus } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";

/** So that one step's long lines leave room for the others. */
const MAX_BYTES_PER_STEP = 8192;

const encoder = new TextEncoder();

/** A kubelet that stops a pod can report its final phase with `main` still shown as running. */
function hasMainStarted({ status }: Pod): boolean {
  const state = status.containerStatuses?.find(({ name }) => name === MAIN_CONTAINER)?.state;
  return Boolean(state?.running ?? state?.terminated);
}

export class KeptLogs {
  readonly #state: RunState;
  readonly #triedUids = new Set<string>();
  #bytesLeft: number;

  constructor(state: RunState) {
    this.#state = state;
    this.#bytesLeft = state.settings.keptLogs?.maxBytesPerRun ?? 0;
    for (const node of state.nodes.all()) this.#bytesLeft -= encoder.encode(node.logTail ?? "").length;
  }

  /** What must be done before this pod is deleted. It is tried once, since a log is no reason to hold up cleanup. */
  before(pod: Pod, node: NodeStatus | undefined): Action | undefined {
    const { children, record, settings } = this.#state;
    const { uid } = pod.metadata;
    const tail = children.logTails.get(uid);
    children.logTails.delete(uid);
    if (!settings.keptLogs || !node || !isFailure(node.phase) || !hasMainStarted(pod)) return undefined;
    if (record.isDeleting || this.#bytesLeft <= 0 || this.#triedUids.has(uid) || node.logTail !== undefined) {
      return undefined;
    }
    if (tail === undefined && children.outbox.errorOf(uid)?.action !== "tail-log") {
      return { type: "tail-log", child: pod, lines: settings.keptLogs.lines };
    }
    this.#triedUids.add(uid);
    if (tail) this.#keep(node, tail);
    return undefined;
  }

  #keep(node: NodeStatus, tail: string): void {
    const bytes = encoder.encode(tail).slice(-Math.min(this.#bytesLeft, MAX_BYTES_PER_STEP));
    // The cut may fall inside a character.
    const data = new TextDecoder().decode(bytes).replace(/^\ufffd+/, "");
    this.#bytesLeft -= bytes.length;
    this.#state.nodes.update(node, { logTail: data });
  }
}
