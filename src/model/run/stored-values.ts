// Inputs and outputs that are more than a name and a value.
import { authored, type Text } from "../../expression/text.ts";
import { HELPER_PREFIX } from "../keys.ts";
import type { NodeValues } from "./stored-run.ts";

export type StoredParameter = NonNullable<NodeValues["parameters"]>[number];

/** The output parameter that stands for a result which is withheld. */
export const WITHHELD_RESULT = `${HELPER_PREFIX}result`;

/** An input of a handler's node that says which withheld output the handler had to do without. */
export const WITHHELD_INPUT = `${HELPER_PREFIX}withheld`;

/** The artifact as which a Workflow's status shows a node's `logTail`. */
export const LOG_TAIL_ARTIFACT = "main-log-tail";

/** An output that was written and cannot be passed on whole. `why` is for people, and completes "it ...". */
export function withheld(name: string, why: string, globalName?: string): StoredParameter {
  return { name, globalName, whyWithheld: why };
}

/** Undefined unless the output is withheld. */
export function whyWithheld(parameter: StoredParameter): string | undefined {
  return parameter.whyWithheld;
}

export function storedInput(name: string, { value, data, hasStandIn }: Text): StoredParameter {
  return data.length > 0 || hasStandIn
    ? { name, value, dataSpans: data, ...(hasStandIn && { hasStandIn }) }
    : { name, value };
}

export function inputText({ value = "", dataSpans, hasStandIn = false }: StoredParameter): Text {
  return dataSpans ? { value, data: dataSpans, hasStandIn } : authored(value);
}

export function withheldInput(inputs: NodeValues | undefined): string | undefined {
  const found = inputs?.parameters?.find(({ name }) => name === WITHHELD_INPUT);
  return found && whyWithheld(found);
}

export function withWithheldInput(inputs: NodeValues | undefined, message: string): NodeValues | undefined {
  if (withheldInput(inputs) !== undefined) return inputs;
  return { ...inputs, parameters: [...(inputs?.parameters ?? []), withheld(WITHHELD_INPUT, message)] };
}
