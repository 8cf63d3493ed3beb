// From a plan to a run that this process owns.
import { randomInt, randomUUID } from "node:crypto";
import { formatTime } from "../../expression/time.ts";
import type { Report } from "../../model/feedback.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import { recover } from "./housekeeping.ts";
import { type DriveOptions, OwnedRun } from "./owned-run.ts";
import type { RunPlan } from "./plan.ts";
import { isDiskFull } from "./system-error.ts";

/** What the caller brings to a run, beside its plan. */
export type Foreground = Omit<
  DriveOptions,
  "runtime" | "supplied" | "maxPods" | "cluster" | "recover" | "log" | "onEvent"
> & {
  readonly report: Report;
};

/** Kubernetes' choice: with no vowels, a suffix spells no word. */
const SUFFIX_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const MAX_NAME_LENGTH = 63;

export function driveOptionsOf(
  { runtime, supplied, setup }: Pick<RunPlan, "runtime" | "supplied" | "setup">,
  { report, ...rest }: Foreground,
): DriveOptions {
  return {
    ...rest,
    ...troubleReporters(report),
    cluster: setup.cluster,
    runtime,
    supplied,
    maxPods: setup.maxPods,
    recover: (entry) => recover(entry, report, { plugins: rest.plugins, keepsBackoff: true }),
  };
}

export async function startRun(
  home: string,
  run: StoredRun,
  plan: Pick<RunPlan, "runtime" | "supplied" | "setup">,
  foreground: Foreground,
): Promise<OwnedRun> {
  try {
    return await OwnedRun.create(home, run, plan.setup, driveOptionsOf(plan, foreground));
  } catch (error) {
    const message = isDiskFull(error)
      ? `cannot store the run: the disk that holds ${home} is full. Make room, as with \`wakeless delete --older 1d\`, or set WAKELESS_HOME to another folder.`
      : `cannot store the run in ${home} (${messageOf(error)}). WAKELESS_HOME can name another folder.`;
    throw new UnavailableError(message, { cause: error });
  }
}

/** The reconciler's own troubles, such as a full disk. It tries again without end, and each is said once. */
function troubleReporters(report: Report): Pick<DriveOptions, "log" | "onEvent"> {
  const said = new Set<string>();
  const warnOnce = (message: string): void => {
    if (!said.has(message)) report({ severity: "warning", message });
    said.add(message);
  };
  const warn = (fields: object, message: string): void => {
    const cause = "error" in fields ? fields.error : "err" in fields ? fields.err : undefined;
    warnOnce(cause === undefined ? message : `${message}: ${messageOf(cause)}`);
  };
  return {
    log: { info: () => {}, warn, error: warn },
    // How the workflow itself ends is in its outcome.
    onEvent: ({ type, reason, message }) => {
      if (type === "Warning" && !reason.startsWith("Workflow")) warnOnce(message);
    },
  };
}

/** As the API server names an object. */
export function nameFor({
  name,
  generateName: prefix = "",
}: Pick<Workflow["metadata"], "name" | "generateName">): string {
  if (name) return name;
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () => SUFFIX_ALPHABET[randomInt(SUFFIX_ALPHABET.length)]);
  return prefix.slice(0, MAX_NAME_LENGTH - SUFFIX_LENGTH) + suffix.join("");
}

/** What the API server does to a workflow when it is created. `spec` is as the user wrote it. */
export function newRun(metadata: Workflow["metadata"], spec: unknown): StoredRun {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: {
      name: nameFor(metadata),
      generateName: metadata.generateName,
      namespace: metadata.namespace || "default",
      uid: randomUUID(),
      resourceVersion: "1",
      creationTimestamp: formatTime(Date.now()),
      labels: metadata.labels,
      annotations: metadata.annotations,
      ...(metadata.ownerReferences && { ownerReferences: metadata.ownerReferences }),
    },
    spec,
  };
}
