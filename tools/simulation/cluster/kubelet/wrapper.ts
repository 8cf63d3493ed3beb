// Stands in for the shell scripts that capture a step's outputs, and reports in their format.
import { createHash } from "node:crypto";
import type { Container, Pod } from "../objects.ts";
import type { Exit } from "./program.ts";

export const COLLECTOR = "wakeless-collect";
export const SAVER = "wakeless-save";
const WRAPPER = "/.wakeless/bin/wrapper";
const MAX_TERMINATION_MESSAGE_BYTES = 4096;

export interface Report {
  readonly terminationMessage: string;
  /** What the collector container prints. */
  readonly parcel: string;
}

export function isHelper({ name }: Container): boolean {
  return name.startsWith("wakeless-");
}

/** The step's own script: the last word of `sh -c SCRIPT`, or the source of a script template. */
export function scriptOf(pod: Pod, { command = [], args = [] }: Container): string {
  const word = args.at(-1) ?? command.at(-1) ?? "";
  return word === "/argo/staging/script" ? (pod.metadata.annotations?.["wakeless.dev/script"] ?? "") : word;
}

/** Undefined for a container that is not wrapped. */
export function reportOf({ command = [] }: Container, exit: Exit, sawSigterm: boolean): Report | undefined {
  if (!command.includes(WRAPPER)) return undefined;
  const [, , , safeBytes, maxResultBytes, , fileCount, , , , ...rest] = command.slice(command.indexOf(WRAPPER) + 1);
  const report = [
    frame("end", sawSigterm ? "yes" : "no"),
    frame("message", "ok"),
    Number(maxResultBytes) > 0 ? frame("result", "ok", exit.stdout) : "",
    ...rest
      .slice(0, Number(fileCount))
      .map((path, index) => frame(`file${index}`, exit.files.has(path) ? "ok" : "unreadable", exit.files.get(path))),
  ].join("");
  return {
    terminationMessage: report.slice(0, MAX_TERMINATION_MESSAGE_BYTES),
    parcel: report.length > Number(safeBytes) ? report : "",
  };
}

export function frame(name: string, state: string, content = ""): string {
  const line = `wakeless1 ${name} ${state} ${Buffer.from(content).toString("base64")}`;
  return `${line} ${createHash("sha256").update(line).digest("hex").slice(0, 16)}\n`;
}
