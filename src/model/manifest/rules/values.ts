// Fields that hold a number or a duration. One with a tag in it is checked when it has its value.
import { parseGoDuration } from "../../../expression/time.ts";
import { parseDuration } from "../../time.ts";
import { isBlank } from "../data.ts";
import { elide } from "../problem.ts";
import { didYouMean } from "../suggest.ts";
import type { Site } from "./sites.ts";
import { hasTag } from "./tags.ts";

type Written = Site<string | number | undefined>;
type Fields<T> = readonly (keyof NonNullable<T> & string)[];

export function checkInteger(site: Written, minimum = -Infinity): void {
  if (site.value === undefined || hasTag(site.value)) return;
  const written = String(site.value);
  if (!/^[+-]?\d{1,15}$/.test(written)) site.error(`must be an integer or a tag, but is "${elide(written)}"`);
  else if (Number(written) < minimum) site.error(`must be at least ${minimum}`);
}

/** Whole seconds or Go's syntax, unless `needsUnit`. */
export function checkDuration(site: Written, { needsUnit = false } = {}): void {
  const written = String(site.value ?? "");
  if (written === "" || hasTag(written)) return;
  const durationMs = needsUnit ? parseGoDuration(written) : parseDuration(written);
  if (durationMs === undefined) {
    site.error(`invalid duration "${elide(written)}"; write it like 90s, 1m30s or 48h (there is no unit for days)`);
  } else if (durationMs < 0) site.error("must not be negative");
}

export function warnOfIdleFields<T>(owner: Site<T>, fields: Fields<T>, where: string): void {
  for (const field of fields)
    if (owner.value?.[field] !== undefined) owner.at(field).under("no-effect").warn(`has no effect ${where}`);
}

/** For fields that Go leaves empty where they are missing. */
export function requireFields<T>(owner: Site<T>, fields: Fields<T>): void {
  if (!owner.value) return;
  for (const field of fields) if (isBlank(owner.value[field])) owner.at(field).error("is required");
}

export function checkChoice(site: Site<string | undefined>, choices: readonly string[]): void {
  const { value } = site;
  if (!value || hasTag(value) || choices.includes(value)) return;
  site.error(`must be one of: ${choices.join(", ")}, but is "${elide(value)}"${didYouMean(value, choices)}`);
}
