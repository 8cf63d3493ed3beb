// The `needs` column of the index: a file, or in words an object or a parameter that the folder does not hold.

export type Need =
  | { readonly kind: "file"; readonly path: string }
  | { readonly kind: "ConfigMap" | "Secret"; readonly name: string; readonly key: string }
  | { readonly kind: "ServiceAccount" | "parameter"; readonly name: string }
  | { readonly kind: "unknown"; readonly text: string };

export function parseNeed(text: string): Need {
  if (/^\S+\.(ya?ml|json)$/.test(text)) return { kind: "file", path: text };
  const [, kind, name = "", key] = /^(\w+) (\S+)(?: (?:with )?key (\S+))?/.exec(text) ?? [];
  if ((kind === "ConfigMap" || kind === "Secret") && key !== undefined) return { kind, name, key };
  if (kind === "ServiceAccount" || kind === "parameter") return { kind, name };
  return { kind: "unknown", text };
}
