// From a plan to a run that this process owns.
import { type DriveOptions, OwnedRun } from "../../backends/local/owned-run.ts";
import { isDiskFull } from "../../backends/local/system-error.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { messageOf } from "../../util/errors.ts";
import { UnavailableError } from "../errors.ts";
import type { Report } from "../remarks.ts";
import { loadExtensions } from "./extensions.ts";
import { recover } from "./housekeeping.ts";
import type { RunPlan } from "./plan.ts";

/** What the caller brings to a run, beside its plan. */
export type Foreground = Omit<DriveOptions, "runtime" | "supplied" | "maxPods" | "execute" | "recover"> & {
  readonly report: Report;
};

export function driveOptionsOf({ runtime, supplied, setup }: RunPlan, { report, ...rest }: Foreground): DriveOptions {
  return {
    ...rest,
    ...loadExtensions(setup.cluster, rest.plugins),
    runtime,
    supplied,
    maxPods: setup.maxPods,
    recover: (entry) => recover(entry, report, rest.plugins),
  };
}

export async function startRun(home: string, run: StoredRun, plan: RunPlan, foreground: Foreground): Promise<OwnedRun> {
  try {
    return await OwnedRun.create(home, run, plan.setup, driveOptionsOf(plan, foreground));
  } catch (error) {
    const message = isDiskFull(error)
      ? `cannot store the run: the disk that holds ${home} is full. Make room, as with \`wakeless delete --older 1d\`, or set WAKELESS_HOME to another folder.`
      : `cannot store the run in ${home} (${messageOf(error)}). WAKELESS_HOME can name another folder.`;
    throw new UnavailableError(message, { cause: error });
  }
}
