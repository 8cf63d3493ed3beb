// Where a semaphore's limit comes from.
import * as z from "zod";
import { mapOf } from "../../model/manifest/schema/map.ts";

export interface Semaphore {
  readonly namespace: string;
  /** Of the ConfigMap. */
  readonly name: string;
  readonly key: string;
}

/** How many may hold a lock, or why that cannot be known. */
export type Limit = number | { readonly problem: string };

/** Tells the limit, at once or later, and again whenever it may have changed. Returns a function that ends this. */
export type FollowLimit = (semaphore: Semaphore, onLimit: (limit: Limit) => void) => () => void;

const configMapSchema = z.object({ data: mapOf(z.unknown()).nullish() });

/** Undefined for a mutex. */
export function semaphoreOf(lock: string): Semaphore | undefined {
  const [, namespace, name, key] = /^([^/]*)\/ConfigMap\/([^/]*)\/(.*)$/s.exec(lock) ?? [];
  return namespace === undefined || name === undefined || key === undefined ? undefined : { namespace, name, key };
}

/** `configMap` is undefined if there is none. A wrong value is not quoted, since it may be another namespace's. */
export function limitIn(configMap: unknown, { namespace, name, key }: Semaphore): Limit {
  const source = `ConfigMap ${namespace}/${name}`;
  if (configMap === undefined) return { problem: `the semaphore's ${source} does not exist` };
  const data = configMapSchema.safeParse(configMap).data?.data ?? {};
  if (!Object.hasOwn(data, key)) return { problem: `the semaphore's ${source} has no key "${key}"` };
  const written = String(data[key]).trim();
  if (/^\+?\d{1,15}$/.test(written)) return Number(written);
  return { problem: `the semaphore's limit, key "${key}" of ${source}, is not a whole number of 0 or more` };
}
