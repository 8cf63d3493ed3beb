import type { ExecutorContext } from "../../src/executor/tasks/context.ts";
import { execute } from "../../src/executor/tasks/execute.ts";
import type { ExecutorTask } from "../../src/model/children/executor-task.ts";

/** Does an executor task in this process. `secrets` are by `NAME/KEY`. */
export async function perform(
  executorTask: ExecutorTask,
  { secrets = {}, ...context }: Partial<ExecutorContext> & { secrets?: object } = {},
) {
  const lines: string[] = [];
  const outcome = await execute(executorTask, {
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
