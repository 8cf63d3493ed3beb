import {
  type ControllerConfig,
  InvalidConfigError,
  parseControllerConfig,
} from "../../kubernetes/controller/config.ts";
import { readSource } from "../../library/input/sources.ts";
import { type DataMap, isDataMap } from "../../manifest/data.ts";
import { readDocuments } from "../../manifest/documents.ts";
import type { Problem } from "../../manifest/problem.ts";
import { acceptDiagnostics } from "../inputs.ts";

/** The controller's configuration, both checked and as it was written. */
export async function loadConfig(path: string | undefined): Promise<{ config: ControllerConfig; written: DataMap }> {
  if (path === undefined) return { config: parseControllerConfig({}), written: {} };
  const { name, bytes } = await readSource(path);
  const { documents, diagnostics } = readDocuments(bytes, name);
  const [document, ...extras] = documents;
  const surplus: Problem = { severity: "error", path: [], message: "the configuration must be one document" };
  acceptDiagnostics([...diagnostics, ...extras.map((extra) => extra.locate(surplus))]);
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
