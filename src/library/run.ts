import assert from "node:assert";
import { resolve } from "node:path";
import type { Report } from "../model/feedback.ts";
import { documentsIn } from "../model/input/documents.ts";
import { ANNOTATION } from "../model/keys.ts";
import { toArgoRun } from "../model/record/argo-status.ts";
import { isFinal } from "../model/run/stored-run.ts";
import { pluginPort } from "../service/plugins.ts";
import { type RunOutcome, RunService } from "../service/run-service.ts";
import { messageOf } from "../util/errors.ts";
import { findingOf, sourcesOf } from "./manifests.ts";
import { checkOptions, harmless, runOptionsSchema } from "./options.ts";
import type { Manifests, RunOptions, RunResult } from "./types.ts";

function resultOf(id: string, { run, fate }: RunOutcome): RunResult {
  const { phase, message, nodes, outputs } = run.status ?? {};
  const parameters = [nodes?.[run.metadata.name]?.outputs, outputs].flatMap((values) => values?.parameters ?? []);
  return {
    id,
    phase: isFinal(phase) ? phase : "Error",
    message: isFinal(phase) ? message : `the run was ${fate.kind === "deleted" ? "deleted" : "left"} before it ended`,
    outputs: Object.fromEntries(parameters.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]]))),
    isCleanedUp: fate.kind !== "unfinished",
    workflow: toArgoRun(run, { milliseconds: true }),
  };
}

export async function runManifests(manifests: Manifests, options: RunOptions): Promise<RunResult> {
  checkOptions(runOptionsSchema, options);
  const { parameters = {}, entrypoint, runtime, context, kubeconfig, signal } = options;
  const [onFinding, onOutput] = [harmless(options.onFinding), harmless(options.onOutput)];
  const report: Report = (remark) => onFinding(findingOf(remark));
  const home = options.home && resolve(options.home);
  const service = new RunService({ backend: "local", home, plugins: pluginPort(options.plugins) }, { report });
  await service.keepHouse();

  const input = {
    documents: documentsIn(sourcesOf(manifests), report),
    where: "the manifests",
    overrides: { parameters: new Map(Object.entries(parameters)), entrypoint },
  };
  const run = await service.submit({ ...input, runtime, context, kubeconfig, signal });
  assert(run.driver === "caller");
  for (const message of run.notices) report({ severity: "notice", message });

  const stop = (): void =>
    void run.shutDown("stop").catch((error: unknown) => {
      report({
        severity: "warning",
        message: `killing the steps, because the stop was not stored: ${messageOf(error)}`,
      });
      run.halt();
    });
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  const outcome = await run.drive({
    onOutput: ({ metadata }, stream, chunk) =>
      onOutput(metadata.annotations?.[ANNOTATION.nodeName] ?? metadata.name, chunk, stream),
  });
  signal?.removeEventListener("abort", stop);
  return resultOf(run.id, outcome);
}
