// Bundles the command into dist/, or into the folder given as the first argument.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const defaultFolder = join(root, "dist");
const folder = process.argv[2] ?? defaultFolder;

// Chunk names follow their content, so old ones would pile up.
if (folder === defaultFolder) await rm(folder, { recursive: true, force: true });

await build({
  entryPoints: { wakeless: join(root, "src/cli/main.ts") },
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
  logLevel: "warning",
});
