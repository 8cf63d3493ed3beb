// Refuses a loop or a template that would not fit in memory, or could not be stored, before any of it starts.
import { RunLimitError, TemplateError } from "../../model/errors.ts";
import { MAX_LOOP_ITEMS, MAX_NODES, MAX_OPEN_STEPS, STEPS_PER_OPEN_TEMPLATE } from "../../model/limits.ts";
import type { RunState } from "../state/run-state.ts";

/** A plain step's node, compressed, while it names its pod's UID. It shrinks by a quarter when the step ends. */
const STORED_BYTES_PER_NODE = 72;

export class Capacity {
  readonly #state: RunState;
  readonly #maxNodes: number;
  /** The items of all loops under way. One that waits for a slot has no node yet, and takes memory all the same. */
  #openItems = 0;
  #openSteps = 0;

  constructor(state: RunState) {
    const { record, settings } = state;
    const { maxRunBytes } = settings;
    const besideNodes = (): number => JSON.stringify({ ...record.run, status: { ...record.status, nodes: 0 } }).length;
    const storable = maxRunBytes === undefined ? Infinity : (maxRunBytes - besideNodes()) / STORED_BYTES_PER_NODE;
    this.#state = state;
    // Rounded, so that the few bytes by which a restart finds the run changed seldom move it.
    this.#maxNodes = Math.min(MAX_NODES, Math.max(100, Math.floor(storable / 100) * 100));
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
    if (Math.max(this.#state.nodes.size, this.#openItems) + nodes <= this.#maxNodes) return undefined;
    const { maxRunBytes } = this.#state.settings;
    const why = this.#maxNodes < MAX_NODES ? `, which is what fits beside its spec in ${maxRunBytes} bytes` : "";
    return new TemplateError(`with ${what} the run would pass its limit of ${this.#maxNodes} nodes${why}`);
  }
}
