// Which of other people's projects are in the bundle, going by the files that the bundlers took.
import { readFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import * as z from "zod";

const PACKAGE_PATH = /(?:node_modules\/(?:@[^/]+\/)?[^/]+\/)+/;

/** A project that a package has compiled in, and of which npm knows nothing. */
export interface CompiledIn {
  readonly name: string;
  readonly version: string;
  readonly license: string;
  readonly copyright: string;
  /** On GitHub, as `owner/name`. */
  readonly repository: string;
  readonly tag: string;
  /** The vendor and product under which its vulnerabilities are filed. */
  readonly cpe: string;
}

export interface BundledPackage {
  readonly folder: string;
  readonly name: string;
  readonly version: string;
  readonly license: string;
  readonly author?: string | undefined;
  /** Of its tarball, in hexadecimal. */
  readonly sha512: string;
  readonly compiledIn: readonly CompiledIn[];
}

/** jq's source brings its own copy of Oniguruma. */
const IN_JQ_WASM: readonly CompiledIn[] = [
  {
    name: "jq",
    version: "1.7.1",
    license: "MIT",
    copyright: "Copyright (C) 2012 Stephen Dolan",
    repository: "jqlang/jq",
    tag: "jq-1.7.1",
    cpe: "jqlang:jq",
  },
  {
    name: "oniguruma",
    version: "6.9.8",
    license: "BSD-2-Clause",
    copyright: "Copyright K.Kosako",
    repository: "kkos/oniguruma",
    tag: "v6.9.8",
    cpe: "oniguruma_project:oniguruma",
  },
];

const manifestSchema = z.object({
  name: z.string(),
  version: z.string(),
  author: z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]).optional(),
});
const lockfileSchema = z.object({ packages: z.record(z.string(), z.unknown()) });
const lockedSchema = z.object({
  version: z.string(),
  // An old package may offer several, of which we take the first.
  license: z.union([z.string(), z.tuple([z.string()], z.string()).transform(([first]) => first)]),
  integrity: z.string().startsWith("sha512-"),
});

function readJson(path: string): unknown {
  return JSON.parse(readFileSync(path, "utf8"));
}

/** Each version of each package once, sorted. `root` has the lockfile, and relative paths start there. */
export function packagesOf(bundledFiles: readonly string[], root: string): BundledPackage[] {
  const { packages: locked } = lockfileSchema.parse(readJson(join(root, "package-lock.json")));
  const paths = bundledFiles.flatMap((file) => {
    const path = relative(root, resolve(root, file)).replaceAll(sep, "/");
    return PACKAGE_PATH.exec(path)?.[0].slice(0, -1) ?? [];
  });
  const packages = new Map<string, BundledPackage>();
  for (const path of new Set(paths)) {
    const folder = join(root, path);
    const manifest = manifestSchema.parse(readJson(join(folder, "package.json")));
    const { data: entry } = lockedSchema.safeParse(locked[path]);
    if (entry?.version !== manifest.version) {
      throw new Error(`package-lock.json has no licence and hash for ${path} ${manifest.version}: run npm ci`);
    }
    const sha512 = Buffer.from(entry.integrity.slice("sha512-".length), "base64").toString("hex");
    const compiledIn = manifest.name === "jq-wasm" ? IN_JQ_WASM : [];
    packages.set(`${manifest.name} ${manifest.version}`, {
      ...manifest,
      folder,
      license: entry.license,
      sha512,
      compiledIn,
    });
  }
  return [...packages].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}
