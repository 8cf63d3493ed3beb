// A data template: the keys under a prefix, passed through expressions.
import { toJson } from "../../expression/json.ts";
import type { Value } from "../../expression/value.ts";
import { listKeys } from "../../locations/artifacts.ts";
import type { ExecutorTaskOf } from "../../model/children/executor-task.ts";
import { messageOf } from "../../util/errors.ts";
import type { ExecutorContext, TaskResult } from "./context.ts";
import { evaluateWith } from "./evaluate.ts";

export async function transformData(task: ExecutorTaskOf<"data">, context: ExecutorContext): Promise<TaskResult> {
  let data: Value = await listKeys(task.source, { ...context, retryBudget: { log: (line) => context.log(line) } });
  for (const [index, expression] of task.transformations.entries()) {
    try {
      data = evaluateWith(expression, { data });
    } catch (cause) {
      throw new Error(`data.transformation[${index}]: ${messageOf(cause)}`, { cause });
    }
  }
  return { result: toJson(data) };
}
