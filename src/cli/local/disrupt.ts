// The words of `run --disrupt`: reading the flag, and saying what it could not do.
import { type Disruption, Disruptor, unknownPartOf } from "../../backends/local/disruptor.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import { UsageError } from "../../model/service-errors.ts";
import { stderr } from "../terminal/terminal.ts";

function readDisruption(text: string, workflow: Workflow): Disruption {
  const [, step, times = "1"] = /^([^:]+)(?::([1-9]\d{0,8}))?$/.exec(text) ?? [];
  if (step === undefined) {
    throw new UsageError(`--disrupt ${text}: give STEP or STEP:TIMES, where TIMES is a whole number of 1 or more`);
  }
  const unknown = unknownPartOf(step, workflow);
  if (unknown) {
    const { part, known } = unknown;
    throw new UsageError(`--disrupt ${text}: no step is named "${part}"${didYouMean(part, known)}`);
  }
  return { step, times: Number(times) };
}

export function planDisruptions(flags: readonly string[], workflow: Workflow): Disruptor {
  return new Disruptor(flags.map((text) => readDisruption(text, workflow)));
}

/** Returns whether each named step was disrupted at least once. */
export function reportDisruptions({ unfinished }: Disruptor): boolean {
  for (const { step, times, done } of unfinished) {
    if (done === 0) stderr.line(`error: --disrupt ${step}: no attempt of that step was there to disrupt`, "red");
    else stderr.line(`notice: --disrupt ${step}: only ${done} of the ${times} disruptions took place`, "yellow");
  }
  return unfinished.every(({ done }) => done > 0);
}
