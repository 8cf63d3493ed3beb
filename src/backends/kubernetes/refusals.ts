// Sorts the API server's errors into the kinds that the reconciler acts on.
import { ApiError, isNotFound } from "../../kube/api-error.ts";
import type { ActionErrorKind } from "../../model/effects.ts";
import { isQuantity, parseQuantity } from "../../model/manifest/quantity.ts";
import { PortError } from "../../reconciler/ports.ts";
import { messageOf } from "../../util/errors.ts";

/** etcd's limit, and that of the connection to it, come back as server errors. */
const TOO_LARGE = /request is too large|message larger than max/;
/** Forbidden only because one of Kubernetes' own controllers has yet to catch up with something new. */
const NOT_READY = /serviceaccount "default" not found|status unknown for quota|not yet ready to handle request/;
const QUOTA = /exceeded quota: .*?, requested: (\S+), used: \S+, limited: (\S+)/;

/** Rethrows an `ApiError` as a `PortError`, and anything else as it is. */
export function refuse(error: unknown): never {
  throw error instanceof ApiError ? new PortError(kindOf(error), error.message, { cause: error }) : error;
}

/** As `refuse`, for a write of the run itself. If that has gone, the reconciler finds out by loading it again. */
export function refuseSave(error: unknown): never {
  if (isNotFound(error)) throw new PortError("conflict", messageOf(error), { cause: error });
  return refuse(error);
}

function kindOf({ status, reason, message }: ApiError): ActionErrorKind {
  if (status === undefined) return "transient";
  if (status === 413 || (status >= 500 && TOO_LARGE.test(message))) return "too-large";
  if (status < 400 || status >= 500 || [401, 408, 410, 429].includes(status)) return "transient";
  // A 404 that is no Status comes from a proxy, and proves nothing.
  if (status === 404 && reason === undefined) return "transient";
  if (status === 409) return "conflict";
  if (NOT_READY.test(message)) return "transient";
  const [, requested, limited] = QUOTA.exec(message) ?? [];
  if (requested === undefined || limited === undefined) return "denied";
  const limits = amountsOf(limited);
  const neverFits = [...amountsOf(requested)].some(([name, amount]) => amount > (limits.get(name) ?? Infinity));
  return neverFits ? "denied" : "quota";
}

/** Reads `pods=1,requests.cpu=500m`. */
function amountsOf(list: string): Map<string, number> {
  const amounts = new Map<string, number>();
  for (const [, name = "", quantity = ""] of list.matchAll(/([^,=]+)=([\d.]+(?:e[+-]?\d+)?[A-Za-z]*)/g)) {
    // It is rounded, so that 1100m equals 1.1.
    if (isQuantity(quantity)) amounts.set(name, Number(parseQuantity(quantity)?.toPrecision(12)));
  }
  return amounts;
}
