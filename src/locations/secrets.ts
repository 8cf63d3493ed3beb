// The Secret keys that a location names: how they reach our own containers, and how they are read.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { ArtifactLocation } from "../model/manifest/schema/artifacts.ts";
import type { Volume } from "../model/manifest/schema/kubernetes.ts";
import { codeOf } from "../util/errors.ts";
import { conceal, hasShortValue, type SecretValue } from "./conceal.ts";
import type { TransferContext } from "./context.ts";
import { OutageError, StoreError } from "./errors.ts";
import { unlessAbsent } from "./files.ts";

export interface SecretKey {
  readonly name: string;
  readonly key: string;
}

type Selector = { name?: string | undefined; key: string; optional?: boolean | undefined } | undefined;

type Projections = NonNullable<NonNullable<Volume["projected"]>["sources"]>;

export function secretsOf({ s3, gcs, azure, oss, artifactory, git, http }: ArtifactLocation): SecretKey[] {
  const { basicAuth, clientCert, oauth2 } = http?.auth ?? {};
  return [
    s3?.accessKeySecret,
    s3?.secretKeySecret,
    s3?.sessionTokenSecret,
    s3?.caSecret,
    s3?.encryptionOptions?.serverSideCustomerKeySecret,
    gcs?.serviceAccountKeySecret,
    azure?.accountKeySecret,
    oss?.accessKeySecret,
    oss?.secretKeySecret,
    artifactory?.usernameSecret,
    artifactory?.passwordSecret,
    git?.usernameSecret,
    git?.passwordSecret,
    git?.sshPrivateKeySecret,
    basicAuth?.usernameSecret,
    basicAuth?.passwordSecret,
    clientCert?.clientCertSecret,
    clientCert?.clientKeySecret,
    oauth2?.clientIDSecret,
    oauth2?.clientSecretSecret,
    oauth2?.tokenURLSecret,
  ].flatMap((selector) => (selector?.name ? [{ name: selector.name, key: selector.key }] : []));
}

/** Undefined if no Secret is named, or an optional one is absent. */
export async function secretBytes(selector: Selector, context: TransferContext): Promise<Buffer | undefined> {
  if (!selector?.name) return undefined;
  const value = await context.secret(selector.name, selector.key);
  if (value !== undefined) return Buffer.from(value);
  if (selector.optional) return undefined;
  throw new Error(`secret "${selector.name}" does not exist, or has no key "${selector.key}"`);
}

/** Drops the newline that `echo` and editors leave at the end. */
export async function secretText(selector: Selector, context: TransferContext): Promise<string | undefined> {
  return (await secretBytes(selector, context))?.toString().replace(/\r?\n$/, "");
}

/** Does work with a location's Secrets. If it fails, its message has none of their values. */
export async function withSecrets<T>(
  location: ArtifactLocation,
  context: TransferContext,
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Error) || error instanceof OutageError) throw error;
    const message = await safeMessageOf(error, location, context);
    throw message === error.message ? error : new Error(message);
  }
}

/** What went wrong at a location, with none of its Secrets' values. */
export async function safeMessageOf(
  error: Error,
  location: ArtifactLocation,
  context: TransferContext,
): Promise<string> {
  const secrets: SecretValue[] = [];
  for (const secret of secretsOf(location)) {
    secrets.push({ ...secret, value: (await secretBytes(secret, context).catch(() => "")) ?? "" });
  }
  const unquoted = error instanceof StoreError && hasShortValue(secrets) ? error.unquoted : undefined;
  // A connection that fails on every address of a host has no message of its own.
  return conceal(unquoted ?? (error.message || `connect ${codeOf(error)}`), secrets);
}

/** Whether a Secret could have this name and key. Any other must not become part of a path. */
function isPossible({ name, key }: SecretKey): boolean {
  return [name, key].every((part) => /^(?!\.$|\.\.)[-.\w]+$/.test(part));
}

/**
 * Projects each key as the file `folder/NAME/KEY`. They are optional, since a missing Secret would otherwise hold the
 * pod in `ContainerCreating` with no reason given.
 */
export function secretProjections(keys: readonly SecretKey[], folder: string): Projections {
  const byPath = new Map(keys.filter(isPossible).map((secret) => [`${folder}/${secret.name}/${secret.key}`, secret]));
  return [...byPath].map(([path, { name, key }]) => ({ secret: { name, optional: true, items: [{ key, path }] } }));
}

export function mountedSecrets(folder: string): TransferContext["secret"] {
  return (name, key) => (isPossible({ name, key }) ? unlessAbsent(readFile(join(folder, name, key))) : undefined);
}
