// What other clients do to the objects that hold a run. None of it is a request, so none of it may change the run.
import { resume, retry } from "../attendant.ts";
import { FOREIGN_PREFIX } from "../checks/etiquette.ts";
import type { RunFacts } from "../checks/evidence.ts";
import { isPartOfRecord } from "../checks/records.ts";
import { hasOurFinalizer, isFinal, isOurs, type Plain, type RunState, runUidOf, unpacked } from "../checks/run-view.ts";
import { type ApiObject, finalizersOf, isDeleting, type Metadata } from "../cluster/objects.ts";
import type { Random } from "../random.ts";
import type { World } from "../world.ts";
import { type Incident, withOne } from "./stage.ts";

const FORGED_MESSAGES = [
  "pod deleted [fault: System, reason: PodDeleted]",
  "Error (exit code 1) [fault: User, reason: Error, permanent]",
  "Creating pod",
  "Backoff for 1h",
  "original pod: other",
];

/** Writes over a run as a client that holds a copy of its own would. What third parties have put on it stays. */
export function overwrite(world: World, run: RunFacts, copy: ApiObject): void {
  const { object } = run.view;
  const ours = finalizersOf(copy).filter(
    (name) => isOurs(name) && (!isDeleting(object) || finalizersOf(object).includes(name)),
  );
  const foreign = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => key.startsWith(FOREIGN_PREFIX));
  const metadata: Metadata = {
    ...object.metadata,
    labels: copy.metadata.labels,
    annotations: { ...copy.metadata.annotations, ...Object.fromEntries(foreign) },
    finalizers: [...finalizersOf(object).filter((name) => !isOurs(name)), ...ours],
  };
  run.edits++;
  // Two states can show the same status, so the copy's own version comes first.
  const alike = run.versions.filter((version) => version.object.status === copy.status);
  run.shown = (alike.find((version) => version.object === copy) ?? alike[0])?.shown;
  for (const request of run.requests) request.mayBeLost = true;
  // Whoever had suspended the run, or replaced its spec, would not come back to undo that.
  const switches = { suspend: switchOf(object, "suspend"), shutdown: switchOf(copy, "shutdown") };
  const spec =
    copy.spec === object.spec || !run.view.isPrepared
      ? object.spec
      : Object.assign({}, run.versions[0]?.object.spec, switches);
  world.user.rewrite({ ...object, metadata, spec, status: copy.status });
}

function switchOf({ spec }: ApiObject, name: string): unknown {
  return spec instanceof Object ? Reflect.get(spec, name) : undefined;
}

/** A status is all that is known of a run that has no record, and whoever spoils both has made another run of it. */
function recorded({ evidence, cluster }: World): RunFacts[] {
  return [...evidence.runs.values()].filter(
    ({ uid, view, commits }) =>
      commits.length > 0 && !evidence.records.damaged.has(uid) && cluster.store.latest(view.object),
  );
}

function overwriting(copyOf: (run: RunFacts, random: Random) => ApiObject): Incident {
  return withOne(recorded, (run, { world, random }) => {
    if (isFinal(run.view)) world.journal.count("exercised", "ended runs written over");
    if (world.controllers.length === 0) world.journal.count("exercised", "runs written over with no controller up");
    overwrite(world, run, copyOf(run, random));
  });
}

/** To end a step that waits, or to take the run's phase away, would be a request. */
function forge({ nodes = {}, ...status }: Plain, random: Random): Plain {
  const phaseOf = (): string => random.pick(["Running", "Succeeded", "Failed", "Error"]);
  const forged = Object.entries(nodes).flatMap(([id, node]) => {
    if (node["type"] === "Suspend" || random.chance(0.5)) return [[id, node] as const];
    const changes = random.pick([
      undefined,
      { phase: random.pick([phaseOf(), "Pending"]) },
      { message: random.pick(FORGED_MESSAGES) },
      { phase: "Failed", message: random.pick(FORGED_MESSAGES) },
      { outputs: { result: "1", exitCode: "0" } },
    ]);
    return changes ? [[id, { ...node, ...changes }] as const] : [];
  });
  const changes = random.pick([{}, { phase: phaseOf() }, { conditions: undefined, synchronization: undefined }]);
  return { ...status, ...changes, nodes: Object.fromEntries(forged) };
}

export const TAMPERING: Readonly<Record<string, Incident>> = {
  "status wiped": overwriting(({ view }) => ({ ...view.object, status: undefined })),
  "run replaced by its manifest": overwriting(({ view, versions }) => versions[0]?.object ?? view.object),
  "run rewound": overwriting(({ view, versions }, random) => random.pick(versions)?.object ?? view.object),
  "status forged": overwriting(({ view }, random) => ({
    ...view.object,
    status: forge(unpacked(view.object), random),
  })),
  "spec replaced in mid-run": withOne(
    // A retry takes the spec up anew.
    (world) => recorded(world).filter(({ view }) => view.isPrepared && !isFinal(view)),
    ({ view }, { world, random }) => {
      const templates = [{ name: "other", container: { image: "busybox", command: ["sh", "-c", "exit 42"] } }];
      const changes = random.pick([{ entrypoint: "undefined" }, { entrypoint: "other", onExit: "other", templates }]);
      world.user.editSpec(view.object, changes);
    },
  ),
};

/** Unlike the above these are requests, though of a state that may be long past. */
export const STALE_EDITS: Readonly<Record<string, Incident>> = {
  "old copy edited by argo": withOne(
    (world) =>
      recorded(world)
        .filter(({ deletedBy }) => deletedBy === undefined)
        .flatMap((run) =>
          run.versions.flatMap(({ object, shown }) => (shown && asksForPerson(shown) ? { run, object } : [])),
        ),
    ({ run, object }, { world }) => {
      overwrite(world, run, object);
      if (retry(world, run, "argo") === undefined) resume(world, run, "argo");
    },
  ),
};

function asksForPerson(state: RunState): boolean {
  return isFinal(state) || [...state.nodes.values()].some((node) => node.type === "Suspend" && !isFinal(node));
}

/** Whether the status has all of the run by the time that it goes, and no write of the record may land after that. */
function canBeSpared({ cluster, evidence, time }: World, part: ApiObject): boolean {
  const run = evidence.runOf(part);
  if (run === undefined || run.edits > 0 || evidence.troubledUntil > time.now()) return false;
  if (cluster.server.maxBytesBesideSpec < Infinity) return false;
  return hasOurFinalizer(part) || run.shown === run.commits.at(-1);
}

export const RECORD_DELETIONS: Readonly<Record<string, Incident>> = {
  "part of a record deleted": withOne(
    (world) => world.cluster.store.all().filter((object) => isPartOfRecord(object) && canBeSpared(world, object)),
    (part, { world }) => {
      world.evidence.records.damaged.add(runUidOf(part));
      world.user.delete(part);
    },
  ),
};
