// A module hook that loads shell scripts as text, as the build does.
import { readFile } from "node:fs/promises";
import type { LoadHook } from "node:module";

export const load: LoadHook = async (url, context, nextLoad) => {
  if (!url.endsWith(".sh")) return nextLoad(url, context);
  const source = `export default ${JSON.stringify(await readFile(new URL(url), "utf8"))};`;
  return { format: "module", source, shortCircuit: true };
};
