// A step with all of its items, or alone if it is no loop.
import { extendScope } from "../../expression/layers.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { isLoop } from "../../model/manifest/rules/sites.ts";
import type { Step } from "../../model/manifest/schema/template.ts";
import type { LoopList } from "../../model/run/evaluated.ts";
import { awaitedItemsOf, isCounted, withItemCount } from "../../model/run/progress.ts";
import { isFailure, type NodeStatus } from "../../model/run/stored-run.ts";
import { type Frame, mayStart } from "../context/frame.ts";
import { evaluateLoop, hasTaggedList, itemSuffix, type ItemValue, itemVariables, loopOver } from "../scope/items.ts";
import { loopVariables, nodeVariables } from "../scope/siblings.ts";
import { type Ending, errorEnding, type Lineage, type NodeTable } from "../state/node-table.ts";
import { interruption } from "./boundary.ts";
import { endUnstarted, runStep, skipOf, type StepSite, templateOf } from "./step.ts";

export interface StepOutcome {
  /** The step's node, or those of the items that started, in their order. */
  readonly nodes: readonly NodeStatus[];
  /** The node that the items hang under. */
  readonly group?: NodeStatus;
  /** The nodes that failed, unless `minSuccesses` allows for them. */
  readonly failures: readonly NodeStatus[];
  /** Set if the loop fell short of `minSuccesses`. */
  readonly shortfall?: string;
  /** Whether some of it never started. */
  readonly isIncomplete: boolean;
}

interface Item {
  /** What follows the step's name in the name of its node. */
  readonly suffix: string;
  readonly value: ItemValue;
}

/** How a group ends of which some part never started, whatever the reason. */
export function cutShort(frame: Frame): Ending {
  return interruption(frame) ?? errorEnding({ message: "some of its steps never started" });
}

/** `openGroup` gives the node that a loop's items hang under: the step group, or a task group made for the purpose. */
export function runStepOrLoop(site: StepSite, openGroup: () => Lineage, done: (outcome: StepOutcome) => void): void {
  const { nodes } = site.frame.run;
  const stored = nodes.named(site.place.name);
  const finish = (outcome: StepOutcome): void => {
    publishVariables(site, outcome);
    done(outcome);
  };
  const runAlone = (): void => runStep(site, (node) => finish(outcomeOf([node])));
  if (!isLoop(site.step) || stored?.type === "Skipped") return runAlone();

  // A step group is there before its loops, so their items may have started although the step has no node.
  const storedGroup = site.owner.kind === "steps" ? site.place.within?.node : stored;
  const storedSuffixes = storedItemSuffixes(site, storedGroup);
  const hasBegun = stored !== undefined || storedSuffixes.size > 0;
  if (!hasBegun && !mayStart(site.frame)) return runAlone();

  const { step, scope } = site;
  const recorded = recordedList(storedGroup, step);
  const loop = catchTemplateError(() => {
    const { list, values } = recorded ? loopOver(recorded, scope) : evaluateLoop(step, scope);
    return { list, items: itemsFor(site, values, storedSuffixes) };
  });
  if (loop instanceof TemplateError || loop.items.length === 0) {
    endUnstarted(site, endingWithoutItems(site, loop instanceof TemplateError ? loop : undefined));
    return runAlone();
  }
  const group = openGroup();
  if (!recorded && hasTaggedList(step)) {
    nodes.update(group.node, { lists: [...(group.node.lists ?? []), { loop: step.name, list: loop.list }] });
  }
  runItems(site, loop.items, group, finish);
}

export function recordedList(group: NodeStatus | undefined, { name }: Step): LoopList | undefined {
  return group?.lists?.find(({ loop }) => loop === name)?.list;
}

/** A run that was imported in mid-loop began with a list that is lost. Its items keep their names and their places. */
function itemsFor(site: StepSite, values: readonly ItemValue[], storedSuffixes: ReadonlyMap<number, string>): Item[] {
  const { capacity } = site.frame.run;
  const error = storedSuffixes.size === 0 ? capacity.errorForItems(values.length, fewestNodesEach(site)) : undefined;
  if (error) throw error;
  const items = values.map((value, index): Item => ({
    suffix: storedSuffixes.get(index) ?? itemSuffix(index, value),
    value,
  }));
  for (const [index, suffix] of storedSuffixes)
    if (index >= values.length) items.push({ suffix, value: { value: "" } });
  return items;
}

/** An item that is skipped, or is found in a cache, has no attempt beneath it. */
function fewestNodesEach(site: StepSite): number {
  const { memoize, retryStrategy = site.frame.run.spec.retryStrategy } = templateOf(site) ?? {};
  return retryStrategy && !memoize && site.step.when === undefined ? 2 : 1;
}

function storedItemSuffixes({ frame, place }: StepSite, group: NodeStatus | undefined): Map<number, string> {
  const suffixes = frame.run.nodes
    .withIds(group?.children)
    .filter(({ name }) => name.startsWith(`${place.name}(`))
    .map(({ name }) => name.slice(place.name.length));
  return new Map(suffixes.map((suffix) => [Number.parseInt(suffix.slice(1), 10), suffix]));
}

function outcomeOf(results: readonly (NodeStatus | undefined)[]): StepOutcome {
  const nodes = results.filter((node) => node !== undefined);
  const failures = nodes.filter(({ phase }) => isFailure(phase));
  return { nodes, failures, isIncomplete: nodes.length < results.length };
}

function endingWithoutItems({ step, scope }: StepSite, error: TemplateError | undefined): Ending {
  if (!error) return { phase: "Skipped", message: "Skipped, empty params" };
  // A step that is skipped anyway may refer to a list that does not exist.
  const skip = catchTemplateError(() => skipOf(step, scope));
  return skip && !(skip instanceof TemplateError) ? skip : errorEnding(error);
}

function runItems(site: StepSite, items: readonly Item[], group: Lineage, done: (outcome: StepOutcome) => void): void {
  const { workQueue, nodes, capacity } = site.frame.run;
  const { cancellation, detach } = site.frame.cancellation.branch();
  const frame = { ...site.frame, cancellation };
  const required = requiredSuccesses(site, items.length);
  const results = Array.from<NodeStatus | undefined>({ length: items.length });
  const closeItems = capacity.openItems(items.length);
  let unfinished = items.length;
  let failedCount = 0;
  let shortfall: string | undefined;

  const checkReach = (): void => {
    if (required === undefined || items.length - failedCount >= required || cancellation.cause) return;
    shortfall = `${site.step.name} needs ${required} of its ${items.length} items to succeed, which is out of reach`;
    cancellation.cancel({ message: `stopped, because ${shortfall}` });
  };
  const conclude = (): void => {
    // Daemons go on, and must still hear of a stop.
    if (results.every((node) => !node?.daemoned)) detach();
    closeItems();
    const outcome = { ...outcomeOf(results), group: group.node };
    if (shortfall !== undefined) return done({ ...outcome, shortfall, isIncomplete: false });
    done(required === undefined || cancellation.cause ? outcome : { ...outcome, failures: [] });
  };

  const runItem = ({ suffix, value }: Item, index: number): void => {
    const place = {
      ...site.place,
      name: site.place.name + suffix,
      displayName: site.place.displayName + suffix,
      within: group,
      predecessors: () => [group.node],
    };
    runStep({ ...site, frame, place, scope: extendScope(site.scope, itemVariables(value)) }, (node) => {
      results[index] = node;
      if (isFailure(node?.phase)) failedCount++;
      checkReach();
      if (--unfinished === 0) conclude();
    });
  };

  const names = items.map(({ suffix }) => site.place.name + suffix);
  countItems(nodes, group, site.step.name, names);
  checkReach();
  // Each is a work item of its own, so that a long loop can be paused. A replay is done with one before it takes up
  // the next, or they would all take memory at once.
  for (const [index, item] of items.entries()) {
    workQueue.defer(() => runItem(item, index), nodes.named(names[index] ?? "") ? "serial" : "graph");
  }
}

/**
 * Makes a loop's progress count all of its items: one that has no work of its own yet counts as one piece that is not
 * done. `names` are those that the items' nodes have, or will have.
 */
function countItems(nodes: NodeTable, group: Lineage, loop: string, names: readonly string[]): void {
  const awaited = names.filter((name) => !isCounted(nodes.named(name)));
  // The group records how many it stands in for, so that a replay does not add them again.
  let recorded = awaitedItemsOf(group.node, loop);
  const standInFor = (count: number): void => {
    if (count === recorded) return;
    const change = count - recorded;
    recorded = count;
    nodes.update(group.node, { itemCounts: withItemCount(group.node, loop, names.length - count, names.length) });
    nodes.expectWork(group, change);
  };
  standInFor(awaited.length);
  const onCounted = (): void => standInFor(recorded - 1);
  for (const name of awaited) nodes.onceCounted(name, onCounted);
}

function requiredSuccesses({ owner, frame }: StepSite, count: number): number | undefined {
  const { template } = owner.frame.boundary;
  const setsItsOwn = template.minSuccesses !== undefined || template.minSuccessRatio !== undefined;
  const { minSuccesses, minSuccessRatio } = setsItsOwn ? template : frame.run.spec;
  // 0.07 * 100 is a little over 7 in floating point.
  return minSuccessRatio === undefined ? minSuccesses : Math.ceil(minSuccessRatio * count - 1e-9);
}

function publishVariables(site: StepSite, { nodes, group }: StepOutcome): void {
  const subject = group ?? nodes[0];
  if (!subject) return;
  site.owner.siblings.add(site.step.name, (prefix) =>
    isLoop(site.step)
      ? loopVariables(prefix, subject, nodes, templateOf(site, nodes[0]))
      : nodeVariables(prefix, subject, templateOf(site, subject), site.frame.run.nodes),
  );
}
