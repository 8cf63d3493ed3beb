import { accept, type Report } from "../../model/feedback.ts";
import type { Source } from "../../model/input/documents.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";
import { readDocuments, type SourceDocument } from "../../model/manifest/documents.ts";
import type { Problem } from "../../model/manifest/problem.ts";
import { InvalidInputError } from "../../model/service-errors.ts";
import { type ControllerConfig, InvalidConfigError, parseControllerConfig } from "./controller/config.ts";
import { CONFIG_FILE } from "./install/deployment.ts";

/** The controller's configuration, both checked and as it was written. */
export function loadConfig(file: Source | undefined, report: Report): { config: ControllerConfig; written: DataMap } {
  if (file === undefined) return { config: parseControllerConfig({}), written: {} };
  const document = unwrapConfigMap(onlyDocumentIn(file, report), file.name, report);
  const value = document?.value ?? {};
  try {
    return { config: parseControllerConfig(value), written: isDataMap(value) ? value : {} };
  } catch (error) {
    if (document && error instanceof InvalidConfigError) {
      accept(
        error.problems.map((problem) => document.locate(problem)),
        report,
      );
    }
    throw error;
  }
}

function onlyDocumentIn({ bytes, name }: Source, report: Report): SourceDocument | undefined {
  const { documents, diagnostics } = readDocuments(bytes, name);
  const [document, ...extras] = documents;
  const surplus: Problem = { severity: "error", path: [], message: "the configuration must be one document" };
  accept([...diagnostics, ...extras.map((extra) => extra.locate(surplus))], report);
  return document;
}

/** An installation keeps its configuration in a ConfigMap, so that is what `kubectl get` gives back. */
function unwrapConfigMap(
  document: SourceDocument | undefined,
  name: string,
  report: Report,
): SourceDocument | undefined {
  if (!isDataMap(document?.value) || document.value["kind"] !== "ConfigMap") return document;
  const { data } = document.value;
  const text = isDataMap(data) ? data[CONFIG_FILE] : undefined;
  if (typeof text === "string")
    return onlyDocumentIn({ bytes: Buffer.from(text), name: `${name} (${CONFIG_FILE})` }, report);
  const message = `a ConfigMap must hold the configuration as text, under the key ${CONFIG_FILE}`;
  throw new InvalidInputError([document.locate({ severity: "error", path: ["data"], message })]);
}
