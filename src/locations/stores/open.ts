import { setMaxListeners } from "node:events";
import { addressOf, isKeyOnly } from "../../model/children/address.ts";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import type { TransferContext } from "../context.ts";
import { byteStream } from "../files.ts";
import { withSecrets } from "../secrets.ts";
import { openFolder } from "./folder.ts";
import type { Store } from "./store.ts";

/** A transfer that is stopped may still have parts to discard. A silent store holds up each request for this long. */
const STOP_TIMEOUT_MS = 5000;

export function withStore<T>(
  location: ArtifactLocation,
  context: TransferContext,
  use: (store: Store) => Promise<T>,
): Promise<T> {
  return withSecrets(location, context, async () => {
    // Each request in flight listens to it.
    if (context.signal) setMaxListeners(0, context.signal);
    const store = await openStore(location, context);
    let timer: NodeJS.Timeout | undefined;
    const hurry = (): void => void (timer = setInterval(() => store.close?.(), STOP_TIMEOUT_MS));
    context.signal?.addEventListener("abort", hurry);
    try {
      return await use(store);
    } finally {
      context.signal?.removeEventListener("abort", hurry);
      clearInterval(timer);
      store.close?.();
    }
  });
}

async function openStore(location: ArtifactLocation, context: TransferContext): Promise<Store> {
  const { s3, gcs, azure, oss, artifactory, http, raw, git } = location;
  if (s3?.bucket) return (await import("./s3.ts")).openS3(s3, context);
  if (s3 && context.folder !== undefined) return openFolder(context.folder, s3.key ?? "", context);
  if (isKeyOnly(location)) {
    throw new Error(
      `its ${addressOf(location)?.store} location names no bucket, and no artifact repository supplies one`,
    );
  }
  if (artifactory) return (await import("./artifactory.ts")).openArtifactory(artifactory, context);
  if (azure) return (await import("./azure.ts")).openAzure(azure, context);
  if (gcs) return (await import("./gcs.ts")).openGcs(gcs, context);
  if (oss) return (await import("./oss.ts")).openOss(oss, context);
  if (http) return (await import("./http.ts")).openHttp(http, context);
  if (raw) return rawStore(raw.data);
  throw new Error(git ? "a git artifact can only be an input" : "it has no location");
}

function rawStore(data: string): Store {
  const refuse = (): Promise<never> => Promise.reject(new Error("a raw artifact can only be an input"));
  return {
    description: "its raw data",
    read: () => Promise.resolve(byteStream([Buffer.from(data)])),
    list: refuse,
    write: refuse,
    remove: refuse,
  };
}
