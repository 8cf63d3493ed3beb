// How Secrets reach one of our own containers: as the files NAME/KEY of a projected volume.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Volume } from "../model/manifest/schema/kubernetes.ts";
import type { TransferContext } from "./context.ts";
import { unlessAbsent } from "./errors.ts";
import type { SecretKey } from "./secrets.ts";

type Projections = NonNullable<NonNullable<Volume["projected"]>["sources"]>;

/** No Secret has any other name or key. */
function isPossible({ name, key }: SecretKey): boolean {
  return [name, key].every((part) => /^(?!\.$|\.\.)[-.\w]+$/.test(part));
}

/** They are optional: a missing Secret would otherwise hold the pod in `ContainerCreating`, with no reason given. */
export function secretProjections(keys: readonly SecretKey[], folder: string): Projections {
  const byPath = new Map(keys.filter(isPossible).map((secret) => [`${folder}/${secret.name}/${secret.key}`, secret]));
  return [...byPath].map(([path, { name, key }]) => ({ secret: { name, optional: true, items: [{ key, path }] } }));
}

export function mountedSecrets(folder: string): TransferContext["secret"] {
  return (name, key) => (isPossible({ name, key }) ? unlessAbsent(readFile(join(folder, name, key))) : undefined);
}
