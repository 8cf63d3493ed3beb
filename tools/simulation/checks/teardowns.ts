// What steps make outside the cluster is torn down: all of it, in reverse order, and no sooner than it may be.
import { isExecutorPod } from "../cluster/kubelet/bucket.ts";
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import type { Thing } from "../cluster/kubelet/outside.ts";
import { type Effect, effectsOf } from "../cluster/kubelet/program.ts";
import { scriptOf } from "../cluster/kubelet/wrapper.ts";
import { claimNamesOf, isDeleting, isPod, type Pod } from "../cluster/objects.ts";
import { mayYetStart } from "./at-most-once.ts";
import { type Attempt, Attempts, follows } from "./attempts.ts";
import { attemptOf } from "./budgets.ts";
import { type Evidence, isAtWork, isRunning, type RunFacts, templateOf } from "./evidence.ts";
import type { Excuses } from "./exemptions.ts";
import { isFinal, isOpen, isTeardownPod, nodeNameOf, type RunState } from "./run-view.ts";
import { claimUidOf, isKept } from "./wholeness.ts";

const PROPERTY = "teardown";

const OUTCOMES: Readonly<Record<string, readonly string[]>> = {
  OnWorkflowCompletion: ["Succeeded", "Failed", "Error"],
  OnWorkflowSuccess: ["Succeeded"],
  OnWorkflowFailure: ["Failed", "Error"],
};

/** A thing, and the circumstances of its making. */
interface Made {
  readonly thing: Thing;
  readonly run: RunFacts;
  /** The step that made it, or the template around that, whichever has the teardown. */
  readonly owner: Attempt;
  /** The commit from which it was owed. A step that is slow to stop may make it after its run has ended and been retried. */
  readonly owedAt: number;
  readonly claimUid: string | undefined;
  /** The key of the entry that stands for it in its run's ledger. */
  key: string;
  /** Why no controller could know that its maker still ran. */
  readonly excuses: Excuses;
}

export class TeardownChecks {
  readonly #evidence: Evidence;
  readonly #attempts: Attempts;
  readonly #made: Made[] = [];
  /** For each thing that is gone, why no controller could know that its remover still ran. */
  readonly #removers = new Map<Thing, Excuses>();

  constructor(evidence: Evidence) {
    const { ledger, kubelet, store } = evidence.cluster;
    this.#evidence = evidence;
    this.#attempts = new Attempts(evidence);
    kubelet.outside.onMade = (thing) => this.#noteMaking(thing);
    kubelet.outside.onRemoved = (things, remover, effect) => this.#checkRemoval(things, remover, effect);
    ledger.onStart((record, { script }) => {
      const run = evidence.runOf(record.pod);
      if (run === undefined) return;
      if (isTeardownPod(record.pod)) this.#checkTry(run, record, script);
      else this.#checkStep(run, record);
    });
    store.subscribe(({ type, object }) => {
      if (type === "ADDED" && isPod(object) && isTeardownPod(object)) this.#checkClaim(object);
    });
    evidence.onCommit((before, after, run) => {
      if (before.ledger !== after.ledger) this.#checkEntries(run, before);
      if (after.phase === "Succeeded" && before.phase !== "Succeeded") this.#checkKept(run, `${run.name} succeeded`);
    });
  }

  finish(): void {
    for (const made of this.#made) {
      const { thing, run, key, excuses } = made;
      const state = run.view.ledger.get(key)?.state;
      const isRetained = state === "retained" && run.deletedBy === undefined && !matches(made, run.view);
      const isInDebt = this.#evidence.debts.has(`${run.uid}/${key}`);
      const ending = thing.isGone ? "torn down" : isInDebt ? "moved to a Debt" : state;
      this.#evidence.journal.count("exercised", `things ${ending}`);
      if (thing.isGone || isRetained || isInDebt || state === "abandoned") continue;
      this.#evidence.journal.violation("nothing left", `${thing.name} is still there, and ${state}`, excuses);
    }
  }

  #report(problem: string, excuses?: Excuses): void {
    this.#evidence.journal.violation(PROPERTY, problem, excuses);
  }

  #of(run: RunFacts): Made[] {
    return this.#made.filter((made) => made.run === run);
  }

  #noteMaking(thing: Thing): void {
    const evidence = this.#evidence;
    const { pod } = thing.maker;
    const run = evidence.runOf(pod);
    if (run === undefined) return;
    const name = nodeNameOf(pod);
    const around = this.#attempts.of(run).filter(({ node }) => name.startsWith(`${node.name}[`));
    const owner = this.#attempts.latest(run, name) ?? around.toSorted(byDepth).at(-1);
    const open = [...run.view.ledger].filter(([, each]) => each.attempt === owner?.node.name && each.state !== "gone");
    // A retry may have opened another entry while this pod was stopping.
    const generation = pod.metadata.annotations?.["wakeless.dev/pass"];
    const [key] = open.findLast(([, each]) => each.generation === generation) ?? open.at(-1) ?? [];
    const excuses = evidence.outOfSight([thing.maker]);
    if (owner === undefined || key === undefined) {
      return evidence.journal.violation("the ledger", `${thing.name} was made while no teardown was owed`, excuses);
    }
    const claimUid = claimUidOf(evidence, pod);
    const owedAt = run.commits.findLastIndex(({ ledger }) => !ledger.has(key)) + 1;
    this.#made.push({ thing, run, owner, owedAt, claimUid, key, excuses });
  }

  /** An entry may give way only to that of a later attempt of its step, which owes the same. */
  #checkEntries(run: RunFacts, before: RunState): void {
    const { ledger } = run.view;
    for (const made of this.#of(run)) {
      const [was, is] = [before.ledger.get(made.key), ledger.get(made.key)];
      if (made.thing.isGone || was === undefined || was === is || (is !== undefined && is.state !== "gone")) continue;
      const { step } = attemptOf(was.attempt ?? "");
      const [heir] =
        [...ledger].findLast(
          ([, entry]) =>
            attemptOf(entry.attempt ?? "").step === step &&
            entry.generation === was.generation &&
            entry.state !== "gone",
        ) ?? [];
      if (heir !== undefined) made.key = heir;
      else {
        const problem = `the entry of ${made.thing.name} is ${is ? "closed" : "lost"} while that exists`;
        this.#evidence.journal.violation("the ledger", problem, made.excuses);
      }
    }
  }

  #checkStep(run: RunFacts, record: PodRecord): void {
    const evidence = this.#evidence;
    const started = `${nodeNameOf(record.pod)} started`;
    const excuses = { "started as a retry deleted it": evidence.superseded.has(record.pod.metadata.uid) };
    for (const other of evidence.teardownPodsOf(run.uid).filter(isRunning)) {
      this.#report(
        `${started} while a teardown ran`,
        either(evidence.outOfSight([other]), evidence.outOfSight([record])),
      );
    }
    if (run.view.phase === "Running") this.#checkKept(run, started, excuses);
  }

  #checkKept(run: RunFacts, event: string, excuses?: Excuses): void {
    const { superseded, cluster } = this.#evidence;
    for (const { thing } of this.#of(run)) {
      const { pod } = thing.maker;
      const isLost = thing.isGone && !cluster.kubelet.outside.names.includes(thing.name);
      if (!isLost || superseded.has(pod.metadata.uid) || !isKept(nodeNameOf(pod), run.view)) continue;
      this.#report(`${event} although what ${nodeNameOf(pod)} made is gone`, {
        ...excuses,
        ...this.#removers.get(thing),
      });
    }
  }

  #checkTry(run: RunFacts, record: PodRecord, script: string): void {
    const evidence = this.#evidence;
    const unseen = evidence.outOfSight([record]);
    const nodeName = nodeNameOf(record.pod);
    const twins = evidence
      .teardownPodsOf(run.uid)
      .filter(({ pod, processes }) => nodeNameOf(pod) === nodeName && processes.length > 0);
    if (twins.length > 1) evidence.journal.violation("at most once", `${nodeName} started a second time`);
    for (const step of evidence.stepPodsOf(run.uid)) {
      if (isExecutorPod(step.pod)) continue;
      if (!isAtWork(step) && !mayYetStart(evidence, step)) continue;
      this.#report(
        `a teardown started while ${nodeNameOf(step.pod)} was alive`,
        either(evidence.outOfSight([step]), unseen),
      );
    }
    for (const { verb, name, id } of effectsOf(script)) {
      if (verb !== "remove") continue;
      this.#checkBegun(run, name);
      const made = this.#of(run).filter(({ thing }) => thing.name === name);
      const owners = made.flatMap(({ owner }) => this.#attempts.alike(run, owner));
      const isReported = owners.length > 0 && owners.every(({ node }) => node.phase === "Succeeded");
      if (id === undefined && isReported && script.includes("unreported"))
        this.#report(`the teardown of ${name} lacks its ID`);
      const claimUid = claimUidOf(evidence, record.pod);
      // A retry may make a thing of the same name as one that was abandoned, whose claim was free to go.
      const owed = made.filter(({ thing, key }) => !thing.isGone && run.view.ledger.get(key)?.state !== "abandoned");
      const isOnOther = owed.some((each) => (each.claimUid ?? claimUid) !== claimUid);
      if (claimUid !== undefined && isOnOther && !run.lostClaim)
        this.#report(`the teardown of ${name} has a new claim`);
    }
  }

  /** A template of steps has begun once it has a node. */
  #checkBegun(run: RunFacts, name: string): void {
    const attempts = this.#attempts.of(run).filter(({ node }) => name.endsWith(`/${templateOf(run, node)?.name}`));
    if (attempts.some(({ node }) => node.type !== "Pod")) return;
    const makers = this.#evidence.stepPodsOf(run.uid).filter(({ pod }) => makes(pod, name));
    if (makers.some(({ processes }) => processes.length > 0)) return;
    // While a pod that its node names cannot be deleted, the lifting of its gate may be on its way.
    const { store } = this.#evidence.cluster;
    const isInDoubt = ({ pod, disturbances }: PodRecord): boolean =>
      disturbances.length > 0 || Boolean(store.latest(pod)?.spec.schedulingGates?.length);
    this.#report(`${name} is torn down although its step never began`, {
      "may have begun": makers.some(isInDoubt),
    });
  }

  #checkClaim(pod: Pod): void {
    const run = this.#evidence.runOf(pod);
    for (const name of claimNamesOf(pod)) {
      const claim = this.#evidence.cluster.store.get("PersistentVolumeClaim", pod.metadata.namespace, name);
      this.#evidence.journal.count("exercised", "claims mounted by a teardown");
      // A create may land long after its teardown has succeeded with another pod.
      const isOwed = [...(run?.view.ledger ?? [])].some(
        ([key, entry]) => nodeNameOf(pod).includes(`@${key}#`) && isOpen(entry),
      );
      if ((claim && !isDeleting(claim)) || !isOwed || run?.lostClaim) continue;
      this.#report(`the claim ${name} is not there for a teardown`);
    }
  }

  #checkRemoval(things: Thing[], remover: PodRecord, { id }: Effect): void {
    const unseen = this.#evidence.outOfSight([remover]);
    for (const made of this.#made.filter(({ thing }) => things.includes(thing))) {
      const { thing, run, owner } = made;
      this.#removers.set(thing, unseen);
      const dueAt = dueAtOf(made);
      if (dueAt === undefined) {
        this.#report(`${thing.name} was torn down before its strategy says`, either(unseen, made.excuses));
        continue;
      }
      // A name is removed on behalf of any attempt that shares it.
      const owners = id === undefined ? this.#attempts.alike(run, owner) : [owner];
      for (const other of this.#of(run)) {
        if (other === made || !owners.every((each) => follows(run, other.owner, each))) continue;
        const isSpared = (dueAtOf(other) ?? Infinity) > dueAt || run.view.ledger.get(other.key)?.state === "abandoned";
        // A controller may store the end before it hears of the deletion, which alone makes the other due.
        const wasRetained = (state: RunState): boolean => state.ledger.get(other.key)?.state === "retained";
        if (isSpared || run.commits.slice(made.owedAt).some((state) => matches(made, state) && wasRetained(state)))
          continue;
        if (other.thing.isGone) this.#evidence.journal.count("exercised", "things torn down in order");
        else this.#report(`${thing.name} was torn down before ${other.thing.name}`, either(unseen, other.excuses));
      }
    }
  }
}

function makes(pod: Pod, name: string): boolean {
  const effects = pod.spec.containers.flatMap((container) => effectsOf(scriptOf(pod, container)));
  return effects.some((effect) => effect.verb === "make" && effect.name === name);
}

function byDepth(one: Attempt, other: Attempt): number {
  return one.node.name.length - other.node.name.length;
}

function either(one: Excuses, other: Excuses): Excuses {
  return { ...one, ...Object.fromEntries(Object.entries(other).filter(([, applies]) => applies)) };
}

function matches({ run, owner }: Made, { phase }: RunState): boolean {
  return OUTCOMES[templateOf(run, owner.node)?.teardown?.strategy ?? ""]?.includes(phase) ?? false;
}

/** The first commit since it was owed that called for its teardown. The deletion of its run counts as the last. */
function dueAtOf(made: Made): number | undefined {
  const { commits, deletedBy, view } = made.run;
  const beforeDeletion = commits.slice(0, made.run.commitsWhenDeleted);
  const index = beforeDeletion.findIndex((state, each) => each >= made.owedAt && matches(made, state));
  if (index >= 0) return index;
  return deletedBy !== undefined && (isFinal(view) || made.run.isOver) ? Number.MAX_SAFE_INTEGER : undefined;
}
