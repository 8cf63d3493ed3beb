import { setMaxListeners } from "node:events";
import { hasEnded, hasPod, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { UsageError } from "../../model/service-errors.ts";
import { RunService } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { FairQueue } from "../../util/fair-queue.ts";
import { pinnedName } from "../../util/reference.ts";
import { counted } from "../../util/words.ts";
import { findStep, findSteps } from "../../views/steps/find.ts";
import { labelOf } from "../../views/steps/label.ts";
import { Outline } from "../../views/steps/outline.ts";
import { hasComeToRest } from "../../views/steps/teardowns.ts";
import { EXIT } from "../exit.ts";
import { callerOf, type LogsOptions } from "../options.ts";
import { StepOutput } from "../progress/step-output.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const MAX_OPEN_LOGS = 128;

/** A wide loop's steps all have the same story. */
const MAX_STEPS_FOR_A_NOTE = 3;

const ORIGINS = {
  pod: undefined,
  "local file": undefined,
  archive: "Its pod is gone. This is its archived log.",
  "kept lines":
    "Its pod is gone. These are its last lines, which the run kept. With archiveLogs: true all of it is kept.",
};

/** The attempts of the nearest step around the node that can have several, and which of them holds it. */
function attemptAround(outline: Outline, node: NodeStatus): { number: number; of: number } {
  for (const each of outline.tree.lineageOf(node)) {
    const attempts = outline.attemptsOf(outline.stepOf(each));
    if (attempts.length > 1 && attempts.includes(each)) return { number: attempts.indexOf(each), of: attempts.length };
    if (outline.tree.isHook(each)) break;
  }
  return { number: 0, of: 1 };
}

/** The pods beneath the step, in order. A container set stands for its members. */
function loggersOf(outline: Outline, step: string | undefined, { attempt, container }: LogsOptions): NodeStatus[] {
  const nodes = step === undefined ? outline.within() : findSteps(outline, step).flatMap((top) => outline.within(top));
  const isSet = (node: NodeStatus): boolean => outline.tree.membersOf(node).some(({ type }) => type === "Container");
  const isLogger = (node: NodeStatus): boolean =>
    node.type === "Container" ? container === undefined : hasPod(node) && (container !== undefined || !isSet(node));
  return nodes.filter(isLogger).filter((node) => {
    if (attempt === undefined) return true;
    const { number, of } = attemptAround(outline, node);
    return number === (attempt === "last" ? of - 1 : attempt);
  });
}

function isOver(outline: Outline, step: string | undefined): boolean {
  if (hasComeToRest(outline.run)) return true;
  const nodes = step === undefined ? [] : findSteps(outline, step);
  // A name that is not a step's own may yet fit more nodes: a loop's later items, or a template's next use.
  const isExact = nodes.every(
    ({ id, displayName }) => id === step || (displayName !== undefined && step?.endsWith(displayName)),
  );
  return (
    nodes.length > 0 && isExact && nodes.every((node) => hasEnded(node) && hasEnded(outline.tree.lastAttemptOf(node)))
  );
}

async function follow(
  service: RunService,
  name: RunName,
  step: string | undefined,
  options: LogsOptions,
  printer: LogPrinter,
): Promise<void> {
  const queue = new FairQueue(MAX_OPEN_LOGS);
  const readings = new Map<string, Promise<void>>();
  const print = (run: StoredRun, node: NodeStatus): Promise<void> => queue.run("", () => printer.print(run, node));
  for await (const run of service.watch(name, printer.signal)) {
    if (run === undefined) break;
    const outline = new Outline(withTries(run));
    for (const node of loggersOf(outline, step, options)) {
      if (node.phase === "Pending") continue;
      const reading = readings.get(node.id) ?? print(outline.run, node);
      readings.set(node.id, reading);
      // What is already written is printed in order.
      if (hasEnded(node)) await reading;
    }
    if (isOver(outline, step)) break;
  }
  await Promise.all(readings.values());
}

function explainAbsence(outline: Outline, step: string | undefined, { attempt }: LogsOptions): string {
  const subject = step === undefined ? `run ${outline.run.metadata.name}` : `step ${step}`;
  const pods = loggersOf(outline, step, {});
  if (attempt === undefined || pods.length === 0) return `${subject} has started no pod, so there is no log`;
  const most = pods.reduce((count, node) => Math.max(count, attemptAround(outline, node).of), 1);
  throw new UsageError(`${subject} has no attempt ${attempt}: it has had ${counted(most, "attempt")}, counted from 0`);
}

export async function logs(reference: string, step: string | undefined, options: LogsOptions): Promise<number> {
  const service = new RunService(callerOf(options), FEEDBACK);
  const run = withTries(await service.find(reference));
  const outline = new Outline(run);
  const isLive = Boolean(options.follow) && !isOver(outline, step);
  // A run that has no node yet cannot tell which steps it will have.
  const tops = step === undefined || (isLive && !outline.root) ? [] : findStep(outline, step).nodes;
  const loggers = loggersOf(outline, step, options);
  const isOne = tops.length === 1 && loggers.length === 1 && (!isLive || tops[0] === loggers[0]);
  const printer = new LogPrinter(service, options, isOne);
  if (isLive) await follow(service, pinnedName(run.metadata), step, options, printer);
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
