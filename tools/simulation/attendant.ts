// A person who answers runs: resumes the steps that wait for that, and may retry a run that has failed.
import { readWorkflow as decodeRun } from "../../src/backends/kubernetes/record/workflow-object.ts";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { editSuspension } from "../../src/engine/edits/suspension.ts";
import { formatTime } from "../../src/expression/time.ts";
import { retryAsArgo } from "./argo-retry.ts";
import { templateOf } from "./checks/evidence.ts";
import { runUidOf, type RunView } from "./checks/run-view.ts";
import { type ApiObject, isDeleting, objectSchema } from "./cluster/objects.ts";
import type { Random, Range } from "./random.ts";
import { MINUTE_MS } from "./virtual-time.ts";
import type { World } from "./world.ts";

const REACTION_MS: Range = [10, 4 * MINUTE_MS];

export function runInForeground(world: World, random: Random, { retries }: { retries: number }): void {
  const { evidence, time, cluster } = world;
  const later = ({ object }: RunView, isStillDue: (view: RunView) => boolean, act: typeof resume): void => {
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
    // A run that was ended from outside its graph has the most to get wrong.
    const isWorthMore = run?.isBroken && !run.viewWhenRetried && random.chance(0.8);
    if (!hasFailed(after) || hasFailed(before) || !(isWorthMore || retriesLeft-- > 0)) return;
    later(after, hasFailed, (_, current) => {
      if (random.chance(0.2)) deleteClaims(world, current);
      retry(world, current, random.pick(["wakeless", "argo"]));
    });
  });
}

/** Rewrites the run, with its entrypoint mended, and deletes the pods of the steps that it repeats. */
export function retry(world: World, run: ApiObject, client: "wakeless" | "argo" = "wakeless"): void {
  const { cluster, evidence, journal, time, user } = world;
  journal.count("exercised", `runs retried with ${client}`);
  const record = evidence.runs.get(run.metadata.uid);
  if (record && client === "argo") record.wasRetriedWithArgo = true;
  const entrypoint = record?.policies.entrypoint;
  const ended = { ...decodeRun(run).run, spec: Object.assign({}, run.spec, { entrypoint }) };
  const revived =
    client === "argo"
      ? retryAsArgo(ended, formatTime(time.now()))
      : retryRun(ended, { parameters: new Map() }, time.now()).run;
  user.rewrite(asObject(revived));
  const own = cluster.store.pods().filter((pod) => runUidOf(pod) === run.metadata.uid);
  for (const pod of own) if (evidence.superseded.has(pod.metadata.uid)) user.delete(pod);
}

function deleteClaims({ cluster, user }: World, run: ApiObject): void {
  const claims = cluster.store.list("PersistentVolumeClaim");
  for (const claim of claims) if (runUidOf(claim) === run.metadata.uid) user.delete(claim);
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
