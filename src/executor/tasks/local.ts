// Executor tasks for a local run, which does them in its own process.
import { readFile } from "node:fs/promises";
import type { Annotated } from "../../model/children/child.ts";
import { executorTaskOf } from "../../model/children/executor-task.ts";
import type { ClusterConnection, ExecutorContext } from "./context.ts";
import { execute, type ExecutorOutcome } from "./execute.ts";

/** What the local kubelet gives in place of a container. */
export interface LocalExecutorContext extends Omit<ExecutorContext, "isInCluster" | "readInput" | "connect"> {
  /** Where the input artifact with this `path` is on this machine, if there is one. */
  inputAt(path: string): string | undefined;
}

/** `cluster` is the one that the user has named. No other is ever looked for. */
export function executeLocally(
  pod: Annotated,
  local: LocalExecutorContext,
  cluster?: () => Promise<ClusterConnection>,
): Promise<ExecutorOutcome> {
  return execute(executorTaskOf(pod), {
    ...local,
    isInCluster: false,
    async readInput(path) {
      const file = local.inputAt(path);
      if (file === undefined) throw new Error(`there is no input artifact at ${path}`);
      return readFile(file, "utf8");
    },
    async connect() {
      if (!cluster) throw new Error("a resource template needs --context, to name the cluster that it may touch");
      return cluster();
    },
  });
}
