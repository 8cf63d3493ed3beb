import { readFile } from "node:fs/promises";
import type { Plugin } from "esbuild";

/** esbuild drops what is unused of a namespace only if it is imported as one. Of zod that is most, with all its locales. */
export const trimZod: Plugin = {
  name: "trim-zod",
  setup(build): void {
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace('import { z } from "zod";', 'import * as z from "zod";'),
      loader: "ts",
    }));
  },
};
