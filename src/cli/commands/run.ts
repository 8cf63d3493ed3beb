import { findHome } from "../../backends/local/home.ts";
import { newRun } from "../../backends/local/new-run.ts";
import { chooseCluster, planRun } from "../../backends/local/plan.ts";
import { startRun } from "../../backends/local/start.ts";
import { chooseSubject } from "../../service/input/subject.ts";
import { checkSubject } from "../../service/input/workflow.ts";
import { readInput } from "../inputs.ts";
import { runInForeground } from "../local/foreground.ts";
import type { RunOptions } from "../options.ts";
import { printRemark } from "../terminal/remarks.ts";

export async function run(files: readonly string[], options: RunOptions): Promise<number> {
  const { documents, overrides } = await readInput(files, options);
  const { subject, others } = chooseSubject(documents, { from: options.from, where: files.join(", ") }, printRemark);
  const input = checkSubject(subject, overrides, printRemark);
  const cluster = await chooseCluster(options, input.workflow);
  const plan = await planRun(input, others, { ...options, cluster }, printRemark);
  const stored = newRun(input.workflow.metadata, input.object["spec"]);
  return runInForeground(stored.metadata.name, plan, options, (foreground) =>
    startRun(findHome(), stored, plan, foreground),
  );
}
