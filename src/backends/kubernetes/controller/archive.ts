// The archive that the configuration names, and the controller's care of it.
import { PostgresArchive } from "../../../archive/postgres-archive.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";
import { sleep } from "../../../util/waiting.ts";
import type { ArchiveSettings } from "./team-config.ts";
import { readSecretText } from "../adapters/secrets.ts";

const MAX_SWEEP_INTERVAL_MS = 3_600_000;

export function openArchive(
  { url = "", urlSecret }: ArchiveSettings,
  client: KubeClient,
  { home, instanceId }: { home: string; instanceId: string | undefined },
): PostgresArchive {
  return new PostgresArchive({
    instanceId,
    url: async () => (urlSecret ? readSecretText(client, home, urlSecret) : url),
  });
}

/** Only the runs that it serves, since controllers with other periods may share the database. */
export async function expireUntil(
  signal: AbortSignal,
  archive: PostgresArchive,
  { served, retentionMs, log }: { served: string | undefined; retentionMs: number; log: Logger },
): Promise<void> {
  while (!signal.aborted) {
    const removed = await archive.expire(served, Date.now() - retentionMs).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, "could not remove expired runs from the archive; trying again later");
    });
    if (!removed) await sleep(Math.min(retentionMs / 2, MAX_SWEEP_INTERVAL_MS), signal);
  }
}
