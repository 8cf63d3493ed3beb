// What a server adds to an object that a caller sends, and what it takes from nobody.
import { type CatalogKind, namespaceFor } from "../../model/catalog.ts";
import { LABEL } from "../../model/keys.ts";
import { type DataMap, isDataMap, mapAt } from "../../model/manifest/data.ts";
import { API_GROUP, API_VERSION } from "../../model/manifest/schema/workflow.ts";
import { UsageError } from "../../model/service-errors.ts";
import type { Session } from "./session.ts";

/** Only the store sets these. A client that sends back what it has read still has them. */
const STORED_FIELDS = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "managedFields",
];

function isServers(key: string): boolean {
  return key.startsWith(LABEL.creator) || key === LABEL.instanceId || key === LABEL.archiving;
}

/** It has no status, and says who sent it. What is malformed is left for validation to report. */
export function placed(
  session: Session,
  kind: CatalogKind | "Workflow",
  wanted: string | undefined,
  { status: _status, ...object }: DataMap,
): DataMap {
  const { namespace: named, labels: given = {}, ...written } = mapAt(object, "metadata");
  const namespace = kind === "Workflow" ? wanted : namespaceFor({ kind, namespace: wanted });
  if (object["kind"] && object["kind"] !== kind) throw new UsageError(`kind: must be ${kind} here`);
  if (named && namespace !== undefined && named !== namespace) {
    throw new UsageError(`metadata.namespace: must be "${namespace}", as in the request's path`);
  }
  const own = Object.entries(mapAt(given)).filter(([key]) => !isServers(key));
  const labels = given === null || isDataMap(given) ? { ...Object.fromEntries(own), ...session.labels } : given;
  const metadata = Object.entries(written).filter(([field]) => !STORED_FIELDS.includes(field));
  return {
    ...object,
    apiVersion: object["apiVersion"] || `${API_GROUP}/${API_VERSION}`,
    kind,
    metadata: { ...Object.fromEntries(metadata), ...(namespace !== undefined && { namespace }), labels },
  };
}
