// The bundle holds other projects' code, and their licences ask that their notices go with it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";

const PACKAGE_FOLDER = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;
const NOTICE_FILE = /^(licen[cs]e|copying|notice)/i;
const RULE = `\n\n${"-".repeat(80)}\n\n`;

/** What a package has compiled in, where it does not ship that code's licence. */
const COMPILED_IN = new Map([
  [
    "jq-wasm",
    `This package is a WebAssembly build of two other projects, and does not ship their licences:

jq 1.7.1, copyright (C) 2012 Stephen Dolan, under the MIT licence. Its COPYING file has that licence, and the notices
of the code that jq itself includes: https://github.com/jqlang/jq

Oniguruma, copyright K.Kosako, under the BSD 2-clause licence: https://github.com/kkos/oniguruma`,
  ],
]);

const packageSchema = z.object({
  name: z.string(),
  version: z.string(),
  license: z.string().default("see below"),
  author: z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]).optional(),
});

function noticeOf(folder: string): { title: string; text: string } {
  const manifest: unknown = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const { name, version, license, author = `the authors of ${name}` } = packageSchema.parse(manifest);
  const files = readdirSync(folder).filter((file) => NOTICE_FILE.test(file));
  const texts = files.sort().map((file) => readFileSync(join(folder, file), "utf8").trim());
  const own = texts.join("\n\n") || `By ${author}. The package names its licence, and has no file of it.`;
  return {
    title: `${name} ${version} (${license})`,
    text: [own, COMPILED_IN.get(name) ?? []].flat().join("\n\n"),
  };
}

/** The notices of the packages that these source files belong to. Packages with the same text share one copy. */
export function noticesFor(bundledFiles: readonly string[]): string {
  const folders = new Set(bundledFiles.flatMap((file) => PACKAGE_FOLDER.exec(file) ?? []));
  const titlesByText = new Map<string, Set<string>>();
  for (const { title, text } of [...folders].sort().map(noticeOf)) {
    titlesByText.set(text, (titlesByText.get(text) ?? new Set<string>()).add(title));
  }
  const sections = [...titlesByText].map(([text, titles]) => `${[...titles].join("\n")}\n\n${text}`);
  return `${["Wakeless's bundle includes these packages.", ...sections].join(RULE)}\n`;
}
