// Mutexes, semaphores and memoization: what runs share by name.
import { elide } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { checkName, DNS_LABEL } from "./names.ts";
import { ifSet, type Site } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { checkDuration, requireFields } from "./values.ts";

const CACHE_KEY = /^[a-zA-Z0-9][-a-zA-Z0-9]*$/;

export function checkLocks(site: Site<Template["synchronization"]>): void {
  if (!site.value) return;
  const mutexes = [...site.at("mutexes").items(), ...ifSet(site.at("mutex"))];
  const semaphores = [...site.at("semaphores").items(), ...ifSet(site.at("semaphore"))];
  for (const lock of mutexes) requireFields(lock, ["name"]);
  for (const lock of semaphores) {
    if (!lock.value.database) requireFields(lock, ["configMapKeyRef"]);
    requireFields(lock.at("configMapKeyRef"), ["name", "key"]);
  }
  const locks: Site<{ namespace?: string }>[] = [...mutexes, ...semaphores];
  for (const lock of locks) checkName(lock.at("namespace"), DNS_LABEL);
}

export function checkMemoize(site: Site<Template["memoize"]>): void {
  if (!site.value) return;
  const { key, cache } = site.value;
  if (!hasTag(key) && !CACHE_KEY.test(key)) {
    site.at("key").error(`invalid cache key: "${elide(key)}"; use letters, digits and '-'`);
  }
  if (!cache?.configMap?.name) site.at("cache").at("configMap").at("name").error("is required");
  checkDuration(site.at("maxAge"), { needsUnit: true });
}
