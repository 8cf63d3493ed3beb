// Waits for a run on a cluster to end, through any outage of the API server or of the controller.
import { isFinal, type StoredRun } from "../../engine/status/stored-run.ts";
import { hasStatus, messageOf } from "../../kubernetes/api/api-error.ts";
import type { KubeClient } from "../../kubernetes/api/client.ts";
import { WORKFLOWS } from "../../kubernetes/api/resources.ts";
import { Watch } from "../../kubernetes/api/watch.ts";
import { decodeRun, decodeRunWithoutNodes } from "../../kubernetes/ports/run-codec.ts";
import type { RunRef } from "../../kubernetes/ports/selectors.ts";
import { DEFAULT_BACKOFF } from "../../runner/backoff.ts";
import { systemClock } from "../../runner/system-clock.ts";
import { stderr } from "../terminal.ts";

const CONTROLLER_PATIENCE_MS = 10_000;

/** Resolves to the run's final state, or to undefined if it was deleted before it ended. */
export async function waitForEnd(client: KubeClient, { name, namespace, uid }: RunRef): Promise<StoredRun | undefined> {
  const cancelHint = systemClock.after(CONTROLLER_PATIENCE_MS, () => {
    stderr.line(`warning: no controller has taken up ${name} yet. Is \`wakeless controller\` running?`, "yellow");
  });
  let watch: Watch | undefined;
  let isInTrouble = false;
  try {
    return await new Promise((resolve, reject) => {
      const onChanged = (object: unknown): void => {
        const { metadata, status } = decodeRunWithoutNodes(object);
        isInTrouble = false;
        if (status?.phase) cancelHint();
        if (metadata.uid === uid && isFinal(status?.phase) && status.finishedAt) resolve(decodeRun(object).run);
      };
      watch = new Watch({
        client,
        clock: systemClock,
        backoff: DEFAULT_BACKOFF,
        collection: { resource: WORKFLOWS, namespace },
        selectors: { fieldSelector: `metadata.name=${name}` },
        onChanged,
        onGone: (object) => {
          onChanged(object);
          resolve(undefined);
        },
        onListed: (uids) => uids.has(uid) || resolve(undefined),
        onError: (error) => {
          // An API server that is starting up refuses everyone for a moment.
          if (!isInTrouble && hasStatus(error, 401, 403)) return reject(error);
          if (!isInTrouble) stderr.line(`warning: lost sight of ${name}, still trying: ${messageOf(error)}`, "yellow");
          isInTrouble = true;
        },
      });
      void watch.start();
    });
  } finally {
    cancelHint();
    watch?.stop();
  }
}
