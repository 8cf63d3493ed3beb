import { resolve } from "node:path";
import { findHome } from "../backends/local/home.ts";
import { keepHouse } from "../backends/local/housekeeping.ts";
import { newRun } from "../backends/local/new-run.ts";
import type { Outcome } from "../backends/local/owned-run.ts";
import { chooseCluster, planRun } from "../backends/local/plan.ts";
import { startRun } from "../backends/local/start.ts";
import type { Report } from "../model/feedback.ts";
import { documentsIn } from "../model/input/documents.ts";
import { ANNOTATION } from "../model/keys.ts";
import { isFinal } from "../model/run/stored-run.ts";
import { chooseSubject } from "../service/input/subject.ts";
import { checkSubject } from "../service/input/workflow.ts";
import { messageOf } from "../util/errors.ts";
import { findingOf, sourcesOf } from "./manifests.ts";
import { checkOptions, harmless, runOptionsSchema } from "./options.ts";
import { pluginPort } from "./plugins.ts";
import type { Manifests, RunOptions, RunResult } from "./types.ts";

function resultOf(id: string, { run, fate }: Outcome): RunResult {
  const { phase, message, nodes, outputs } = run.status ?? {};
  const parameters = [nodes?.[run.metadata.name]?.outputs, outputs].flatMap((values) => values?.parameters ?? []);
  return {
    id,
    phase: isFinal(phase) ? phase : "Error",
    message: isFinal(phase) ? message : `the run was ${fate.kind === "deleted" ? "deleted" : "left"} before it ended`,
    outputs: Object.fromEntries(parameters.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]]))),
    isCleanedUp: fate.kind !== "unfinished",
    workflow: run,
  };
}

export async function runManifests(manifests: Manifests, options: RunOptions): Promise<RunResult> {
  checkOptions(runOptionsSchema, options);
  const { parameters = {}, entrypoint, runtime = "auto", signal } = options;
  const [onFinding, onOutput] = [harmless(options.onFinding), harmless(options.onOutput)];
  const report: Report = (remark) => onFinding(findingOf(remark));
  const home = options.home === undefined ? findHome() : resolve(options.home);
  const plugins = pluginPort(options.plugins);
  await keepHouse(home, report, plugins);

  const documents = documentsIn(sourcesOf(manifests), report);
  const { subject, others } = chooseSubject(documents, { from: undefined, where: "the manifests" }, report);
  const input = checkSubject(subject, { parameters: new Map(Object.entries(parameters)), entrypoint }, report);
  const cluster = await chooseCluster(options, input.workflow);
  const plan = await planRun(
    input,
    others,
    { runtime, home, cluster, pluginNames: Object.keys(options.plugins ?? {}) },
    report,
  );
  for (const message of plan.notices) report({ severity: "notice", message });

  signal?.throwIfAborted();
  const owned = await startRun(home, newRun(input.workflow.metadata, input.object["spec"]), plan, {
    report,
    plugins,
    onOutput: ({ metadata }, stream, chunk) =>
      onOutput(metadata.annotations?.[ANNOTATION.nodeName] ?? metadata.name, chunk, stream),
  });
  const stop = (): void =>
    void owned.change({ change: "stop" }).catch((error: unknown) => {
      report({
        severity: "warning",
        message: `killing the steps, because the stop was not stored: ${messageOf(error)}`,
      });
      owned.halt();
    });
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  const outcome = await owned.drive();
  signal?.removeEventListener("abort", stop);
  return resultOf(owned.entry.id, outcome);
}
