// Follows a run that another process drives: as a live tree, or in plain lines.
import type { Pod } from "../../model/children/child.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { isFailure, isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { type RemoteRun, RunService } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { pinnedName, splitReference } from "../../util/reference.ts";
import { labelOf, stepLabel } from "../../views/steps/label.ts";
import { hasComeToRest } from "../../views/steps/teardowns.ts";
import { EXIT } from "../exit.ts";
import { readerOf, clusterCallerOf, type FollowOptions, type OutputFormat, type ShowOptions } from "../options.ts";
import { durationSuffix, Narration } from "../progress/narration.ts";
import { StepOutput } from "../progress/step-output.ts";
import { printExplanation } from "../terminal/explanation.ts";
import { FEEDBACK, printRemark } from "../terminal/feedback.ts";
import { printObject, printRun } from "../terminal/print-object.ts";
import { stderr, stdout, type Terminal } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";

const CONTROLLER_PATIENCE_MS = 10_000;

function inOrderOfEnding({ status }: StoredRun): string[] {
  const nodes = Object.values(status?.nodes ?? {});
  return nodes
    .sort((a, b) => Date.parse(a.finishedAt ?? "9999") - Date.parse(b.finishedAt ?? "9999"))
    .map(({ id }) => id);
}

/** Resolves to its last state, which is not final if it was deleted first or the reader has left. */
async function showUntilEnd(
  service: RunService,
  name: RunName,
  out: Terminal,
  tree: LiveTree | undefined,
): Promise<StoredRun | undefined> {
  const { commands } = await service.place();
  let last: StoredRun | undefined;
  let narration: Narration | undefined;
  const hint = setTimeout(() => {
    if (!last || last.status?.phase) return;
    printRemark({
      severity: "warning",
      message: `no controller has taken it up yet. See \`${commands.wakeless(last, "why")}\``,
    });
  }, CONTROLLER_PATIENCE_MS);
  try {
    for await (const run of service.watch(name, new AbortController().signal)) {
      if (run === undefined || out.isClosed) break;
      last = run;
      narration ??= new Narration({
        terminal: out,
        command: (verb, ...rest) => commands.wakeless(run, verb, ...rest),
        isBesideTree: tree !== undefined,
        labelOf: (nodeName) => labelOf(last ?? run, { name: nodeName }),
      });
      narration.showChanges(run, [...inOrderOfEnding(run), ...Object.keys(run.status?.ledger ?? {}).reverse()]);
      tree?.show(run);
      if (hasComeToRest(run)) break;
    }
    return last;
  } finally {
    clearTimeout(hint);
  }
}

/** Resolves to the exit status. `drain` prints whatever must come before the outcome. */
async function watchRun(
  service: RunService,
  name: RunName,
  format: OutputFormat | undefined,
  drain?: () => Promise<void>,
): Promise<number> {
  const out = format ? stderr : stdout;
  const tree = canAnimate(out) ? new LiveTree(out) : undefined;
  let run: StoredRun | undefined;
  try {
    run = await showUntilEnd(service, name, out, tree);
    await drain?.();
  } finally {
    tree?.end();
  }
  if (!run?.status || !isFinal(run.status.phase)) {
    if (!out.isClosed) stderr.line(`${splitReference(name.name).name} was deleted before it ended`, "red");
    return EXIT.failed;
  }
  const { mark, style } = LOOKS[run.status.phase];
  if (!tree) out.line(`${mark} Run ${run.metadata.name} ${run.status.phase}${durationSuffix(run.status)}`, style);
  // The outcome stands even if a run with a short ttlStrategy has gone meanwhile.
  const explanation = isFailure(run.status.phase) && (await service.why(run).catch(() => undefined));
  if (explanation) {
    out.line("");
    printExplanation(out, { ...explanation, sentences: explanation.sentences.slice(1) });
  }
  if (format) printRun(run, format);
  return run.status.phase === "Succeeded" ? EXIT.success : EXIT.failed;
}

export async function watch(reference: string, options: ShowOptions): Promise<number> {
  const service = new RunService(await readerOf(options), FEEDBACK);
  return watchRun(service, pinnedName((await service.find(reference)).metadata), options.output);
}

/** Returns what prints the rest, once the run has ended. */
function printOutput(run: RemoteRun, out: Terminal): () => Promise<void> {
  const output = new StepOutput(out, stderr);
  const nameOf = ({ metadata }: Pod): string => {
    const nodeName = metadata.annotations?.[ANNOTATION.nodeName];
    return nodeName === undefined ? metadata.name : stepLabel(nodeName, run.name, run.entrypoint);
  };
  return run.tail({
    onText: (pod, text) => output.write(pod.metadata.name, nameOf(pod), "stdout", Buffer.from(text)),
    onEnd(pod, error) {
      output.end(pod.metadata.name);
      if (error)
        printRemark({ severity: "warning", message: `cannot read the log of ${nameOf(pod)}: ${messageOf(error)}` });
    },
  });
}

async function awaitTeardowns(service: RunService, name: RunName): Promise<void> {
  for await (const run of service.watch(name, new AbortController().signal)) if (!run || hasComeToRest(run)) return;
}

/** Stays with a run that this command has started on a cluster. Resolves to the exit status. */
export async function awaitRemote(run: RemoteRun, options: FollowOptions): Promise<number> {
  const drain = options.log ? printOutput(run, options.output ? stderr : stdout) : undefined;
  // The manifest may have named another namespace than the context's.
  const service = new RunService(clusterCallerOf({ ...options, namespace: run.namespace }), FEEDBACK);
  if (options.watch && run.kind === "Workflow") return watchRun(service, pinnedName(run), options.output, drain);
  const ended = await run.wait();
  if (drain && ended && run.kind === "Workflow") await awaitTeardowns(service, pinnedName(run));
  await drain?.();
  if (ended === undefined) {
    stderr.line(`${run.name} was deleted before it ended`, "red");
    return EXIT.failed;
  }
  const { phase, message, object } = ended;
  const hasSucceeded = phase === "Succeeded";
  stderr.line(`${run.name} ${phase}${message ? `: ${message}` : ""}`, hasSucceeded ? "green" : "red");
  if (!hasSucceeded && run.why) stderr.line(`  See why: ${run.why}`, "dim");
  if (options.output) printObject(object, options.output);
  return hasSucceeded ? EXIT.success : EXIT.failed;
}
