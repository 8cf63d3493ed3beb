// A container's log once its pod is gone: from the archive, or else the lines that the run kept.
import { addAbortSignal } from "node:stream";
import { readArtifact, type ReadingContext } from "../../../locations/read.ts";
import { keyOf } from "../../../model/children/address.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import type { LogPiece, LogPlace, LogRequest } from "../../../model/run/logs.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { messageOf } from "../../../util/errors.ts";
import { tailOf } from "../../../util/tail.ts";

const HOW_TO_KEEP =
  "To keep logs, set archiveLogs: true on the workflow (it needs an artifact repository), " +
  "or keptLogs in the controller's configuration, which keeps the last lines of failed steps.";

export async function* readKeptLog(
  context: ReadingContext,
  run: StoredRun,
  { node, container = MAIN_CONTAINER }: LogPlace,
  { tailLines }: LogRequest,
  signal: AbortSignal,
): AsyncGenerator<LogPiece, void, void> {
  const archived = node.outputs?.artifacts?.find(({ name }) => name === `${container}-logs`);
  let why = archived ? "artifactGC has deleted its archived log." : HOW_TO_KEEP;
  if (archived && !archived.deleted) {
    const archive = await readArtifact(run, { node, artifact: archived }, context).catch((error: unknown) => {
      why = `Its archived log${keyOf(archived) ? `, ${keyOf(archived)},` : ""} cannot be read: ${messageOf(error)}.`;
    });
    if (archive) {
      try {
        yield { origin: "archive" };
        return yield* tailOf(addAbortSignal(signal, archive).setEncoding("utf8"), tailLines);
      } catch (error) {
        if (signal.aborted) return;
        throw error;
      } finally {
        archive.destroy();
      }
    }
  }
  const kept = container === MAIN_CONTAINER ? node.logTail : undefined;
  if (kept === undefined) return yield { missing: `Its pod is gone, or its container never ran. ${why}` };
  yield { origin: "kept lines" };
  yield* tailOf([kept], tailLines);
}
