// Follows a semaphore's limit by watching its one ConfigMap, for as long as the semaphore is in use.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { CONFIG_MAPS, isObjectName } from "../../../kube/resources.ts";
import { type FollowLimit, limitIn } from "../../../reconciler/locks/limits.ts";
import type { BackoffPolicy } from "../../../util/backoff.ts";
import type { Clock } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";

export function watchLimits(client: KubeClient, clock: Clock, backoff: BackoffPolicy, log: Logger): FollowLimit {
  return (semaphore, onLimit) => {
    const { namespace, name } = semaphore;
    const missing = (): void => onLimit(limitIn(undefined, semaphore));
    if (!isObjectName(namespace) || !isObjectName(name)) {
      missing();
      return () => undefined;
    }
    let isKnown = false;
    const watch = new Informer({
      client,
      clock,
      backoff,
      collection: { resource: CONFIG_MAPS, namespace },
      selectors: { fieldSelector: `metadata.name=${name}` },
      onChanged: (configMap) => {
        isKnown = true;
        onLimit(limitIn(configMap, semaphore));
      },
      onGone: missing,
      onListed: (uids) => uids.size === 0 && missing(),
      onError: (error) => {
        const problem = `the semaphore's ConfigMap ${namespace}/${name} cannot be read: ${messageOf(error)}`;
        if (hasStatus(error, 403) && !isKnown) onLimit({ problem });
        else log.warn({ namespace, configMap: name, error: messageOf(error) }, "trouble watching a semaphore's limit");
      },
    });
    void watch.start();
    return () => watch.stop();
  };
}
