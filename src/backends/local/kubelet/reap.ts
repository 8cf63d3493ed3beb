import { unlink } from "node:fs/promises";
import { messageOf } from "../../../util/errors.ts";
import { Engine } from "../runtimes/container/engine.ts";
import { birthOf, findMarked } from "../runtimes/process-table.ts";
import { killUntilGone } from "../runtimes/processes.ts";
import { containerLabelOf, markVariableOf, readMarks } from "../runtimes/tracker.ts";
import { unlessMissing } from "../system-error.ts";
import { RunFolders } from "./folders.ts";
import { removeFolder } from "./remove-folder.ts";

export class ContainersLeftError extends Error {
  override readonly name = "ContainersLeftError";
}

/**
 * Ends whatever a run's process started and did not end, and removes its containers and scratch space. What the run
 * retains stays. The caller must know that nobody is running it. After a rejection, calling again goes on from there.
 */
export async function reapRun(runFolder: string): Promise<void> {
  const folders = new RunFolders(runFolder);
  const marks = readMarks(folders.marks);
  const leaders = marks.filter((mark) => "pid" in mark);
  const tokens = [...new Set(marks.flatMap((mark) => ("token" in mark ? mark.token : [])))];

  // Processes go first: one of them may be an engine's command that is about to create a container.
  await killUntilGone(() => [
    ...leaders.filter(({ pid, birth }) => birthOf(pid) === birth).map(({ pid }) => ({ pid, group: pid })),
    ...tokens.flatMap((token) => findMarked(`${markVariableOf(token)}=`)),
  ]);
  try {
    for (const { token, engine, env } of marks.filter((mark) => "engine" in mark)) {
      await new Engine(engine, env).removeLabelled(containerLabelOf(token)).catch((cause: unknown) => {
        const containers = `its containers (label ${containerLabelOf(token)})`;
        throw new ContainersLeftError(`${engine} did not remove ${containers}: ${messageOf(cause)}`, { cause });
      });
    }
  } finally {
    // It may hold Secrets, so it does not wait for an engine that is down.
    await removeFolder(folders.scratch);
  }
  await unlessMissing(unlink(folders.marks));
}
