import "../local/light-schemas.ts";
import { chooseSubject } from "../../library/input/subject.ts";
import { checkSubject } from "../../library/input/workflow-input.ts";
import { chooseCluster, planRun } from "../../library/local/plan.ts";
import { startRun } from "../../library/local/start.ts";
import { newRun } from "../../local/new-run.ts";
import { findHome } from "../../local/store/home.ts";
import { readInput } from "../inputs.ts";
import { attend } from "../local/attend.ts";
import type { RunOptions } from "../options.ts";
import { printRemark } from "../terminal/remarks.ts";

export async function run(files: readonly string[], options: RunOptions): Promise<number> {
  const { documents, overrides } = await readInput(files, options);
  const { subject, others } = chooseSubject(documents, { from: options.from, where: files.join(", ") }, printRemark);
  const input = checkSubject(subject, overrides, printRemark);
  const cluster = await chooseCluster(options, input.workflow);
  const plan = await planRun(input, others, { ...options, cluster }, printRemark);
  const stored = newRun(input.workflow.metadata, input.object["spec"]);
  return attend(stored.metadata.name, plan, options, (attendance) => startRun(findHome(), stored, plan, attendance));
}
