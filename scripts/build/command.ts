// Turns the command's bundle into what the launcher loads.
import { isAscii } from "node:buffer";
import { readFile, writeFile } from "node:fs/promises";

/** esbuild wraps each module in an object whose one key is its path, and V8 makes a new class for each such key. */
const MODULE_WRAPPER = /\b(__esm|__commonJS)\(\s*\{\s*"[^"]*"\s*\(/g;

export async function finishCommand(path: string): Promise<void> {
  const bundle = await readFile(path);
  if (!isAscii(bundle)) throw new Error(`${path} must be ASCII: write other characters in patterns as \\u escapes`);
  const body = bundle.toString().replaceAll(MODULE_WRAPPER, "$1({load(");
  await writeFile(path, `(function (require, __dirname) {${body}})`);
}
