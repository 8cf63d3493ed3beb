// A steps template: groups one after another, the steps of a group side by side.
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import type { Step } from "../../model/manifest/schema/template.ts";
import { childFailedMessage } from "../../model/run/messages.ts";
import { continuesOn, hasEnded, type NodeStatus } from "../../model/run/stored-run.ts";
import { type Done, type Invocation, mayStart } from "../context/frame.ts";
import { type Ending, errorEnding, type Place } from "../state/node-table.ts";
import { closeIfTooLarge, type Composite, interruption, namedTemplate, openComposite } from "./boundary.ts";
import { cutShort, runStepOrLoop, type StepOutcome } from "./loop.ts";

type Results = readonly (readonly [Step, StepOutcome])[];

export function runSteps(invocation: Invocation, written: readonly (readonly Step[])[], done: Done): void {
  const owner = openComposite(invocation, "steps", done);
  const { nodes } = owner.frame.run;
  const groups = catchTemplateError(() => namedTemplate(owner).steps ?? written);
  if (groups instanceof TemplateError) return owner.close(errorEnding(groups), []);

  const runFrom = (index: number, outbound: readonly NodeStatus[]): void => {
    const steps = groups[index];
    if (!steps) return owner.close(undefined, outbound);
    const place: Place = {
      name: `${owner.node.name}[${index}]`,
      displayName: `[${index}]`,
      boundaryID: owner.node.id,
      within: owner.frame.boundary.lineage,
      predecessors: () => (index === 0 ? [owner.node] : outbound),
    };
    if (!nodes.named(place.name)) {
      if (!mayStart(owner.frame)) return owner.close(cutShort(owner.frame), outbound);
      if (owner.frame.boundary.daemons.failure) return owner.close(undefined, outbound);
    }

    const group = nodes.ensure(place, { type: "StepGroup", phase: "Running" });
    runGroup(owner, group, steps, (results) => {
      nodes.end(group, place.within, failureOf(owner, results) ?? { phase: "Succeeded" });
      const ends = results.flatMap(([, outcome]) => outcome.nodes.flatMap((node) => nodes.outboundOf(node)));
      const next = ends.length > 0 ? ends : [group];
      if (group.phase === "Succeeded") runFrom(index + 1, next);
      else owner.close({ phase: "Failed", message: group.message, reason: group.endReason }, next);
    });
  };
  if (!closeIfTooLarge(owner, groups.flat().length, groups.length)) runFrom(0, []);
}

function runGroup(owner: Composite, group: NodeStatus, steps: readonly Step[], done: (results: Results) => void): void {
  const frame = hasEnded(group) ? { ...owner.frame, sealed: true } : owner.frame;
  const within = { node: group, outer: frame.boundary.lineage };
  const results: [Step, StepOutcome][] = [];
  let unfinished = steps.length;
  if (unfinished === 0) frame.run.workQueue.defer(() => done(results));

  for (const [index, step] of steps.entries()) {
    const place: Place = {
      name: `${group.name}.${step.name}`,
      displayName: step.name,
      boundaryID: owner.node.id,
      within,
      predecessors: () => [group],
    };
    runStepOrLoop(
      { step, owner, frame, place, scope: owner.scope },
      () => within,
      (outcome) => {
        results[index] = [step, outcome];
        if (--unfinished === 0) done(results);
      },
    );
  }
}

function failureOf({ frame }: Composite, results: Results): Ending | undefined {
  if (frame.boundary.failFast?.cause) return interruption(frame);
  for (const [step, { failures, shortfall }] of results) {
    const isCovered = (phase: NodeStatus["phase"]): boolean => !frame.cancellation.cause && continuesOn(step, phase);
    if (shortfall !== undefined) {
      if (isCovered("Failed")) continue;
      return { phase: "Failed", message: shortfall };
    }
    const failure = failures.find(({ phase }) => !isCovered(phase));
    if (failure) return { phase: "Failed", message: childFailedMessage(failure), reason: "ChildFailed" };
  }
  return results.some(([, { isIncomplete }]) => isIncomplete) ? cutShort(frame) : undefined;
}
