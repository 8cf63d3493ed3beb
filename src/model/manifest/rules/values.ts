// Fields that hold a number or a duration. One with a tag in it is checked when it has its value.
import { parseGoDuration } from "../../../expression/time.ts";
import { parseDuration } from "../../time.ts";
import { isBlank } from "../data.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import { didYouMean } from "../suggest.ts";
import { hasTag } from "./tags.ts";

type Written = string | number | undefined;

export function checkInteger(findings: Findings, value: Written, path: Path, minimum = -Infinity): void {
  if (value === undefined || hasTag(value)) return;
  const written = String(value);
  if (!/^[+-]?\d{1,15}$/.test(written)) findings.error(path, `must be an integer or a tag, but is "${elide(written)}"`);
  else if (Number(written) < minimum) findings.error(path, `must be at least ${minimum}`);
}

/** Whole seconds or Go's syntax, unless `needsUnit`. */
export function checkDuration(findings: Findings, value: Written, path: Path, { needsUnit = false } = {}): void {
  if (value === undefined || value === "" || hasTag(value)) return;
  const written = String(value);
  const durationMs = needsUnit ? parseGoDuration(written) : parseDuration(written);
  if (durationMs === undefined) {
    const message = `invalid duration "${elide(written)}"; write it like 90s, 1m30s or 48h (there is no unit for days)`;
    findings.error(path, message);
  } else if (durationMs < 0) findings.error(path, "must not be negative");
}

export function warnOfIdleFields<T extends object>(
  findings: Findings,
  owner: T | undefined,
  path: Path,
  fields: readonly (keyof T & string)[],
  where: string,
): void {
  for (const field of fields) {
    if (owner?.[field] !== undefined) findings.warn([...path, field], `has no effect ${where}`);
  }
}

/** For fields that Go leaves empty where they are missing. */
export function requireFields<T extends object>(
  findings: Findings,
  owner: T | undefined,
  path: Path,
  fields: readonly (keyof T & string)[],
): void {
  for (const field of owner ? fields : []) {
    if (isBlank(owner?.[field])) findings.error([...path, field], "is required");
  }
}

export function checkChoice(
  findings: Findings,
  value: string | undefined,
  path: Path,
  choices: readonly string[],
): void {
  if (!value || hasTag(value) || choices.includes(value)) return;
  findings.error(path, `must be one of: ${choices.join(", ")}, but is "${elide(value)}"${didYouMean(value, choices)}`);
}
