import { setMaxListeners } from "node:events";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { UsageError } from "../../model/service-errors.ts";
import { followLogs } from "../../service/logs.ts";
import { RunService } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { pinnedName } from "../../util/reference.ts";
import { counted } from "../../util/words.ts";
import { findStep } from "../../views/steps/find.ts";
import { labelOf } from "../../views/steps/label.ts";
import { attemptAround, isOver, loggersOf } from "../../views/steps/loggers.ts";
import { Outline } from "../../views/steps/outline.ts";
import { EXIT } from "../exit.ts";
import { readerOf, type LogsOptions } from "../options.ts";
import { StepOutput } from "../progress/step-output.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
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

function explainAbsence(outline: Outline, step: string | undefined, { attempt }: LogsOptions): string {
  const subject = step === undefined ? `run ${outline.run.metadata.name}` : `step ${step}`;
  const pods = loggersOf(outline, step, {});
  if (attempt === undefined || pods.length === 0) return `${subject} has started no pod, so there is no log`;
  const most = pods.reduce((count, node) => Math.max(count, attemptAround(outline, node).of), 1);
  throw new UsageError(`${subject} has no attempt ${attempt}: it has had ${counted(most, "attempt")}, counted from 0`);
}

export async function logs(reference: string, step: string | undefined, options: LogsOptions): Promise<number> {
  const service = new RunService(await readerOf(options), FEEDBACK);
  const run = withTries(await service.find(reference));
  const outline = new Outline(run);
  const isLive = Boolean(options.follow) && !isOver(outline, step);
  // A run that has no node yet cannot tell which steps it will have.
  const tops = step === undefined || (isLive && !outline.root) ? [] : findStep(outline, step).nodes;
  const loggers = loggersOf(outline, step, options);
  const isOne = tops.length === 1 && loggers.length === 1 && (!isLive || tops[0] === loggers[0]);
  const printer = new LogPrinter(service, options, isOne);
  if (isLive) await followLogs(service, pinnedName(run.metadata), { ...options, step }, printer);
  else for (const node of loggers) await printer.print(run, node);

  const { read, missing, failed } = printer.counts;
  if (read + missing + failed === 0) stderr.line(`notice: ${explainAbsence(outline, step, options)}`, "yellow");
  return failed > 0 || (read === 0 && missing > 0) ? EXIT.unavailable : EXIT.success;
}

/** Prints logs under their steps' names, and says on standard error where they came from or why there are none. */
class LogPrinter {
  readonly #service: RunService;
  readonly #options: LogsOptions;
  readonly #isBare: boolean;
  readonly #output = new StepOutput(stdout, stderr);
  readonly #stepsByNote = new Map<string, number>();
  readonly #stop = new AbortController();
  readonly counts = { read: 0, missing: 0, failed: 0 };

  constructor(service: RunService, options: LogsOptions, isBare: boolean) {
    this.#service = service;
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
    const request = { nodeId: node.id, container, follow, tailLines };
    const label = labelOf(run, node);
    try {
      if (this.signal.aborted) return;
      for await (const piece of this.#service.logs(run, request, this.signal)) {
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
