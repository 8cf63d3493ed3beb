import type { Resource } from "../../../kube/resources.ts";
import type { Definition } from "./definitions.ts";
import { OUR_LABELS } from "./identity.ts";

/** Our definition of a kind that has one version, of which `details` gives the schema and columns. */
export function ownDefinition(
  { apiVersion, plural }: Resource,
  kind: string,
  scope: "Namespaced" | "Cluster",
  details: object,
): Definition {
  const [group, name = ""] = apiVersion.split("/");
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, labels: OUR_LABELS },
    spec: {
      group,
      scope,
      names: { kind, listKind: `${kind}List`, singular: kind.toLowerCase(), plural },
      versions: [{ name, served: true, storage: true, ...details }],
    },
  };
}
