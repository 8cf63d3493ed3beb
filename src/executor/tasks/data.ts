// A data template: the keys under a prefix, passed through expressions.
import { toJson } from "../../expression/json.ts";
import type { Value } from "../../expression/value.ts";
import { listKeys } from "../../locations/artifacts.ts";
import type { ErrandOf } from "../../model/children/executor-task.ts";
import { messageOf } from "../../util/errors.ts";
import type { ErrandContext, Findings } from "./context.ts";
import { evaluateWith } from "./evaluate.ts";

export async function transformData(errand: ErrandOf<"data">, context: ErrandContext): Promise<Findings> {
  let data: Value = await listKeys(errand.source, { ...context, patience: { log: (line) => context.log(line) } });
  for (const [index, expression] of errand.transformations.entries()) {
    try {
      data = evaluateWith(expression, { data });
    } catch (cause) {
      throw new Error(`data.transformation[${index}]: ${messageOf(cause)}`, { cause });
    }
  }
  return { result: toJson(data) };
}
