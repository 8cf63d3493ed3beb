import { type StoredParameter, whyWithheld } from "../../model/run/stored-values.ts";

const MAX_VALUE_LENGTH = 200;

export function describeValue(parameter: StoredParameter): string {
  const { name, value = "" } = parameter;
  const why = whyWithheld(parameter);
  if (why !== undefined) return `${name} is withheld: ${why}`;
  const shown = value.slice(0, MAX_VALUE_LENGTH).replaceAll("\n", "\\n");
  return value.length > MAX_VALUE_LENGTH ? `${name} = ${shown}… (-o json gives all of it)` : `${name} = ${shown}`;
}
