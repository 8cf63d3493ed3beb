// The bundle holds other projects' code, and their licences ask that their notices go with it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { BundledPackage, CompiledIn } from "./bundled-packages.ts";

const NOTICE_FILE = /^(licen[cs]e|copying|notice)/i;
const RULE = `\n\n${"-".repeat(80)}\n\n`;

function pointerTo({ name, version, license, copyright, repository }: CompiledIn): string {
  return `${name} ${version} (${license}) is compiled into this package, which does not ship its licence. ${copyright}.
Its COPYING file has the licence, and the notices of any code that it includes: https://github.com/${repository}`;
}

function noticeOf({ folder, name, author = `the authors of ${name}`, compiledIn }: BundledPackage): string {
  const files = readdirSync(folder).filter((file) => NOTICE_FILE.test(file));
  const texts = files.sort().map((file) => readFileSync(join(folder, file), "utf8").trim());
  const own = texts.join("\n\n") || `By ${author}. The package names its licence, and has no file of it.`;
  return [own, ...compiledIn.map(pointerTo)].join("\n\n");
}

/** Packages with the same text share one copy. */
export function noticesFor(packages: readonly BundledPackage[]): string {
  const titlesByText = new Map<string, string[]>();
  for (const each of packages) {
    const text = noticeOf(each);
    titlesByText.set(text, [...(titlesByText.get(text) ?? []), `${each.name} ${each.version} (${each.license})`]);
  }
  const sections = [...titlesByText].map(([text, titles]) => `${titles.join("\n")}\n\n${text}`);
  return `${["Wakeless's bundle includes these packages.", ...sections].join(RULE)}\n`;
}
