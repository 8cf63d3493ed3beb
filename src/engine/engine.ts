// Every decision about one run, and no I/O: facts and the time go in, changes to the run and effects come out.
//
// An engine is made from a stored run, and replays its graph to find where it stood. It can be thrown away at any
// instant: what was not stored is decided again, and nothing that depends on it has been done.
import { checkWorkflow } from "../manifest/check.ts";
import { describeProblem, type Problem } from "../manifest/problem.ts";
import { Agenda } from "./agenda/agenda.ts";
import type { Capture } from "./children/capture.ts";
import { type Child, type ChildKey, keyOf, type Pod } from "./children/child.ts";
import { Children } from "./children/children.ts";
import type { Inventory } from "./children/inventory.ts";
import { Outbox } from "./children/outbox.ts";
import { close } from "./cleanup/closing.ts";
import { Custodian } from "./cleanup/custodian.ts";
import { isLeftBehind } from "./cleanup/disposal.ts";
import type { CleanupReport } from "./cleanup/report.ts";
import type { Effect, Refusal, Subject } from "./effects.ts";
import { beginRun } from "./lifecycle/beginning.ts";
import { conductRun, DELETED_MESSAGE } from "./lifecycle/conduct.ts";
import { endRun, type Outcome } from "./lifecycle/ending.ts";
import { shorten } from "./limits.ts";
import type { EngineSettings } from "./settings.ts";
import type { RunState } from "./state.ts";
import { NodeTable } from "./status/node-table.ts";
import { RunRecord } from "./status/record.ts";
import { isFinal, type StoredRun } from "./status/stored-run.ts";

export interface EngineInput {
  /** The engine takes it over and changes it in place. */
  readonly run: StoredRun;
  /** Must hold all that existed when the run was read. */
  readonly inventory: Inventory;
  readonly settings: EngineSettings;
  readonly now: number;
  readonly random: () => number;
  /** Ends the run as Error with this message, without looking at its graph. */
  readonly abandonment?: string | undefined;
}

export interface Pass {
  readonly effects: readonly (readonly [Subject, Effect | undefined])[];
  /** When to advance again if no news comes first. */
  readonly wakeAt: number | undefined;
  /** The run has ended and is cleaned up. Once that is stored, nothing more is to be done. */
  readonly isAtRest: boolean;
}

export class Engine {
  readonly record: RunRecord;
  readonly #state: RunState;
  readonly #custodian: Custodian;

  constructor(input: EngineInput) {
    const { run, inventory, settings, now } = input;
    const record = new RunRecord(run);
    const agenda = new Agenda(now);
    const outbox = new Outbox(record);
    const isOver = isFinal(record.status.phase);
    const hasBegun = record.status.phase === "Running";
    if (!isOver) beginRun(record, settings, now);
    outbox.guardChildren();

    const nodes = new NodeTable(record, () => agenda.now);
    this.record = record;
    this.#state = { record, nodes, agenda, settings, children: new Children(inventory, outbox) };
    this.#custodian = new Custodian(this.#state);
    this.#custodian.reviewAll();
    if (!isOver) agenda.defer(() => this.#conduct(input, hasBegun));
  }

  /** Works through all that the news and the time have made due. A pass that is paused asks for nothing yet. */
  advance(now: number, shouldPause: () => boolean = () => false): Pass {
    const { agenda, children } = this.#state;
    if (!agenda.runUntilIdle(now, shouldPause)) return { effects: [], wakeAt: now, isAtRest: false };
    const isAtRest = close(this.#state, this.#custodian);
    return { effects: children.outbox.takeChanges(), wakeAt: agenda.nextAlarmAt(), isAtRest };
  }

  /** The inventory has news of the child of this name. */
  childChanged(key: ChildKey): void {
    this.#state.children.notify(key);
    this.#custodian.review(key);
  }

  childGone(child: Child): void {
    this.#custodian.forget(child.metadata.uid);
    this.childChanged(keyOf(child));
  }

  /** An action has been tried, with success unless there is a refusal. `key` names the child that it concerned. */
  attempted(subject: Subject, key: ChildKey | undefined, refusal: Refusal | undefined): void {
    this.#state.children.outbox.noteAttempt(subject, refusal);
    if (key !== undefined) this.childChanged(key);
  }

  collected({ metadata: { uid, resourceVersion } }: Pod, capture: Capture | undefined): void {
    this.#state.children.collections.set(uid, capture ? { capture } : { notYetAt: resourceVersion });
  }

  inspected(pod: Pod, askedAt: number): void {
    this.#state.children.inspections.set(pod.metadata.uid, askedAt);
  }

  logTailed(pod: Pod, tail: string): void {
    this.#state.children.logTails.set(pod.metadata.uid, tail);
  }

  cleanupReport(): CleanupReport {
    return {
      removed: [...this.#state.children.inventory.gone()],
      retained: [...this.#custodian.retained.values()],
      blocked: [...this.#custodian.blocked.values()],
    };
  }

  #conduct({ run, inventory, random, abandonment }: EngineInput, hasBegun: boolean): void {
    if (abandonment !== undefined) return this.#end({ phase: "Error", message: abandonment });
    // Orphaned pods go on running, so the graph would wait for them for nothing.
    if ([...inventory.present()].some((child) => isLeftBehind(child, this.#state))) {
      return this.#end({ phase: "Failed", message: DELETED_MESSAGE });
    }
    const { workflow, problems } = checkWorkflow(run, hasBegun ? "continue" : "run");
    if (!workflow) {
      // As in Argo, a spec that breaks while it runs is an Error, and one that never ran has Failed.
      const phase = this.#state.nodes.size > 0 ? "Error" : "Failed";
      return this.#end({ phase, message: `invalid spec: ${summarise(problems, "error")}` });
    }
    const warnings = summarise(problems, "warning");
    this.record.setCondition("SpecWarning", warnings ? { status: "True", message: warnings } : undefined);
    conductRun({ state: this.#state, custodian: this.#custodian, spec: workflow.spec, random }, (outcome) =>
      this.#end(outcome),
    );
  }

  #end(outcome: Outcome): void {
    endRun(this.#state, outcome);
    this.#custodian.reviewAll();
  }
}

function summarise(problems: readonly Problem[], severity: Problem["severity"]): string {
  return shorten(
    problems
      .filter((problem) => problem.severity === severity)
      .map(describeProblem)
      .join("; "),
  );
}
