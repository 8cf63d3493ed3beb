// Waits for a run on a cluster to end, through any outage of the API server or of the controller.
import { runHeaderSchema } from "../../backends/kubernetes/adapters/cluster-store.ts";
import type { RunRef } from "../../backends/kubernetes/adapters/selectors.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Informer } from "../../kube/informer.ts";
import { DEFAULT_BACKOFF } from "../../util/backoff.ts";
import { messageOf } from "../../util/errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { stderr } from "../terminal/terminal.ts";
import type { Progress, Submittable } from "./submittable.ts";

const CONTROLLER_PATIENCE_MS = 10_000;

interface Ended extends NonNullable<Progress["ending"]> {
  readonly object: unknown;
}

/** Resolves to the run's final state, or to undefined if it was deleted before it ended. */
export async function waitForEnd(
  client: KubeClient,
  kind: Submittable,
  { name, namespace, uid }: RunRef,
): Promise<Ended | undefined> {
  const cancelHint = systemClock.after(CONTROLLER_PATIENCE_MS, () => {
    stderr.line(`warning: no controller has taken up ${name} yet. Is \`${kind.controller}\` running?`, "yellow");
  });
  let watch: Informer | undefined;
  let isInTrouble = false;
  try {
    return await new Promise((resolve, reject) => {
      const onChanged = (object: unknown): void => {
        const { isTakenUp, ending } = kind.progressOf(object);
        isInTrouble = false;
        if (isTakenUp) cancelHint();
        if (ending && runHeaderSchema.parse(object).metadata.uid === uid) resolve({ ...ending, object });
      };
      watch = new Informer({
        client,
        clock: systemClock,
        backoff: DEFAULT_BACKOFF,
        collection: { resource: kind.resource, namespace },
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
