// What every container of ours is given, so that this process and a later one can find it.
import { randomUUID } from "node:crypto";
import type { Traces } from "../traces.ts";
import type { Engine } from "./engine.ts";

export function newContainerName(): string {
  return `wakeless-${randomUUID()}`;
}

/** No other container has it. */
export function ownLabelOf(name: string): string {
  return `wakeless.dev/container=${name}`;
}

/** Also records the run's trace, so it comes before the container exists. */
export function identityFlags(name: string, engine: Engine, traces: Traces): string[] {
  return [
    `--name=${name}`,
    `--label=${traces.labelContainer(engine.command, engine.address)}`,
    `--label=${ownLabelOf(name)}`,
    // We keep the log, and we count the grace period.
    "--log-driver=none",
    "--stop-timeout=0",
  ];
}
