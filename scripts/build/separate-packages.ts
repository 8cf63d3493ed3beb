// The large dependencies that few commands need. Each is a file of its own, which the command and the library share.
import type { Plugin } from "rolldown";

/** Loaded by `import()`, or by a module that is. */
const LOADED_LATE = [
  "@alicloud/credentials",
  "@aws-sdk/client-s3",
  "@aws-sdk/credential-providers",
  "@azure/identity",
  "@azure/storage-blob",
  "@googleapis/storage",
  "@kubernetes/client-node",
  "ali-oss",
  "hash-wasm",
  "jq-wasm",
  "pg",
  "pino",
  "prom-client",
  "selfsigned",
  "undici",
];
/** Expressions are evaluated without waiting, so they cannot `import()`. These load when an export is first read. */
const LOADED_ON_USE = ["json-p3", "re2js"];

export const SEPARATE_PACKAGES = [...LOADED_LATE, ...LOADED_ON_USE];

export function packageFileOf(name: string): string {
  return `package-${name.replace("@", "").replace("/", "-")}.js`;
}

async function standInFor(name: string): Promise<string> {
  const load = `require("./${packageFileOf(name)}")`;
  if (!LOADED_ON_USE.includes(name)) return `module.exports = ${load};`;
  // From Node 23 on, a CommonJS package also has an export named "module.exports".
  const keys = Object.keys((await import(name)) as object).map((key) => JSON.stringify(key));
  const getters = keys.map((key) => `get ${key}() { return ${load}[${key}]; }`);
  return `module.exports = { ${getters.join(", ")} };`;
}

/** Points imports of these packages at their files. */
export function separatePackages(names: readonly string[]): Plugin {
  const prefix = "\0separate:";
  return {
    name: "separate-packages",
    resolveId(source, importer) {
      if (importer?.startsWith(prefix)) return { id: source, external: "absolute" };
      return names.includes(source) ? prefix + source : null;
    },
    load: (id) => (id.startsWith(prefix) ? standInFor(id.slice(prefix.length)) : null),
  };
}
