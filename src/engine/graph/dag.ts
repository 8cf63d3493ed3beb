// A DAG template. Each task counts the dependencies that it still waits for, so an ending touches only its dependents.
import { BARE_TASK_RESULTS, evaluateDepends, type TaskResult } from "../../expression/depends.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Dag } from "../../model/manifest/schema/template.ts";
import { OMITTED_MESSAGE } from "../../model/run/messages.ts";
import {
  continuesOn,
  hasEnded,
  isCarriedOver,
  isFailure,
  isPassedOver,
  type NodePhase,
  type NodeStatus,
} from "../../model/run/stored-run.ts";
import { type Done, type Invocation, mayStart } from "../context/frame.ts";
import { resolveFully } from "../scope/resolve.ts";
import { type Ending, errorEnding, type Lineage, type Place } from "../state/node-table.ts";
import { closeIfTooLarge, type Composite, interruption, namedTemplate, openComposite } from "./boundary.ts";
import { nodeFieldsOf } from "./call.ts";
import { type PlannedTask, planOf, targetsOf, withAncestors } from "./dag-plan.ts";
import { cutShort, runStepOrLoop, type StepOutcome } from "./loop.ts";
import { endUnstarted, type StepSite } from "./step.ts";

interface EndedTask {
  readonly outcome: StepOutcome;
  /** Unset if it never started. That of a daemon can still change. */
  readonly node: NodeStatus | undefined;
  /** Its own failure or, if it did not run, that of the nearest ancestor that did. */
  readonly failure: "Failed" | "Error" | undefined;
}

export function runDag(invocation: Invocation, written: Dag, done: Done): void {
  const owner = openComposite(invocation, "tasks", done);
  const run = catchTemplateError(() => {
    const { dag = written } = namedTemplate(owner);
    return new DagRun(owner, dag, targetsOf(planOf(dag), targetOf(owner, dag)));
  });
  if (run instanceof TemplateError) owner.close(errorEnding(run), []);
  else run.start();
}

function targetOf({ frame, node, scope }: Composite, { target = "" }: Dag): string {
  if (!hasTag(target)) return target;
  const chosen = node.target ?? resolveFully(target, scope);
  frame.run.nodes.update(node, { target: chosen });
  return chosen;
}

class DagRun {
  readonly #owner: Composite;
  readonly #dag: Dag;
  readonly #targets: readonly PlannedTask[];
  /** For each task that the targets need, how many of its dependencies have not ended. */
  readonly #waitingFor = new Map<PlannedTask, number>();
  readonly #ended = new Map<string, EndedTask>();

  constructor(owner: Composite, dag: Dag, targets: readonly PlannedTask[]) {
    this.#owner = owner;
    this.#dag = dag;
    this.#targets = targets;
    for (const planned of withAncestors(targets)) this.#waitingFor.set(planned, planned.dependencies.length);
  }

  start(): void {
    if (this.#waitingFor.size === 0) return this.#conclude();
    if (closeIfTooLarge(this.#owner, this.#waitingFor.size)) return;
    for (const planned of planOf(this.#dag).values()) if (this.#waitingFor.get(planned) === 0) this.#run(planned);
  }

  #run(planned: PlannedTask): void {
    const owner = this.#owner;
    const { nodes } = owner.frame.run;
    const { task, dependencies } = planned;
    const place: Place = {
      name: `${owner.node.name}.${task.name}`,
      displayName: task.name,
      boundaryID: owner.node.id,
      within: owner.frame.boundary.lineage,
      predecessors: () => (dependencies.length > 0 ? this.#outboundOf(dependencies) : [owner.node]),
    };
    const stored = nodes.named(place.name);
    // Once a dependant has begun, all about this task was decided, its exit handler too.
    const isFollowed = planned.dependents.some((next) => nodes.named(`${owner.node.name}.${next.task.name}`));
    const isSettled = stored !== undefined && hasEnded(stored) && (isFollowed || stored.type === "TaskGroup");
    const frame = isSettled ? { ...owner.frame, sealed: true } : owner.frame;
    const site: StepSite = { step: task, owner, frame, place, scope: owner.scope };
    if (!stored && mayStart(frame) && !this.#isDue(planned)) {
      endUnstarted(site, { phase: "Omitted", message: OMITTED_MESSAGE });
    }
    const openGroup = (): Lineage => ({
      node: nodes.ensure(place, { ...nodeFieldsOf(frame, task), type: "TaskGroup", phase: "Running" }),
      outer: place.within,
    });
    runStepOrLoop(site, openGroup, (outcome) => {
      if (outcome.group) nodes.end(outcome.group, place.within, this.#groupEnding(outcome));
      this.#settle(planned, outcome);
    });
  }

  #isDue({ depends, dependencies }: PlannedTask): boolean {
    if (depends) return evaluateDepends(depends, (name, result) => showsResult(this.#ended.get(name), result));
    return dependencies.every(({ task }) => {
      const ended = this.#ended.get(task.name);
      const phase = ended?.node?.phase;
      return BARE_TASK_RESULTS.some((result) => showsResult(ended, result)) || (phase && continuesOn(task, phase));
    });
  }

  #groupEnding({ failures, shortfall, isIncomplete }: StepOutcome): Ending {
    if (shortfall !== undefined) return { phase: "Failed", message: shortfall };
    const lastFailure = failures.at(-1)?.phase;
    if (isFailure(lastFailure)) return { phase: lastFailure };
    return isIncomplete ? cutShort(this.#owner.frame) : { phase: "Succeeded" };
  }

  #settle(planned: PlannedTask, outcome: StepOutcome): void {
    const node = outcome.group ?? outcome.nodes[0];
    const phase = node?.phase;
    const inherited = (): EndedTask["failure"] =>
      planned.dependencies.map(({ task }) => this.#ended.get(task.name)?.failure).find(Boolean);
    const didRun = !node || !isPassedOver(node) || isCarriedOver(node);
    const failure = didRun ? (isFailure(phase) ? phase : undefined) : inherited();
    this.#ended.set(planned.task.name, { outcome, node, failure });

    for (const dependent of planned.dependents) {
      const count = this.#waitingFor.get(dependent);
      if (count === undefined) continue;
      this.#waitingFor.set(dependent, count - 1);
      if (count === 1) this.#run(dependent);
    }
    if (this.#ended.size === this.#waitingFor.size) this.#conclude();
  }

  #conclude(): void {
    const { frame } = this.#owner;
    const nodes = Array.from(this.#ended.values(), ({ node }) => node);
    const outbound = this.#outboundOf(this.#targets);
    if (nodes.includes(undefined)) return this.#owner.close(cutShort(frame), outbound);
    const failures = this.#targets.flatMap(({ task }) => {
      const failure = this.#ended.get(task.name)?.failure;
      return failure && !continuesOn(task, failure) ? [failure] : [];
    });
    // In Argo this is all that the DAG's own `failFast` does.
    const phase = failures.at(this.#dag.failFast === false ? -1 : 0);
    const interrupted = nodes.some((node) => isFailure(node?.phase)) ? interruption(frame) : undefined;
    this.#owner.close(interrupted ?? (phase && { phase }), outbound);
  }

  #outboundOf(tasks: readonly PlannedTask[]): NodeStatus[] {
    return tasks.flatMap(({ task }) => {
      const { nodes = [], group } = this.#ended.get(task.name)?.outcome ?? {};
      return nodes.length === 0 && group
        ? group
        : nodes.flatMap((node) => this.#owner.frame.run.nodes.outboundOf(node));
    });
  }
}

function resultOf(node: NodeStatus | undefined): NodePhase | undefined {
  return node && isCarriedOver(node) ? "Succeeded" : node?.phase;
}

function showsResult(ended: EndedTask | undefined, result: TaskResult): boolean {
  const items = ended?.outcome.group ? ended.outcome.nodes : [];
  switch (result) {
    case "Errored":
      return ended?.node?.phase === "Error";
    case "AnySucceeded":
      return items.some((item) => resultOf(item) === "Succeeded");
    case "AllFailed":
      return items.length > 0 && items.every(({ phase }) => phase === "Failed");
    case "Daemoned":
      return ended?.outcome.nodes.some((node) => node.daemoned && !hasEnded(node)) ?? false;
    default:
      return resultOf(ended?.node) === result;
  }
}
