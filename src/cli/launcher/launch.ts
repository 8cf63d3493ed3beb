#!/usr/bin/env node
// The `wakeless` executable: loads the bundle of `../main.ts`, already compiled where it can.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import { findHome } from "../../backends/local/home.ts";
import { readCodeCache, writeCodeCache } from "./code-cache.ts";
import { BUNDLE_FILE, CODE_CACHE_FILE } from "./files.ts";

/** In a longer process V8 has dropped the code that only the start needed. */
const MAX_UPTIME_SECONDS = 10;

const filename = join(__dirname, BUNDLE_FILE);
const source = readFileSync(filename);
// The build has checked that it is ASCII, which is taken over without decoding.
const text = source.toString("latin1");

function compileWith(cachedData: Buffer | undefined): Script | undefined {
  const script = cachedData && new Script(text, { filename, cachedData });
  return script?.cachedDataRejected ? undefined : script;
}

/** A run that has succeeded has used most of the code that any command needs, and has written to the home already. */
function compileAndKeep(path: string | undefined): Script {
  const script = new Script(text, { filename });
  process.once("exit", (status) => {
    const isWorthKeeping = process.argv[2] === "run" && status === 0 && process.uptime() < MAX_UPTIME_SECONDS;
    if (isWorthKeeping && path !== undefined) writeCodeCache(path, source, script.createCachedData());
  });
  return script;
}

/** A user with no home folder can still ask for help. */
function cachePathInHome(): string | undefined {
  try {
    return join(findHome(), CODE_CACHE_FILE);
  } catch {
    return undefined;
  }
}

// The build's own cache suits only the Node that built it. On any other, the home gets one.
const inHome = cachePathInHome();
const compiled =
  compileWith(inHome === undefined ? undefined : readCodeCache(inHome, source, process.getuid?.())) ??
  compileWith(readCodeCache(join(__dirname, CODE_CACHE_FILE), source)) ??
  compileAndKeep(inHome);
const main = compiled.runInThisContext() as (load: NodeJS.Require, folder: string) => void;
main(require, __dirname);
