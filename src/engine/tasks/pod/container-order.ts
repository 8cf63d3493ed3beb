// From a container set to the order that its pod asks for.
import type { ContainerOrder } from "../../../model/children/order.ts";
import { TemplateError } from "../../../model/errors.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { durationMsOf, integerOf } from "../../scope/resolve.ts";
import type { PodPlan } from "./plan.ts";

/** Undefined for any other template. Names may have come from tags, so what lint could not know is checked here. */
export function orderFor({ template: { containerSet }, capture }: PodPlan): ContainerOrder | undefined {
  if (!containerSet) return undefined;
  const { containers = [], retryStrategy: { retries = 1, duration } = {} } = containerSet;
  const after = new Map(containers.map(({ name, dependencies }) => [name, [...new Set(dependencies)]]));
  if (after.size === 0) throw new TemplateError("containerSet must have at least one container");
  if (after.size < containers.length) throw new TemplateError("containerSet.containers must have unique names");
  if (capture && !after.has(MAIN_CONTAINER)) {
    throw new TemplateError(`a containerSet with outputs must have a container named ${MAIN_CONTAINER}`);
  }
  refuseDeadlocks(after);
  return {
    after: Object.fromEntries(after),
    // As in Argo, `retries` counts the first try too.
    tries: Math.max(1, integerOf("containerSet.retryStrategy.retries", retries)),
    pauseMs: duration ? durationMsOf("containerSet.retryStrategy.duration", duration) : 0,
  };
}

/** Such containers would wait for ever. */
function refuseDeadlocks(after: ReadonlyMap<string, string[]>): void {
  const states = new Map<string, "open" | "checked">();
  const visit = (name: string, dependant: string): void => {
    if (states.get(name) === "checked") return;
    const dependencies = after.get(name);
    if (!dependencies) throw new TemplateError(`containerSet: ${dependant} depends on ${name}, which is not defined`);
    if (states.has(name)) throw new TemplateError(`containerSet: ${name} depends on itself, through ${dependant}`);
    states.set(name, "open");
    for (const dependency of dependencies) visit(dependency, name);
    states.set(name, "checked");
  };
  for (const name of after.keys()) visit(name, name);
}
