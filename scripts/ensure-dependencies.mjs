// Installs the locked dependencies when they are missing or older than the lockfile.
// Plain JavaScript, because it runs before anything that could compile TypeScript is there.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const modifiedAt = (path) => statSync(new URL(`../${path}`, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// To prepare a global install from git, npm links its temporary clone into place, deletes the clone and reports success.
const { _PACOTE_NO_PREPARE_: gitUrl, npm_config_global: isGlobal, npm_config_install_links: copies } = process.env;
if (gitUrl && isGlobal === "true" && copies !== "true") {
  console.error("To install Wakeless globally from a git URL, add --install-links. Without it npm leaves a dead link.");
  process.exit(1);
}

if (modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json")) {
  console.error("Installing dependencies...");
  // `npm install --global` passes that setting down to the scripts that it runs.
  const flags = "--no-global --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error";
  const { status } = spawnSync(`npm ci ${flags}`, {
    cwd: new URL("..", import.meta.url),
    shell: true,
    stdio: ["ignore", 2, 2],
  });
  process.exitCode = status ?? 1;
}
