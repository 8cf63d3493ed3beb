// Throw-away namespaces, for tests and tools.
import { type DirectApi, pathOf, unlessMissing } from "./direct-api.ts";
import { waitFor } from "./wait.ts";

const NAMESPACES = "/api/v1/namespaces";
const REMOVAL_TIMEOUT_MS = 150_000;
/** The resources that a controller puts finalizers on. */
const HELD = ["workflows", "runrecords", "runrecordpages", "pods", "persistentvolumeclaims", "poddisruptionbudgets"];

/** Returns its name, once pods can be created in it. */
export async function createNamespace(api: DirectApi, prefix: string): Promise<string> {
  const { name } = (await api.create(NAMESPACES, { metadata: { generateName: `${prefix}-` } })).metadata;
  await waitFor(`the default service account of ${name}`, () => api.find(pathOf(name, "serviceaccounts", "default")));
  return name;
}

/** Needs no controller, and returns once the namespace is gone, and the debts that it left. */
export async function removeNamespace(api: DirectApi, name: string): Promise<void> {
  await api.delete(`${NAMESPACES}/${name}`);
  const isGone = async (): Promise<boolean> => {
    await api.delete(pathOf(name, "pods"), { gracePeriodSeconds: 0 });
    for (const resource of HELD) {
      // The CRDs may not be installed.
      for (const { metadata } of (await unlessMissing(api.list(pathOf(name, resource)))) ?? []) {
        if (!metadata.finalizers?.length) continue;
        await unlessMissing(api.patch(pathOf(name, resource, metadata.name), { metadata: { finalizers: null } }));
      }
    }
    return (await api.find(`${NAMESPACES}/${name}`)) === undefined;
  };
  await waitFor(`the namespace ${name} to go`, isGone, { timeoutMs: REMOVAL_TIMEOUT_MS, intervalMs: 1000 });
  await api.delete(
    `/apis/wakeless.dev/v1alpha1/debts?labelSelector=${encodeURIComponent(`wakeless.dev/namespace=${name}`)}`,
  );
}
