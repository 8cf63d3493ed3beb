import { unlink } from "node:fs/promises";
import { messageOf } from "../../../util/errors.ts";
import { Engine } from "../runtimes/container/engine.ts";
import { birthOf, findMarked, pidsSince } from "../runtimes/process-table.ts";
import { killUntilGone } from "../runtimes/processes.ts";
import { containerLabelOf, markVariableOf, readTraces, type Traces } from "../runtimes/traces.ts";
import { unlessMissing } from "../system-error.ts";
import { RunFolders } from "./folders.ts";
import { removeFolder } from "./remove-folder.ts";

export class ContainersLeftError extends Error {
  override readonly name = "ContainersLeftError";
}

/**
 * Ends whatever a run's process started and did not end, and removes its containers and scratch space. What the run
 * retains stays. The caller must know that nobody is running it. After a rejection, calling again goes on from there.
 * The process that ran it gives its `own` traces, which narrow the search.
 */
export async function reapRun(runFolder: string, own?: Traces): Promise<void> {
  const folders = new RunFolders(runFolder);
  const traces = readTraces(folders.traces);
  const leaders = traces.filter((trace) => "pid" in trace);
  const tokens = [...new Set(traces.flatMap((trace) => ("token" in trace ? trace.token : [])))];

  // Processes go first: one of them may be an engine's command that is about to create a container.
  await killUntilGone(() => [
    ...leaders.filter(({ pid, birth }) => birthOf(pid) === birth).map(({ pid }) => ({ pid, group: pid })),
    ...tokens.flatMap((token) =>
      findMarked(`${markVariableOf(token)}=`, token === own?.token ? pidsSince(own.since) : undefined),
    ),
  ]);
  try {
    for (const { token, engine, env } of traces.filter((trace) => "engine" in trace)) {
      await new Engine(engine, env).removeLabelled(containerLabelOf(token)).catch((cause: unknown) => {
        const containers = `its containers (label ${containerLabelOf(token)})`;
        throw new ContainersLeftError(`${engine} did not remove ${containers}: ${messageOf(cause)}`, { cause });
      });
    }
  } finally {
    // It may hold Secrets, so it does not wait for an engine that is down.
    await removeFolder(folders.scratch);
  }
  await unlessMissing(unlink(folders.traces));
}
