// Refuses a loop or a template that would not fit in memory, before any of it starts.
import { RunLimitError, TemplateError } from "../../model/errors.ts";
import { MAX_LOOP_ITEMS, MAX_NODES, MAX_OPEN_STEPS, STEPS_PER_OPEN_TEMPLATE } from "../../model/limits.ts";
import { withHeadroom } from "../../model/run/evaluated.ts";
import type { NodeTable } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";

export class Capacity {
  readonly #nodes: NodeTable;
  readonly #maxNodes: number;
  /** The items of all loops under way. One that waits for a slot has no node yet, and takes memory all the same. */
  #openItems = 0;
  #openSteps = 0;

  constructor({ nodes, record }: RunState) {
    this.#maxNodes = withHeadroom(MAX_NODES, record.status);
    this.#nodes = nodes;
  }

  /** Counts them as under way until the function that it returns is called. */
  openItems(count: number): () => void {
    this.#openItems += count;
    return () => void (this.#openItems -= count);
  }

  /**
   * Counts it as under way until the function that it returns is called. A template that calls itself twice opens
   * millions of others long before it is as deep as calls may go.
   */
  openTemplate(stepCount: number): () => void {
    const weight = STEPS_PER_OPEN_TEMPLATE + stepCount;
    this.#openSteps += weight;
    if (this.#openSteps > MAX_OPEN_STEPS) {
      throw new RunLimitError(`the templates under way have more than ${MAX_OPEN_STEPS} steps and tasks`);
    }
    return () => void (this.#openSteps -= weight);
  }

  errorForItems(count: number, nodesEach: number): TemplateError | undefined {
    const what = `these ${count} items`;
    if (this.#openItems + count <= MAX_LOOP_ITEMS) return this.errorForNodes(what, count * nodesEach);
    return new TemplateError(`with ${what} the run would pass its limit of ${MAX_LOOP_ITEMS} loop items at a time`);
  }

  errorForNodes(what: string, nodes: number): TemplateError | undefined {
    if (Math.max(this.#nodes.size, this.#openItems) + nodes <= this.#maxNodes) return undefined;
    return new TemplateError(`with ${what} the run would pass its limit of ${MAX_NODES} nodes`);
  }
}
