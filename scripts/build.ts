// Bundles the command, the library and the dashboard into dist/, or into the folder given as the first argument.
import { execFileSync } from "node:child_process";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const defaultFolder = join(root, "dist");
const folder = process.argv[2] ?? defaultFolder;

// Chunk names follow their content, so old ones would pile up.
if (folder === defaultFolder) await rm(folder, { recursive: true, force: true });

await build({
  entryPoints: { wakeless: join(root, "src/cli/main.ts"), index: join(root, "src/library/index.ts") },
  outdir: folder,
  bundle: true,
  // Each command loads only its own chunks, which keeps start-up short.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  loader: { ".sh": "text" },
  // Bundled CommonJS dependencies call require().
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
  },
  // jq-wasm reads it, although its WebAssembly is inline.
  define: { __dirname: "import.meta.dirname" },
  logLevel: "warning",
});

// The dashboard's page, with all that it needs.
await build({
  absWorkingDir: join(root, "src/dashboard/web"),
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"],
  outdir: resolve(folder, "dashboard"),
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".html": "copy", ".svg": "copy" },
  logLevel: "warning",
});

// The library's types stand alone, so these two files are all that has to be read.
const declared = ["index.ts", "types.ts"].map((name) => join(root, "src/library", name));
const flags = ["--ignoreConfig", "--noResolve", "--noCheck", "--declaration", "--emitDeclarationOnly"];
const compiler = join(root, "node_modules/typescript/bin/tsc");
execFileSync(process.execPath, [compiler, ...flags, "--outDir", folder, ...declared], { stdio: "inherit" });
