// Which service account a person who has signed in acts as.
import type { ServiceAccount } from "../../backends/host.ts";
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import { fromPlain } from "../../expression/json.ts";
import { layerOf } from "../../expression/layers.ts";
import { Budget } from "../../expression/limits.ts";
import { matches } from "../../expression/regex.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import type { Claims } from "./session.ts";

const NO_CLAIMS = { iss: "", groups: [], name: "", email: "", email_verified: false, preferred_username: "" };

function precedenceOf({ annotations }: ServiceAccount): number {
  return Number(annotations?.[ANNOTATION.rbacPrecedence]) || 0;
}

/** A rule that cannot be evaluated refuses, since it may have been meant to keep this person from a later account. */
export function accountFor(accounts: readonly ServiceAccount[], claims: Claims): ServiceAccount {
  const known = Object.entries(claims).filter(([, value]) => value !== undefined);
  const variables = new Map([...Object.entries(NO_CLAIMS), ...known].map(([name, value]) => [name, fromPlain(value)]));
  const scope = { ...layerOf(variables), now: Date.now, random: Math.random };
  const refusal = (message: string): UnavailableError => new UnavailableError(message, { reason: "Forbidden" });
  for (const account of accounts.toSorted((a, b) => precedenceOf(b) - precedenceOf(a) || (a.name < b.name ? -1 : 1))) {
    const rule = account.annotations?.[ANNOTATION.rbacRule];
    const fits = rule !== undefined && attempt(() => evaluateExpression(rule, scope));
    if (fits === true) return account;
    const why = fits instanceof ExpressionError ? fits.message : "it gives neither true nor false";
    if (fits !== false) throw refusal(`the rbac-rule of service account ${account.name} is broken: ${why}`);
  }
  throw refusal(`no service account has an rbac-rule that fits ${claims.email ?? claims.sub}`);
}

/** With no pattern, all are kept. */
export function filterGroups(groups: readonly string[], patterns: readonly string[] = []): string[] {
  return groups.filter(
    (group) => patterns.length === 0 || patterns.some((pattern) => matches(pattern, group, new Budget())),
  );
}
