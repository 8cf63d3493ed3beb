// Mutexes, semaphores and memoization: what runs share by name.
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { DNS_LABEL, nameFault } from "./names.ts";
import { type Site, sitesIn } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { checkDuration, requireFields } from "./values.ts";

const CACHE_KEY = /^[a-zA-Z0-9][-a-zA-Z0-9]*$/;

export function checkLocks(findings: Findings, { value, path }: Site<Pick<Template, "synchronization">>): void {
  if (!value.synchronization) return;
  const { mutexes, mutex, semaphores, semaphore } = value.synchronization;
  const at = (field: string): Path => [...path, "synchronization", field];
  const both = <Lock>(list: Site<Lock>[], single: Lock | undefined, field: string): Site<Lock>[] =>
    single ? [...list, { value: single, path: at(field) }] : list;

  const allMutexes = both(sitesIn(mutexes, at("mutexes")), mutex, "mutex");
  const allSemaphores = both(sitesIn(semaphores, at("semaphores")), semaphore, "semaphore");
  for (const lock of allMutexes) requireFields(findings, lock.value, lock.path, ["name"]);
  for (const lock of allSemaphores) {
    if (!lock.value.database) requireFields(findings, lock.value, lock.path, ["configMapKeyRef"]);
    requireFields(findings, lock.value.configMapKeyRef, [...lock.path, "configMapKeyRef"], ["name", "key"]);
  }
  for (const lock of [...allMutexes, ...allSemaphores]) {
    const { namespace } = lock.value;
    const fault = !namespace || hasTag(namespace) ? undefined : nameFault(namespace, DNS_LABEL);
    if (fault) findings.error([...lock.path, "namespace"], fault);
  }
}

export function checkMemoize(findings: Findings, { value: { memoize }, path }: Site<Template>): void {
  if (!memoize) return;
  const at = [...path, "memoize"];
  if (!hasTag(memoize.key) && !CACHE_KEY.test(memoize.key)) {
    findings.error([...at, "key"], `invalid cache key: "${elide(memoize.key)}"; use letters, digits and '-'`);
  }
  if (!memoize.cache?.configMap?.name) findings.error([...at, "cache", "configMap", "name"], "is required");
  checkDuration(findings, memoize.maxAge, [...at, "maxAge"], { needsUnit: true });
}
