// Moves files to and from stores. Errors are worded for the user, and the caller adds the artifact's name.
import { addressOf, keyOf } from "../model/children/address.ts";
import type { ExecutorTaskOf } from "../model/children/executor-task.ts";
import type { Artifact, ArtifactLocation } from "../model/manifest/schema/artifacts.ts";
import { forEachAtOnce } from "../util/at-once.ts";
import type { TransferContext } from "./context.ts";
import { isTransient, StoreError } from "./errors.ts";
import { withRetries } from "./retries.ts";
import { withStore } from "./stores/open.ts";
import { OBJECTS_AT_ONCE, prefixOf, standsInFor } from "./stores/store.ts";

export { fetchArtifact } from "./fetch.ts";
export { saveArtifact, saveFile } from "./save.ts";

/** The whole key of every file beneath a location, sorted. */
export async function listKeys(location: ArtifactLocation, context: TransferContext): Promise<string[]> {
  const address = addressOf(location);
  if (!address) throw new Error("an http, git or raw location has no keys to list");
  const prefix = prefixOf(address.key);
  const names = await withStore(location, context, (store) => withRetries(location, context, () => store.list()));
  return names
    .filter((name) => !name.endsWith("/") && !standsInFor(name))
    .map((name) => prefix + name)
    .sort();
}

type Owner = NonNullable<ExecutorTaskOf<"delete-artifacts">["owner"]>;

const SHARED_FOLDER =
  "may hold files of others, which its store cannot tell from this run's. A folder is deleted there only if its key " +
  "has the run's UID or generated name";

/**
 * Only an artifact that is not archived can be a folder of keys. One that is absent counts as deleted. Given an
 * `owner`, it leaves what someone else has since stored at the key, or keeps beneath it.
 */
export async function deleteArtifact(artifact: Artifact, context: TransferContext, owner?: Owner): Promise<void> {
  if (addressOf(artifact) && /^[/.]*$/.test(keyOf(artifact) ?? "")) {
    throw new Error("it has no key, and a whole store is never deleted");
  }
  const mayBeFolder = artifact.archive?.none !== undefined;
  await withStore(artifact, context, async (store) => {
    const beneath = mayBeFolder ? await withRetries(artifact, context, () => store.list()) : [];
    if (owner && !store.markOf && beneath.length > 0 && !isNamedAfter(owner, keyOf(artifact) ?? "")) {
      throw new Error(`${store.description} ${SHARED_FOLDER}`);
    }
    const remove = async (name: string): Promise<void> => {
      const mark = owner && (await store.markOf?.(name, owner.uid).catch(unlessRefused));
      if (mark !== "foreign" && (mark !== "none" || owner?.hasUnmarked)) await store.remove(name);
    };
    for (const names of [beneath, [""]])
      await forEachAtOnce(names, OBJECTS_AT_ONCE, (name) => withRetries(artifact, context, () => remove(name)));
    await withRetries(artifact, context, async () => store.discardUnfinished?.(mayBeFolder).catch(unlessRefused));
  });
}

function isNamedAfter({ uid, generatedName }: Owner, key: string): boolean {
  return [uid, generatedName].some((name) => name && key.includes(name));
}

/** Credentials that may delete objects need not be allowed anything else. */
function unlessRefused(error: unknown): undefined {
  if (error instanceof StoreError && !isTransient(error)) return undefined;
  throw error;
}
