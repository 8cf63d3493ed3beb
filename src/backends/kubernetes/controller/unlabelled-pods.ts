// A pod that loses its run's label is asked for by the name in its ledger entry. One whose controller stopped before
// storing that entry is known to nobody, and would keep our finalizer for ever. It is still behind our gate.
import { isNotFound } from "../../../kube/api-error.ts";
import { PODS } from "../../../kube/resources.ts";
import { podSchema } from "../../../model/children/child.ts";
import { isGated } from "../../../model/children/pod-facts.ts";
import { LABEL } from "../../../model/keys.ts";
import { makerUidOf } from "../../../model/run/ownership.ts";
import { type BackoffPolicy, backoffMs } from "../../../util/backoff.ts";
import { pause } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import { instanceSelector, type RunScope } from "../adapters/selectors.ts";

interface Search extends Omit<RunScope, "run"> {
  readonly namespace: string | undefined;
  readonly backoff: BackoffPolicy;
  readonly serves: (runUid: string) => boolean;
}

/** Gives such pods their label back, so that the watch brings them. Keeps trying until `signal` aborts. */
export async function relabelGatedPods(search: Search, signal: AbortSignal): Promise<void> {
  const { clock, log, backoff } = search;
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      return await relabel(search, signal);
    } catch (error) {
      if (!signal.aborted) log.warn({ error: messageOf(error) }, "could not look for unlabelled pods; trying again");
      await pause(clock, backoffMs(backoff, failures, clock.random()), signal);
    }
  }
}

async function relabel({ client, namespace, instanceId, serves }: Search, signal: AbortSignal): Promise<void> {
  const labelSelector = `${LABEL.workflow},!${LABEL.runUid},${instanceSelector(instanceId)}`;
  const selectors = { labelSelector, fieldSelector: "status.phase=Pending", mayBeStale: true };
  const pods = await client.list({ resource: PODS, namespace }, selectors, (item) => podSchema.parse(item));
  for (const { metadata } of pods.filter(isGated)) {
    const runUid = makerUidOf({ metadata });
    if (signal.aborted || runUid === undefined || !serves(runUid)) continue;
    const patch = { metadata: { uid: metadata.uid, labels: { [LABEL.runUid]: runUid } } };
    try {
      await client.mergePatch({ resource: PODS, namespace: metadata.namespace, name: metadata.name }, patch);
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
}
