// A person who answers runs: resumes the steps that wait for that, and may retry a run that has failed.
import { retryRun } from "../../src/engine/edits/retry.ts";
import { editSuspension } from "../../src/engine/edits/suspension.ts";
import { decodeRun } from "../../src/kubernetes/ports/run-codec.ts";
import { templateOf } from "./checks/evidence.ts";
import type { RunView } from "./checks/run-view.ts";
import { isDeleting, objectSchema } from "./cluster/objects.ts";
import type { Random, Range } from "./random.ts";
import { MINUTE_MS } from "./virtual-time.ts";
import type { World } from "./world.ts";

const REACTION_MS: Range = [10, 4 * MINUTE_MS];

type Edit = (run: Parameters<typeof retryRun>[0]) => object;

export function attend(world: World, random: Random, { retries }: { retries: number }): void {
  const { evidence, time, journal, cluster, user } = world;
  const later = ({ object }: RunView, what: string, edit: Edit): void => {
    time.after(random.magnitude(REACTION_MS), () => {
      const { view } = evidence.runs.get(object.metadata.uid) ?? {};
      const current = cluster.store.latest(object);
      if (
        !view ||
        !current ||
        isDeleting(current) ||
        (what === "resumed" ? view.phase !== "Running" : !hasFailed(view))
      )
        return;
      journal.count("exercised", `runs ${what} by hand`);
      user.rewrite(objectSchema.parse(JSON.parse(JSON.stringify(edit(decodeRun(current).run)))));
    });
  };

  let retriesLeft = retries;
  evidence.onRunChange((before, after) => {
    const run = evidence.runs.get(after.object.metadata.uid);
    for (const node of after.nodes.values()) {
      const isWaiting = node.phase === "Running" && before.nodes.get(node.name)?.phase !== "Running";
      if (!run || node.type !== "Suspend" || !isWaiting || templateOf(run, node)?.suspend?.duration) continue;
      later(after, "resumed", (stored) => editSuspension(stored, { change: "resume", outputs: [] }, time.now()));
    }
    if (hasFailed(after) && !hasFailed(before) && retriesLeft-- > 0) {
      later(after, "retried", (stored) => retryRun(stored, { parameters: new Map() }, time.now()).run);
    }
  });
}

function hasFailed({ phase }: RunView): boolean {
  return phase === "Failed" || phase === "Error";
}
