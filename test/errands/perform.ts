import type { Errand } from "../../src/engine/children/errand.ts";
import type { ErrandContext } from "../../src/errands/context.ts";
import { performErrand } from "../../src/errands/perform.ts";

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
