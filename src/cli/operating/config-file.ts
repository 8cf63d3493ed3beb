import {
  type ControllerConfig,
  InvalidConfigError,
  parseControllerConfig,
} from "../../backends/kubernetes/controller/config.ts";
import { CONFIG_FILE } from "../../backends/kubernetes/install/deployment.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";
import { readDocuments, type SourceDocument } from "../../model/manifest/documents.ts";
import type { Problem } from "../../model/manifest/problem.ts";
import { InvalidInputError } from "../../model/service-errors.ts";
import { acceptDiagnostics } from "../inputs.ts";
import { readSource } from "../sources.ts";

/** The controller's configuration, both checked and as it was written. */
export async function loadConfig(path: string | undefined): Promise<{ config: ControllerConfig; written: DataMap }> {
  if (path === undefined) return { config: parseControllerConfig({}), written: {} };
  const { name, bytes } = await readSource(path);
  const document = unwrapConfigMap(onlyDocumentIn(bytes, name), name);
  const value = document?.value ?? {};
  try {
    return { config: parseControllerConfig(value), written: isDataMap(value) ? value : {} };
  } catch (error) {
    if (document && error instanceof InvalidConfigError) {
      acceptDiagnostics(error.problems.map((problem) => document.locate(problem)));
    }
    throw error;
  }
}

function onlyDocumentIn(bytes: Uint8Array, name: string): SourceDocument | undefined {
  const { documents, diagnostics } = readDocuments(bytes, name);
  const [document, ...extras] = documents;
  const surplus: Problem = { severity: "error", path: [], message: "the configuration must be one document" };
  acceptDiagnostics([...diagnostics, ...extras.map((extra) => extra.locate(surplus))]);
  return document;
}

/** An installation keeps its configuration in a ConfigMap, so that is what `kubectl get` gives back. */
function unwrapConfigMap(document: SourceDocument | undefined, name: string): SourceDocument | undefined {
  if (!isDataMap(document?.value) || document.value["kind"] !== "ConfigMap") return document;
  const { data } = document.value;
  const text = isDataMap(data) ? data[CONFIG_FILE] : undefined;
  if (typeof text === "string") return onlyDocumentIn(Buffer.from(text), `${name} (${CONFIG_FILE})`);
  const message = `a ConfigMap must hold the configuration as text, under the key ${CONFIG_FILE}`;
  throw new InvalidInputError([document.locate({ severity: "error", path: ["data"], message })]);
}
