import type { ErrandContext } from "../../src/executor/tasks/context.ts";
import { performErrand } from "../../src/executor/tasks/perform.ts";
import type { Errand } from "../../src/model/children/executor-task.ts";

/** Does an errand in this process. `secrets` are by `NAME/KEY`. */
export async function perform(
  errand: Errand,
  { secrets = {}, ...context }: Partial<ErrandContext> & { secrets?: object } = {},
) {
  const lines: string[] = [];
  const outcome = await performErrand(errand, {
    signal: new AbortController().signal,
    isInCluster: true,
    secret: (name, key) => secrets[`${name}/${key}`],
    log: (line) => lines.push(line),
    readInput: () => Promise.reject(new Error("no inputs")),
    connect: () => Promise.reject(new Error("no cluster")),
    ...context,
  });
  return { ...outcome, log: lines.join("\n") };
}
