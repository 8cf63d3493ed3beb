// A person who answers runs: resumes the steps that wait for that, and may retry a run that has failed.
import { retryRun } from "../../src/engine/edits/retry.ts";
import { editSuspension } from "../../src/engine/edits/suspension.ts";
import { decodeRun } from "../../src/kubernetes/ports/run-decoder.ts";
import { templateOf } from "./checks/evidence.ts";
import { runUidOf, type RunView } from "./checks/run-view.ts";
import { type ApiObject, isDeleting, objectSchema } from "./cluster/objects.ts";
import type { Random, Range } from "./random.ts";
import { MINUTE_MS } from "./virtual-time.ts";
import type { World } from "./world.ts";

const REACTION_MS: Range = [10, 4 * MINUTE_MS];

export function attend(world: World, random: Random, { retries }: { retries: number }): void {
  const { evidence, time, cluster } = world;
  const later = ({ object }: RunView, isStillDue: (view: RunView) => boolean, act: typeof retry): void => {
    time.after(random.magnitude(REACTION_MS), () => {
      const { view } = evidence.runs.get(object.metadata.uid) ?? {};
      const current = cluster.store.latest(object);
      if (view && current && !isDeleting(current) && isStillDue(view)) act(world, current);
    });
  };

  let retriesLeft = retries;
  evidence.onRunChange((before, after) => {
    const run = evidence.runs.get(after.object.metadata.uid);
    for (const node of after.nodes.values()) {
      const isWaiting = node.phase === "Running" && before.nodes.get(node.name)?.phase !== "Running";
      if (!run || node.type !== "Suspend" || !isWaiting || templateOf(run, node)?.suspend?.duration) continue;
      later(after, ({ nodes }) => nodes.get(node.name)?.phase === "Running", resume);
    }
    if (hasFailed(after) && !hasFailed(before) && retriesLeft-- > 0) later(after, hasFailed, retry);
  });
}

/** Rewrites the run, and deletes the pods of the steps that it repeats. */
export function retry(world: World, run: ApiObject): void {
  const { cluster, evidence, journal, time, user } = world;
  journal.count("exercised", "runs retried by hand");
  user.rewrite(asObject(retryRun(decodeRun(run).run, { parameters: new Map() }, time.now()).run));
  const own = cluster.store.pods().filter((pod) => runUidOf(pod) === run.metadata.uid);
  for (const pod of own) if (evidence.superseded.has(pod.metadata.uid)) user.delete(pod);
}

function resume({ journal, time, user }: World, run: ApiObject): void {
  journal.count("exercised", "runs resumed by hand");
  user.rewrite(asObject(editSuspension(decodeRun(run).run, { change: "resume", outputs: [] }, time.now())));
}

function asObject(run: object): ApiObject {
  return objectSchema.parse(JSON.parse(JSON.stringify(run)));
}

function hasFailed({ phase }: RunView): boolean {
  return phase === "Failed" || phase === "Error";
}
