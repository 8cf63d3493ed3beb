// Follows a run that another process drives: as a live tree, or in plain lines.
import { isFailure, isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import type { RunName } from "../../model/run/summary.ts";
import { splitReference } from "../../util/reference.ts";
import type { RunReader } from "../../views/run-reader.ts";
import { labelOf } from "../../views/steps/label.ts";
import { EXIT } from "../exit.ts";
import type { OutputFormat } from "../options.ts";
import { durationSuffix, Narration } from "../progress/narration.ts";
import { printObject } from "../terminal/print-object.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr, stdout, type Terminal } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";
import { printExplanation } from "./explanation.ts";

const CONTROLLER_PATIENCE_MS = 10_000;

function inOrderOfEnding({ status }: StoredRun): string[] {
  const nodes = Object.values(status?.nodes ?? {});
  return nodes
    .sort((a, b) => Date.parse(a.finishedAt ?? "9999") - Date.parse(b.finishedAt ?? "9999"))
    .map(({ id }) => id);
}

/** Resolves to its last state, which is not final if it was deleted first or the reader has left. */
async function showUntilEnd(
  source: RunReader,
  name: RunName,
  out: Terminal,
  tree: LiveTree | undefined,
): Promise<StoredRun | undefined> {
  let last: StoredRun | undefined;
  let narration: Narration | undefined;
  const hint = setTimeout(() => {
    if (!last || last.status?.phase) return;
    printRemark({
      severity: "warning",
      message: `no controller has taken it up yet. See \`${source.commandFor(last, "why")}\``,
    });
  }, CONTROLLER_PATIENCE_MS);
  try {
    for await (const run of source.follow(name, new AbortController().signal)) {
      if (run === undefined || out.isClosed) break;
      last = run;
      narration ??= new Narration({
        terminal: out,
        command: (verb, ...rest) => source.commandFor(run, verb, ...rest),
        isBesideTree: tree !== undefined,
        labelOf: (nodeName) => labelOf(last ?? run, { name: nodeName }),
      });
      narration.showChanges(run, inOrderOfEnding(run));
      tree?.show(run);
      if (isFinal(run.status?.phase)) break;
    }
    return last;
  } finally {
    clearTimeout(hint);
  }
}

/** Resolves to the exit status. `drain` prints whatever must come before the outcome. */
export async function watchRun(
  source: RunReader,
  name: RunName,
  format: OutputFormat | undefined,
  drain?: () => Promise<void>,
): Promise<number> {
  const out = format ? stderr : stdout;
  const tree = canAnimate(out) ? new LiveTree(out) : undefined;
  let run: StoredRun | undefined;
  try {
    run = await showUntilEnd(source, name, out, tree);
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
  const explanation = isFailure(run.status.phase) && (await source.explain(run, undefined).catch(() => undefined));
  if (explanation) {
    out.line("");
    printExplanation(out, { ...explanation, sentences: explanation.sentences.slice(1) });
  }
  if (format) printObject(run, format);
  return run.status.phase === "Succeeded" ? EXIT.success : EXIT.failed;
}
