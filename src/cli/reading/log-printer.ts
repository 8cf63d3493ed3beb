// Prints logs under their steps' names, and says on standard error where they came from or why there are none.
import { setMaxListeners } from "node:events";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { messageOf } from "../../util/errors.ts";
import type { RunReader } from "../../views/run-reader.ts";
import { labelOf } from "../../views/steps/label.ts";
import type { LogsOptions } from "../options.ts";
import { StepOutput } from "../progress/step-output.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

/** A wide loop's steps all have the same story. */
const MAX_STEPS_FOR_A_NOTE = 3;

const ORIGINS = {
  pod: undefined,
  "local file": undefined,
  archive: "Its pod is gone. This is its archived log.",
  "kept lines":
    "Its pod is gone. These are its last lines, which the run kept. With archiveLogs: true all of it is kept.",
};

export class LogPrinter {
  readonly #source: RunReader;
  readonly #options: LogsOptions;
  readonly #isBare: boolean;
  readonly #output = new StepOutput(stdout, stderr);
  readonly #stepsByNote = new Map<string, number>();
  readonly #stop = new AbortController();
  readonly counts = { read: 0, missing: 0, failed: 0 };

  constructor(source: RunReader, options: LogsOptions, isBare: boolean) {
    this.#source = source;
    this.#options = options;
    this.#isBare = isBare;
    setMaxListeners(0, this.#stop.signal);
  }

  /** Aborted once nobody reads the output. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** One log that cannot be read does not keep the others back. */
  async print(run: StoredRun, node: NodeStatus): Promise<void> {
    const { follow = false, container, tail: tailLines } = this.#options;
    const label = labelOf(run, node);
    try {
      if (this.signal.aborted) return;
      for await (const piece of this.#source.logs(
        run,
        { nodeId: node.id, container, follow, tailLines },
        this.signal,
      )) {
        if ("text" in piece) {
          this.#output.write(node.id, this.#isBare ? "" : label, "stdout", Buffer.from(piece.text));
          await stdout.flush();
          if (stdout.isClosed) this.#stop.abort();
        } else {
          this.counts["origin" in piece ? "read" : "missing"] += 1;
          this.#note(label, "origin" in piece ? ORIGINS[piece.origin] : piece.missing);
        }
      }
    } catch (error) {
      this.counts.failed += 1;
      this.#note(label, `Its log cannot be read: ${messageOf(error)}`);
    } finally {
      this.#output.end(node.id);
    }
  }

  #note(label: string, note: string | undefined): void {
    if (note === undefined) return;
    const steps = (this.#stepsByNote.get(note) ?? 0) + 1;
    this.#stepsByNote.set(note, steps);
    if (steps <= MAX_STEPS_FOR_A_NOTE) stderr.line(`${label}: ${note}`, "yellow");
    else if (steps === MAX_STEPS_FOR_A_NOTE + 1) stderr.line("The same goes for more steps.", "yellow");
  }
}
