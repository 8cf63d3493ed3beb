// Checks that the imports of src/ follow its layers, and that those of test/, which is not type-checked, lead somewhere.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { type Import, layerViolations } from "./layers.ts";

const RELATIVE_IMPORT = /(?:^(?:import|export) (?<type>type )?(?:[^;"]*? from )?|\bimport\()"(?<path>\.[^"]+)"/gm;

function modulesIn(folder: string): string[] {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return names.filter((name) => /\.tsx?$/.test(name)).map((name) => join(folder, name));
}

function importsOf(from: string): Import[] {
  return Array.from(readFileSync(from, "utf8").matchAll(RELATIVE_IMPORT), ({ groups = {} }) => ({
    from,
    to: join(dirname(from), groups["path"] ?? ""),
    isTypeOnly: groups["type"] !== undefined,
  }));
}

const violations = layerViolations(modulesIn("src").flatMap(importsOf));
for (const violation of violations) console.error(violation);

// The bundler names each file or export that is missing.
const resolves = await build({
  entryPoints: modulesIn("test"),
  bundle: true,
  splitting: true,
  write: false,
  outdir: "unused",
  format: "esm",
  platform: "node",
  packages: "external",
  loader: { ".sh": "text" },
  tsconfig: "tsconfig.json",
  logLevel: "error",
}).catch(() => undefined);

if (violations.length > 0 || !resolves) process.exitCode = 1;
