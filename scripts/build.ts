// Bundles the command, the library and the dashboard into dist/, or into the folder given as the first argument.
import { execFileSync } from "node:child_process";
import { chmod, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import * as esbuild from "esbuild";
import { build, type OutputOptions } from "rolldown";
import { packagesOf } from "./build/bundled-packages.ts";
import { CHUNKS } from "./build/chunks.ts";
import { noticesFor } from "./build/notices.ts";
import { sbomOf } from "./build/sbom.ts";
import { packageFileOf, SEPARATE_PACKAGES, separatePackages } from "./build/separate-packages.ts";

const root = join(import.meta.dirname, "..");
const defaultFolder = join(root, "dist");
const folder = resolve(process.argv[2] ?? defaultFolder);

if (folder === defaultFolder) await rm(folder, { recursive: true, force: true });

/** Resolves to the files that went into the bundle. */
async function bundle(entry: string, file: string, options: OutputOptions = {}): Promise<string[]> {
  const { output } = await build({
    cwd: root,
    input: entry,
    platform: "node",
    transform: { target: "node20.19" },
    // ali-oss would load it only for a proxy of its own, and is given our agent instead.
    // pg would load its binding to libpq only if it were asked to.
    external: ["proxy-agent", "pg-native"],
    moduleTypes: { ".sh": "text" },
    // The executable then holds nothing else, so the compile cache that it turns on covers all code.
    preserveEntrySignatures: "strict",
    checks: { ineffectiveDynamicImport: false },
    plugins: [separatePackages(SEPARATE_PACKAGES.filter((name) => name !== entry))],
    output: {
      dir: folder,
      entryFileNames: file,
      // Starting Node's loader of ES modules would cost a tenth of a short run.
      format: "cjs",
      exports: "named",
      dynamicImportInCjs: false,
      strict: true,
      codeSplitting: false,
      // Functions keep their names, for stack traces.
      minify: { mangle: { keepNames: true } },
      // V8 reads it faster.
      charset: "ascii",
      ...options,
    },
  });
  return output.flatMap((chunk) => (chunk.type === "chunk" ? chunk.moduleIds : []));
}

const programs = await Promise.all([
  bundle("./src/cli/main.ts", "wakeless.js", {
    // Node 22 and later keep the compiled code for the next start.
    postBanner: '#!/usr/bin/env node\n"use strict";require("node:module").enableCompileCache?.();',
    // esbuild cannot split CommonJS, which is why it builds only the page.
    codeSplitting: { groups: CHUNKS },
    chunkFileNames: "command-[name]-[hash].js",
  }),
  bundle("./src/library/index.ts", "index.js"),
  bundle("./src/backends/local/detached.ts", "detached.js"),
  ...SEPARATE_PACKAGES.map((name) => bundle(name, packageFileOf(name))),
]);
await chmod(join(folder, "wakeless.js"), 0o755);
await writeFile(join(folder, "package.json"), '{ "type": "commonjs" }\n');

// The dashboard's page, with all that it needs.
const page = await esbuild.build({
  absWorkingDir: root,
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"].map((name) => `./src/web/${name}`),
  outdir: join(folder, "dashboard"),
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".html": "copy", ".svg": "copy" },
  metafile: true,
  logLevel: "warning",
});

const packages = packagesOf([...programs.flat(), ...Object.keys(page.metafile.inputs)], root);
await writeFile(join(folder, "THIRD-PARTY-NOTICES.txt"), noticesFor(packages));
await writeFile(join(folder, "wakeless.cdx.json"), `${JSON.stringify(sbomOf(packages), null, 2)}\n`);

// The library's types stand alone, so these two files are all that has to be read.
const declared = ["index.ts", "types.ts"].map((name) => join(root, "src/library", name));
const flags = ["--ignoreConfig", "--noResolve", "--noCheck", "--declaration", "--emitDeclarationOnly"];
const compiler = join(root, "node_modules/typescript/bin/tsc");
execFileSync(process.execPath, [compiler, ...flags, "--outDir", folder, ...declared], { stdio: "inherit" });
