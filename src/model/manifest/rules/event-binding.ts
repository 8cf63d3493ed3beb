// A WorkflowEventBinding, in which every value is an expression over the event.
import { checkExpression } from "../../../expression/expr/evaluate.ts";
import type { EventBinding } from "../schema/event-binding.ts";
import { checkNames, qualifiedNameFault, VALUE_NAME } from "./names.ts";
import type { Site } from "./sites.ts";
import { warnOfIdleFields } from "./values.ts";

export function checkEventBinding(spec: Site<EventBinding["spec"]>): void {
  const submit = spec.at("submit");
  const [metadata, args] = [submit.at("metadata"), submit.at("arguments")];
  const entries = [...metadata.at("labels").entries(), ...metadata.at("annotations").entries()];
  const parameters = args.at("parameters").items();
  for (const [key, entry] of entries) entry.error(qualifiedNameFault(key.toLowerCase()));
  checkNames(parameters, VALUE_NAME);
  for (const parameter of parameters) {
    if (parameter.value.valueFrom?.event === undefined) parameter.error("valueFrom.event is required");
    warnOfIdleFields(parameter, ["value", "default"], "in a WorkflowEventBinding");
  }
  warnOfIdleFields(metadata, ["namespace", "finalizers", "ownerReferences"], "in a WorkflowEventBinding");
  warnOfIdleFields(args, ["artifacts"], "in a WorkflowEventBinding");

  const expressions: Site<string | undefined>[] = [
    spec.at("event").at("selector"),
    metadata.at("name"),
    metadata.at("generateName"),
    ...entries.map(([, entry]) => entry),
    ...parameters.map((parameter) => parameter.at("valueFrom").at("event")),
  ];
  for (const site of expressions) {
    if (site.value) site.under("invalid-expression").error(checkExpression(site.value)?.message, site.value);
  }
}
