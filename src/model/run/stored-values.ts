// State that is kept in a node's parameters and artifacts, because Argo's clients drop fields that they do not know.
// A parameter's is in `valueFrom.event`, which means nothing on a node. An artifact's is in its name.
import { authored, type Span, type Text } from "../../expression/text.ts";
import { HELPER_PREFIX } from "../keys.ts";
import type { NodeStatus, NodeValues, StoredArtifact } from "./stored-run.ts";

export type StoredParameter = NonNullable<NodeValues["parameters"]>[number];

/** The output parameter that stands for a result which is withheld. */
export const WITHHELD_RESULT = `${HELPER_PREFIX}result`;

/** An input of a handler's node that says which withheld output the handler had to do without. */
export const WITHHELD_INPUT = `${HELPER_PREFIX}withheld`;

const WITHHELD = "withheld";
const DATA = "data ";
const STAND_IN = "stand-in";

/** An output that was written and cannot be passed on whole. `why` is for people, and completes "it ...". */
export function withheld(name: string, why: string, globalName?: string): StoredParameter {
  return { name, globalName, description: why, valueFrom: { event: WITHHELD } };
}

/** Undefined unless the output is withheld. */
export function whyWithheld({ value, valueFrom, description }: StoredParameter): string | undefined {
  return value === undefined && valueFrom?.["event"] === WITHHELD ? String(description) : undefined;
}

/** An input, with the positions of the data in it, so that a replay does not take that for the author's text. */
export function storedInput(name: string, { value, data, hasStandIn }: Text): StoredParameter {
  const marks = [...data.map((span) => span.join("-")), ...(hasStandIn ? [STAND_IN] : [])];
  return marks.length === 0 ? { name, value } : { name, value, valueFrom: { event: DATA + marks.join(" ") } };
}

export function inputText({ value = "", valueFrom }: StoredParameter): Text {
  const mark = valueFrom?.["event"];
  if (typeof mark !== "string" || !mark.startsWith(DATA)) return authored(value);
  const data = Array.from(mark.matchAll(/(\d+)-(\d+)/g), ([, start, end]): Span => [Number(start), Number(end)]);
  return { value, data, hasStandIn: mark.endsWith(STAND_IN) };
}

export function withheldInput(inputs: NodeValues | undefined): string | undefined {
  const found = inputs?.parameters?.find(({ name }) => name === WITHHELD_INPUT);
  return found && whyWithheld(found);
}

export function withWithheldInput(inputs: NodeValues | undefined, message: string): NodeValues | undefined {
  if (withheldInput(inputs) !== undefined) return inputs;
  return { ...inputs, parameters: [...(inputs?.parameters ?? []), withheld(WITHHELD_INPUT, message)] };
}

export const LOG_TAIL_ARTIFACT = "main-log-tail";
export function keptTail(node: NodeStatus): string | undefined {
  return node.outputs?.artifacts?.find(({ name }) => name === LOG_TAIL_ARTIFACT)?.raw?.data;
}

export function withKeptTail({ outputs }: NodeStatus, data: string): NodeValues {
  return { ...outputs, artifacts: [...(outputs?.artifacts ?? []), { name: LOG_TAIL_ARTIFACT, raw: { data } }] };
}

/** For an output that a pod may have stored. The name differs, so that no later step takes it for the output. */
export function unconfirmedName(output: string): string {
  return `${output}.unconfirmed`;
}

const DISCARDED_PREFIX = `${HELPER_PREFIX}discarded-`;

export function discardedName(index: number): string {
  return DISCARDED_PREFIX + index;
}

/** Whether this output of the run stands for an artifact whose node a retry has forgotten. */
export function isDiscarded({ name }: StoredArtifact): boolean {
  return name.startsWith(DISCARDED_PREFIX);
}
