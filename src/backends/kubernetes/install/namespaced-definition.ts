import type { Resource } from "../../../kube/resources.ts";
import type { Definition } from "./definitions.ts";
import { OUR_LABELS } from "./identity.ts";

/** Our definition of a namespaced kind that has one version, of which `details` gives the schema and columns. */
export function namespacedDefinition({ apiVersion, plural }: Resource, kind: string, details: object): Definition {
  const [group, name = ""] = apiVersion.split("/");
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, labels: OUR_LABELS },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, listKind: `${kind}List`, singular: kind.toLowerCase(), plural },
      versions: [{ name, served: true, storage: true, ...details }],
    },
  };
}
