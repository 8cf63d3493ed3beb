#!/usr/bin/env node
// The `wakeless` executable: loads the bundle of `../main.ts`, already compiled where it can.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import { findHome } from "../../local/store/home.ts";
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

/** A run that has succeeded has used most of the code that any command needs, and has shown that the home is ours to write. */
function compileAndKeep(path: string): Script {
  const script = new Script(text, { filename });
  process.once("exit", (status) => {
    const isWorthKeeping = process.argv[2] === "run" && status === 0 && process.uptime() < MAX_UPTIME_SECONDS;
    if (isWorthKeeping) writeCodeCache(path, source, script.createCachedData());
  });
  return script;
}

function compile(): Script {
  // The build's own cache suits only the Node that built it.
  const built = compileWith(readCodeCache(join(__dirname, CODE_CACHE_FILE), source));
  if (built) return built;
  let path: string;
  try {
    path = join(findHome(), CODE_CACHE_FILE);
  } catch {
    // A user with no home folder can still ask for help.
    return new Script(text, { filename });
  }
  return compileWith(readCodeCache(path, source, process.getuid?.())) ?? compileAndKeep(path);
}

const main = compile().runInThisContext() as (load: NodeJS.Require, folder: string) => void;
main(require, __dirname);
