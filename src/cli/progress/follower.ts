// Tells of a local run that this process drives: what its pods print, and how they end.
import type { Follower } from "../../model/feedback.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { hasEnded, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { entrypointOf } from "../../model/run/summary.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { localCommand } from "../../service/local.ts";
import { stepLabel } from "../../views/steps/label.ts";
import { stderr, type Terminal } from "../terminal/terminal.ts";
import { Narration, type Narrator } from "./narration.ts";
import { StepOutput } from "./step-output.ts";

interface FollowOptions {
  /** What commands call the run. */
  readonly shownAs: string;
  readonly entrypoint: string;
  /** Takes the steps' standard output. */
  readonly out: Terminal;
  readonly isBesideTree: boolean;
}

export function endedIn(run: StoredRun): NodeStatus[] {
  return Object.values(run.status?.nodes ?? {}).filter(hasEnded);
}

/** What has ended in `stored` is no news. */
export function follow(stored: StoredRun, { shownAs, entrypoint, out, isBesideTree }: FollowOptions): Follower {
  let ledger = stored.status?.ledger;
  const labelOf = (nodeName: string): string => stepLabel(nodeName, stored.metadata.name, entrypoint, ledger);
  const output = new StepOutput(out, stderr);
  const narrator: Narrator = {
    terminal: stderr,
    command: (verb, ...rest) => localCommand(verb, shownAs, ...rest),
    isBesideTree,
    labelOf,
    onEnd: (nodeName) => output.end(nodeName),
  };
  const narration = new Narration(narrator, endedIn(withTries(stored)));
  const onProgress: Follower["onProgress"] = (run, changedKeys) => {
    ledger = run.status?.ledger;
    narration.showChanges(run, changedKeys);
  };
  return {
    onOutput({ metadata }, stream, chunk) {
      const nodeName = metadata.annotations?.[ANNOTATION.nodeName];
      output.write(nodeName ?? metadata.name, nodeName === undefined ? "cleanup" : labelOf(nodeName), stream, chunk);
    },
    onProgress,
    onEnd(run) {
      // A save that is overtaken by another process's change is not announced, so some ends may be news.
      onProgress(run, [...endedIn(run).map(({ id }) => id), ...Object.keys(run.status?.ledger ?? {})]);
      output.endAll();
    },
  };
}

/** All of it goes to standard error, since the command that came across the run has output of its own. */
export function followTeardowns(run: StoredRun, id: string): Follower {
  stderr.line(`Seeing to the teardowns of ${run.metadata.name}`, "dim");
  return follow(run, { shownAs: id, entrypoint: entrypointOf(run), out: stderr, isBesideTree: false });
}
