import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { nodesOf, shell } from "./workflows.ts";

/** How each pod ended, in the order of the nodes' names: `Succeeded`, or a verdict such as `User, OOMKilled`. */
export function endingsOf(run: StoredRun) {
  return nodesOf(run)
    .filter(({ type }) => type === "Pod")
    .sort((one, other) => (one.name < other.name ? -1 : 1))
    .map(({ phase, message = "" }) => /\[fault: (\w+), reason: (.*)\]$/.exec(message)?.slice(1).join(", ") ?? phase);
}

/** A step that prints `ready` and waits to be disrupted, `times` times. After that it runs `afterwards`. */
export function disruptable(
  name: string,
  times: number,
  { afterwards = "true", onTerm = "exit 143", ...template } = {},
) {
  const wait = `trap '${onTerm}' TERM; echo ready; sleep 600 & wait`;
  return shell(name, `if [ {{disruptions}} -lt ${times} ]; then ${wait}; else ${afterwards}; fi`, template);
}
