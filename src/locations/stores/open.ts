import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import type { TransferContext } from "../context.ts";
import { byteStream } from "../files.ts";
import { withSecrets } from "../secrets.ts";
import { openFolder } from "./folder.ts";
import type { Store } from "./store.ts";

export function withStore<T>(
  location: ArtifactLocation,
  context: TransferContext,
  use: (store: Store) => Promise<T>,
): Promise<T> {
  return withSecrets(location, context, async () => {
    const store = await openStore(location, context);
    try {
      return await use(store);
    } finally {
      store.close?.();
    }
  });
}

async function openStore({ s3, http, raw, git }: ArtifactLocation, context: TransferContext): Promise<Store> {
  if (s3?.bucket) return (await import("./s3.ts")).openS3(s3, context);
  if (s3 && context.folder !== undefined) return openFolder(context.folder, s3.key ?? "", context);
  if (s3) throw new Error("its s3 location names no bucket, and no artifact repository supplies one");
  if (http) return (await import("./http.ts")).openHttp(http, context);
  if (raw) return rawStore(raw.data);
  throw new Error(git ? "a git artifact can only be an input" : "it has no s3, http, git or raw location");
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
