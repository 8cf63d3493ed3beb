// A person who answers runs: resumes the steps that wait for that, sees to teardowns that are blocked, and may retry a run
// that has failed. They use Argo's client, which edits whatever the status shows, or ours, which reads the record and
// states its request.
import { storedRunSchema } from "../../src/model/run/stored-run.ts";
import { retryAsArgo } from "./argo-retry.ts";
import type { RunFacts } from "./checks/evidence.ts";
import { awaitsPerson, type Request, REQUEST_PREFIX } from "./checks/requests.ts";
import { type EntryView, nodeNameOf, type RunState, runUidOf, statusOf, unpacked } from "./checks/run-view.ts";
import { type ApiObject, isDeleting, objectSchema, withMetadata } from "./cluster/objects.ts";
import type { Random, Range } from "./random.ts";
import { MINUTE_MS, SECOND_MS } from "./virtual-time.ts";
import type { World } from "./world.ts";

const REACTION_MS: Range = [10, 4 * MINUTE_MS];
const RESCUE_MS: Range = [5 * SECOND_MS, 10 * MINUTE_MS];
const CLIENTS = ["wakeless", "argo"] as const;

type Client = (typeof CLIENTS)[number];

export function startAttendant(world: World, random: Random, { retries }: { retries: number }): void {
  const { evidence, time, cluster } = world;
  /** Acts after a while, and again for as long as that is due and no request is sure to be heard. */
  const attend = (run: RunFacts, isDue: () => boolean, act: (client: Client) => Request | undefined): void => {
    let request: Request | undefined;
    const look = (): void => {
      if (run.deletedBy !== undefined || !isDue()) return;
      const isRefused = run.view.answers.some(({ id, refusal }) => id === request?.id && refusal !== undefined);
      if (request?.mayBeLost !== false || (isRefused && request.change === "resume")) {
        request = act(random.pick(CLIENTS));
        // Someone else had the same idea.
        if (random.chance(0.2)) time.after(random.magnitude([1, 2000]), () => isOpen(run) && act(random.pick(CLIENTS)));
      }
      time.after(random.magnitude([MINUTE_MS / 10, REACTION_MS[1]]), look);
    };
    time.after(random.magnitude(REACTION_MS), look);
  };
  const isOpen = ({ view }: RunFacts): boolean =>
    cluster.store.latest(view.object) !== undefined && !isDeleting(view.object);

  let retriesLeft = retries;
  evidence.onCommit((before, after, run) => {
    for (const [key, entry] of after.ledger) {
      if (!isBlockedTeardown(entry) || isBlockedTeardown(before.ledger.get(key))) continue;
      seeTo(world, random, run, key, { givesUp: random.chance(0.15) });
    }
    for (const node of after.nodes.values()) {
      if (!awaitsPerson(run, node) || awaitsPerson(run, before.nodes.get(node.name))) continue;
      const isDue = (): boolean => awaitsPerson(run, run.view.nodes.get(node.name));
      attend(run, isDue, (client) => {
        const request = resume(world, run, client);
        return request?.retries === run.view.retries && request.gates.includes(node.name) ? request : undefined;
      });
    }
    // A run that was ended from outside its graph has the most to get wrong.
    const isWorthMore = run.isBroken && after.retries === 0 && random.chance(0.8);
    if (!hasFailed(after) || hasFailed(before) || !(isWorthMore || retriesLeft-- > 0)) return;
    attend(
      run,
      () => run.view.retries === after.retries,
      (client) => {
        if (hasFailed(run.view) && random.chance(0.2)) deleteClaims(world, run);
        return retry(world, run, client);
      },
    );
  });
}

function isBlockedTeardown(entry: EntryView | undefined): entry is EntryView {
  return entry?.kind === "Teardown" && entry.state === "blocked";
}

/** Clears away what a teardown is stuck on, or gives it up. Nobody comes for one that is not shown as blocked. */
function seeTo(world: World, random: Random, run: RunFacts, key: string, { givesUp }: { givesUp: boolean }): void {
  world.time.after(random.magnitude(RESCUE_MS), () => {
    const entry = run.view.ledger.get(key);
    if (!isBlockedTeardown(entry) || run.isOver) return;
    if (givesUp || run.lostClaim) abandon(world, run, random.pick([[], [entry.attempt ?? entry.name]]));
    else clearTheWay(world, run, entry);
    seeTo(world, random, run, key, { givesUp });
  });
}

function clearTheWay({ cluster, user }: World, run: RunFacts, { reason }: EntryView): void {
  cluster.kubelet.outside.cleared.add(run.uid);
  const isInTheWay = ({ metadata }: ApiObject): boolean => reason?.includes(`orphaned pod ${metadata.name} `) === true;
  for (const pod of cluster.store.pods(run.view.object.metadata.namespace).filter(isInTheWay)) user.delete(pod);
}

/** With no names, whatever is blocked. The request of a run whose Workflow is gone goes on its record. */
export function abandon(world: World, run: RunFacts, names: readonly string[]): void {
  const { store } = world.cluster;
  const { object, retries } = run.view;
  const target = store.latest(object) ?? store.get("RunRecord", object.metadata.namespace, run.uid);
  if (target) state(world, run, target, { change: "abandon", retries, gates: [] }, { change: "abandon", names });
}

/** Puts back the spec that was submitted, and asks for a retry. Undefined if the client sees no run that has failed. */
export function retry(world: World, run: RunFacts, client: Client = "wakeless"): Request | undefined {
  const { cluster, journal, time, user } = world;
  const seen = stateSeenBy(client, run);
  if (seen === undefined || !hasFailed(seen)) return undefined;
  journal.count("exercised", `runs retried with ${client}`);
  if (seen.retries < run.view.retries) journal.count("exercised", "retries of a status that lags");
  const object = { ...run.view.object, spec: run.versions[0]?.object.spec };
  const request = { change: "retry", retries: seen.retries, gates: [] } as const;
  if (client === "wakeless") return state(world, run, object, request, { change: "retry" });

  const ended = storedRunSchema.parse({ ...object, status: unpacked(object) });
  const revived = objectSchema.parse(JSON.parse(JSON.stringify(retryAsArgo(ended, time.timestamp()))));
  const [had, kept] = [statusOf(object).nodes, statusOf(revived).nodes];
  for (const pod of cluster.store.pods(object.metadata.namespace)) {
    if (runUidOf(pod) === run.uid && had.has(nodeNameOf(pod)) && !kept.has(nodeNameOf(pod))) user.delete(pod);
  }
  return edit(world, run, revived, request);
}

/** Undefined if the client sees no step that waits. */
export function resume(world: World, run: RunFacts, client: Client = "wakeless"): Request | undefined {
  const { object } = run.view;
  const seen = stateSeenBy(client, run);
  const nodes = client === "argo" ? statusOf(object).nodes : run.view.nodes;
  const gates = [...nodes.values()].filter(({ type, phase }) => type === "Suspend" && phase === "Running");
  if (seen === undefined || gates.length === 0) return undefined;
  world.journal.count("exercised", `runs resumed with ${client}`);
  const request = { change: "resume", retries: seen.retries, gates: gates.map(({ name }) => name) } as const;
  if (client === "wakeless") {
    const named = gates.map(({ id, startedAt }) => ({ id, startedAt, outputs: [] }));
    return state(world, run, object, request, { change: "resume", unpauses: false, gates: named });
  }
  const status = unpacked(object);
  const ending = { phase: "Succeeded", finishedAt: world.time.timestamp(), message: "Resumed by: someone" };
  const ended = Object.fromEntries(gates.map(({ id }) => [id, { ...status.nodes?.[id], ...ending }]));
  return edit(world, run, { ...object, status: { ...status, nodes: { ...status.nodes, ...ended } } }, request);
}

/** Nobody acts on a status that is plainly spoilt. One that is merely old looks sound. */
function stateSeenBy(client: Client, run: RunFacts): RunState | undefined {
  if (client === "wakeless") return run.view;
  return run.shown && statusOf(run.view.object).phase ? run.shown : undefined;
}

type Wish = Omit<Request, "mayBeLost">;

function state({ cluster, user }: World, run: RunFacts, object: ApiObject, wish: Wish, request: object): Request {
  const id = `r${cluster.store.revision}`;
  const text = JSON.stringify({ uid: run.uid, retries: wish.retries, request });
  user.rewrite(withMetadata(object, { annotations: { ...object.metadata.annotations, [REQUEST_PREFIX + id]: text } }));
  return note(run, { ...wish, id, mayBeLost: false });
}

function edit({ user }: World, run: RunFacts, edited: ApiObject, wish: Wish): Request {
  const mayBeLost = run.edits > run.editsWhenShown;
  user.rewrite(edited);
  return note(run, { ...wish, mayBeLost });
}

function note(run: RunFacts, request: Request): Request {
  run.requests.push(request);
  return request;
}

function deleteClaims({ cluster, user }: World, run: RunFacts): void {
  const claims = cluster.store.list("PersistentVolumeClaim").filter((claim) => runUidOf(claim) === run.uid);
  run.lostClaim ||= claims.length > 0;
  for (const claim of claims) user.delete(claim);
}

function hasFailed({ phase }: RunState): boolean {
  return phase === "Failed" || phase === "Error";
}
