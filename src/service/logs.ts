// Follows the logs of a run's steps as they start.
import { hasEnded, type NodeStatus, type StoredRun } from "../model/run/stored-run.ts";
import type { RunName } from "../model/run/summary.ts";
import { withTries } from "../model/run/teardown-nodes.ts";
import { FairQueue } from "../util/fair-queue.ts";
import { isOver, type LoggerChoice, loggersOf } from "../views/steps/loggers.ts";
import { Outline } from "../views/steps/outline.ts";
import type { RunService } from "./run-service.ts";

const MAX_OPEN_LOGS = 128;

export interface LogPrinter {
  readonly signal: AbortSignal;
  /** Resolves at the end of that node's log, and never rejects. */
  print(run: StoredRun, node: NodeStatus): Promise<void>;
}

export async function followLogs(
  service: RunService,
  name: RunName,
  { step, ...choice }: LoggerChoice & { readonly step: string | undefined },
  printer: LogPrinter,
): Promise<void> {
  const queue = new FairQueue(MAX_OPEN_LOGS);
  const readings = new Map<string, Promise<void>>();
  const print = (run: StoredRun, node: NodeStatus): Promise<void> => queue.run("", () => printer.print(run, node));
  for await (const run of service.watch(name, printer.signal)) {
    if (run === undefined) break;
    const outline = new Outline(withTries(run));
    for (const node of loggersOf(outline, step, choice)) {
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
