// Shows a local run as it goes: what its steps print, and a live tree or else plain lines.
import type { Pod } from "../../model/children/child.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { isGroup } from "../../model/run/node-tree.ts";
import { hasEnded, type StoredRun } from "../../model/run/stored-run.ts";
import { localCommand } from "../../service/local.ts";
import { counted } from "../../util/words.ts";
import { stepLabel } from "../../views/steps/label.ts";
import { stderr, type Terminal } from "../terminal/terminal.ts";
import { canAnimate, LiveTree } from "../tree/live-tree.ts";
import { Narration } from "./narration.ts";
import { StepOutput } from "./step-output.ts";

export class RunProgress {
  readonly #labelOf: (nodeName: string) => string;
  readonly #output: StepOutput;
  readonly #tree: LiveTree | undefined;
  #narration: Narration | undefined;

  /** `out` takes the steps' standard output. All else goes to standard error. */
  constructor(runName: string, entrypoint: string, out: Terminal) {
    this.#labelOf = (nodeName) => stepLabel(nodeName, runName, entrypoint);
    this.#output = new StepOutput(out, stderr);
    this.#tree = canAnimate(stderr, out) ? new LiveTree(stderr) : undefined;
  }

  /** `shownAs` names the run in commands. What has ended in `run` did so before a retry, and is no news. */
  introduce(shownAs: string, run: StoredRun): void {
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    this.#narration = new Narration(
      {
        terminal: stderr,
        command: (verb, ...rest) => localCommand(verb, shownAs, ...rest),
        isBesideTree: this.#tree !== undefined,
        labelOf: this.#labelOf,
        onEnd: (nodeName) => this.#output.end(nodeName),
      },
      ended,
    );
    const kept = ended.filter((node) => node.phase === "Succeeded" && !isGroup(node) && node.type !== "Container");
    if (kept.length > 0) stderr.line(`Keeping ${counted(kept.length, "step")} that succeeded`, "dim");
  }

  showOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void {
    const nodeName = pod.metadata.annotations?.[ANNOTATION.nodeName];
    const label = nodeName === undefined ? "cleanup" : this.#labelOf(nodeName);
    this.#output.write(nodeName ?? pod.metadata.name, label, stream, chunk);
  }

  showChanges(run: StoredRun, changedNodeIds: Iterable<string>): void {
    this.#narration?.showChanges(run, changedNodeIds);
    this.#tree?.show(run);
  }

  /** A save that is overtaken by another process's change is not announced, so some ends may be news. */
  end(run: StoredRun): void {
    const ended = Object.values(run.status?.nodes ?? {}).filter(hasEnded);
    this.#narration?.showChanges(
      run,
      ended.map(({ id }) => id),
    );
    this.#output.endAll();
    this.#tree?.end(run);
  }
}
