import { isDataMap } from "../../model/manifest/data.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import type { Report } from "../remarks.ts";
import type { Overrides } from "./workflow-input.ts";

/** A workflow may use a parameter that it does not declare, so only a name that is never mentioned is suspect. */
export function warnOfUnknownParameters(
  { parameters, parameterFile }: Overrides,
  written: unknown,
  report: Report,
): void {
  const text = JSON.stringify(written);
  const usesAllAtOnce = /workflow\.parameters(\.json)? *\}/.test(text);
  if (usesAllAtOnce) return;
  const words = new Set(text.match(/[\w-]+/g));
  const likelyNames = new Set(text.match(/(?<="name":"|parameters\.)[\w-]+/g));
  for (const name of parameters?.keys() ?? []) {
    if (words.has(name)) continue;
    const message = `the workflow neither declares nor uses parameter "${name}"${didYouMean(name, likelyNames)}`;
    const isInFile = isDataMap(parameterFile?.value) && Object.hasOwn(parameterFile.value, name);
    report(
      isInFile
        ? parameterFile.locate({ severity: "warning", path: [name], message })
        : { severity: "warning", message },
    );
  }
}
