// What a template inherits from those that called it.
import type { Scope } from "../../expression/scope.ts";
import type { MadeObjects } from "../../model/children/executor-task.ts";
import type { SourceRef } from "../../model/manifest/rules/imports.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import type { EntryOfKind, ObjectDeletion } from "../../model/run/ledger.ts";
import type { NodeStatus, NodeType } from "../../model/run/stored-run.ts";
import type { GarbageCollector } from "../cleanup/garbage-collector.ts";
import type { Templates } from "../scope/templates.ts";
import type { Lineage, Place } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";
import type { Cancellation } from "./cancellation.ts";
import type { Capacity } from "./capacity.ts";
import type { Daemons } from "./daemons.ts";
import type { Ranks } from "./ranks.ts";
import type { Slots } from "./slots.ts";

/** A run whose spec is valid, as its steps see it. */
export interface RunContext extends RunState {
  readonly garbageCollector: GarbageCollector;
  readonly spec: WorkflowSpec;
  readonly templates: Templates;
  readonly podSlots: Slots;
  /** For work that is no pod. It has no limit, and is closed while the run is suspended. */
  readonly gate: Slots;
  readonly capacity: Capacity;
  readonly ranks: Ranks;
  /** Stops the work, and leaves the exit handlers to run. */
  readonly work: Cancellation;
  /** Stops the exit handlers too. */
  readonly handlers: Cancellation;
  readonly deadlineAt: number | undefined;
  /** Runs a template of any type. Templates call each other, so this is handed down and not imported. */
  readonly runTemplate: RunTemplate;
}

/** One invocation of a steps or DAG template. */
export interface Boundary {
  readonly lineage: Lineage;
  readonly template: Template;
  /** With the template's inputs and steps, over those of its callers. */
  readonly scope: Scope;
  readonly slots: Slots;
  readonly daemons: Daemons;
  /** Under `failFast`: cancelled once a child has failed. It stops only what has not begun. */
  readonly failFast: Cancellation | undefined;
}

export interface Frame {
  readonly run: RunContext;
  readonly globals: Scope;
  readonly cancellation: Cancellation;
  readonly depth: number;
  readonly boundary?: Boundary;
  /** The object in which templates are looked up by name. Unset is the workflow. */
  readonly source?: SourceRef | undefined;
  readonly inExitHandler?: boolean;
  /** Set within a teardown, whose steps' own teardowns inherit it. */
  readonly inTeardown?: Pick<EntryOfKind<"Teardown">, "outcome" | "formerParameters">;
  /** Set while work that has ended is replayed for its outputs. */
  readonly sealed?: boolean;
  /** The hosts of failed attempts, under `nodeAntiAffinity`. */
  readonly avoidedHosts?: readonly string[];
}

/** A template that is ready to run: admitted, and with its inputs known. */
export interface Invocation {
  readonly frame: Frame;
  readonly place: Place;
  readonly template: Template;
  readonly scope: Scope;
  /** What its node says of the template and the inputs. */
  readonly nodeFields: Partial<NodeStatus>;
  readonly wantsResult: boolean;
  /** Set for a daemon. */
  readonly onReady?: OnReady | undefined;
  /** Set for a resource template whose objects are to be deleted. It acts on the very text that the ledger has. */
  readonly making?: { readonly deletion: ObjectDeletion; onReport(objects: MadeObjects): void } | undefined;
  /** Set for the teardown that deletes them. */
  readonly deleting?: ObjectDeletion | undefined;
}

/** Called when a daemon is ready, and again for each later attempt of it. */
export type OnReady = (node: NodeStatus) => void;

export type RunTemplate = (invocation: Invocation, done: Done) => void;

/** Called once, through the work queue, with the node that holds the outcome: undefined if the work never started. */
export type Done = (node: NodeStatus | undefined) => void;

export function mayStart({ cancellation, boundary, sealed }: Frame): boolean {
  return !cancellation.cause && !boundary?.failFast?.cause && !sealed;
}

export function nodeTypeOf({ steps, dag, suspend, http, plugin }: Template): NodeType {
  if (steps) return "Steps";
  if (dag) return "DAG";
  if (suspend) return "Suspend";
  if (http) return "HTTP";
  return plugin ? "Plugin" : "Pod";
}
