// Between a program's manifests and findings, and the files and remarks that the rest works with.
import type { Remark } from "../model/feedback.ts";
import type { Source } from "../model/input/documents.ts";
import { isDataList, isDataMap } from "../model/manifest/data.ts";
import { lintFiles } from "../model/manifest/lint/files.ts";
import { UsageError } from "../model/service-errors.ts";
import type { Finding, Manifests } from "./types.ts";

const SOURCE_NAME = /^manifest (\d+)$/;

/** An object goes through text too, so it meets the same limits, and the caller's later changes do not reach a run. */
export function sourcesOf(manifests: Manifests): Source[] {
  return (isDataList(manifests) ? manifests : [manifests]).map((manifest, index) => {
    const isText = typeof manifest === "string";
    if (!isText && (!isDataMap(manifest) || ArrayBuffer.isView(manifest))) {
      throw new UsageError(`manifest ${index} must be a string of YAML or JSON, or a plain object`);
    }
    return {
      name: `manifest ${index}`,
      bytes: Buffer.from(isText ? manifest : JSON.stringify(manifest, undefined, 2)),
    };
  });
}

export function findingOf(remark: Remark): Finding {
  const { severity, message } = remark;
  const index = "fileName" in remark ? SOURCE_NAME.exec(remark.fileName)?.[1] : undefined;
  if (!("fileName" in remark) || index === undefined) return { severity, message };
  const { line = 1, column = 1 } = remark.position ?? {};
  return { severity, message, at: { manifest: Number(index), line, column } };
}

export function lintManifests(manifests: Manifests): Finding[] {
  const files = sourcesOf(manifests).map((source) => ({ ...source, emptiness: "error" as const }));
  return lintFiles(files).flatMap(({ diagnostics }) => diagnostics.map(findingOf));
}
