// `run`, `submit`, `retry` and `resubmit`.
import { UsageError } from "../../model/service-errors.ts";
import { type RepeatRequest, RunService, type StartedRun } from "../../service/run-service.ts";
import { EXIT } from "../exit.ts";
import { readFiles, readInput, readParameters } from "../inputs.ts";
import {
  type AgainOptions,
  callerOf,
  clusterCallerOf,
  type FollowOptions,
  meansCluster,
  readerOf,
  type RetryOptions,
  type RunOptions,
  type SubmitOptions,
} from "../options.ts";
import { runInForeground } from "../progress/foreground.ts";
import { checkStandardInputOnce } from "../sources.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stdout } from "../terminal/terminal.ts";

export async function run(files: readonly string[], options: RunOptions): Promise<number> {
  const request = { ...options, ...(await readInput(files, options)) };
  return follow(await new RunService({ backend: "local" }, FEEDBACK).submit(request), options);
}

export async function submit(files: readonly string[], options: SubmitOptions): Promise<number> {
  const service = new RunService(clusterCallerOf(options), FEEDBACK);
  const request = { from: options.from, ...(await readInput(files, options)) };
  if (!options.dryRun) return follow(await service.submit(request), options);
  printObject(await service.dryRun(request), options.output ?? "yaml");
  return EXIT.success;
}

async function readRepeat(options: AgainOptions): Promise<RepeatRequest> {
  const { file: files = [], runtime, maxPods, yes } = options;
  if (meansCluster(options) && (files.length > 0 || runtime || maxPods)) {
    throw new UsageError("-f, --runtime and --max-pods apply only to a local run");
  }
  checkStandardInputOnce([...files, options.parameterFile]);
  return { parameters: await readParameters(options), renewed: await readFiles(files), runtime, maxPods, yes };
}

export async function retry(name: string, options: RetryOptions): Promise<number> {
  if (Boolean(options.restartSuccessful) !== (options.nodeFieldSelector !== undefined)) {
    throw new UsageError("--restart-successful and --node-field-selector go together");
  }
  const request = { ...(await readRepeat(options)), restart: options.nodeFieldSelector };
  const started = await new RunService(callerOf(options), FEEDBACK).retry(name, request);
  return follow(started, options, " is running again");
}

export async function resubmit(name: string, options: AgainOptions): Promise<number> {
  return follow(
    await new RunService(await readerOf(options), FEEDBACK).resubmit(name, await readRepeat(options)),
    options,
  );
}

/** `news` follows the name of a run that is left to its controller. */
async function follow(run: StartedRun, options: FollowOptions, news = ""): Promise<number> {
  if (run.driver === "caller") return runInForeground(run, options.output);
  const waits = options.wait || options.watch || options.log;
  if (waits && run.driver === "controller") return (await import("./watch.ts")).awaitRemote(run, options);
  if (options.output) printObject(run.object, options.output);
  else stdout.line(run.name + news);
  return EXIT.success;
}
