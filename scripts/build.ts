// Bundles the command, the library and the dashboard into dist/, or into the folder given as the first argument.
import { execFileSync } from "node:child_process";
import { rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { build, type BuildResult } from "esbuild";
import { BUNDLE_FILE } from "../src/cli/launcher/files.ts";
import { finishCommand } from "./build/command.ts";
import { noticesFor } from "./build/notices.ts";
import { packageFileOf, SEPARATE_PACKAGES, separatePackages } from "./build/packages.ts";
import { warmUp } from "./build/warm-up.ts";

const root = join(import.meta.dirname, "..");
const defaultFolder = join(root, "dist");
const folder = resolve(process.argv[2] ?? defaultFolder);

if (folder === defaultFolder) await rm(folder, { recursive: true, force: true });

function bundle(entry: string, file: string): Promise<BuildResult> {
  return build({
    absWorkingDir: root,
    entryPoints: [entry],
    outfile: join(folder, file),
    bundle: true,
    // Starting Node's loader of ES modules would cost a tenth of a short run, and Node 20 cannot cache their code.
    format: "cjs",
    supported: { "dynamic-import": false },
    define: { "import.meta.dirname": "__dirname" },
    platform: "node",
    target: "node20.19",
    // Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 160,
    loader: { ".sh": "text" },
    plugins: [separatePackages(SEPARATE_PACKAGES.filter((name) => name !== entry))],
    metafile: true,
    logLevel: "warning",
  });
}

const programs = await Promise.all([
  bundle("./src/cli/launcher/launch.ts", "wakeless.js"),
  bundle("./src/cli/main.ts", BUNDLE_FILE),
  bundle("./src/library/index.ts", "index.js"),
  bundle("./src/backends/local/detached.ts", "detached.js"),
  ...SEPARATE_PACKAGES.map((name) => bundle(name, packageFileOf(name))),
]);
await finishCommand(join(folder, BUNDLE_FILE));
await writeFile(join(folder, "package.json"), '{ "type": "commonjs" }\n');
warmUp(folder);

// The dashboard's page, with all that it needs.
const page = await build({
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

const bundledFiles = [...programs, page].flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
await writeFile(join(folder, "THIRD-PARTY-NOTICES.txt"), noticesFor(bundledFiles.map((file) => resolve(root, file))));

// The library's types stand alone, so these two files are all that has to be read.
const declared = ["index.ts", "types.ts"].map((name) => join(root, "src/library", name));
const flags = ["--ignoreConfig", "--noResolve", "--noCheck", "--declaration", "--emitDeclarationOnly"];
const compiler = join(root, "node_modules/typescript/bin/tsc");
execFileSync(process.execPath, [compiler, ...flags, "--outDir", folder, ...declared], { stdio: "inherit" });
