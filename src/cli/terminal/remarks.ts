import type { Remark } from "../../model/feedback.ts";
import { type Diagnostic, formatDiagnostic } from "../../model/manifest/diagnostic.ts";
import { stderr, type Terminal } from "./terminal.ts";

export function printDiagnostic(terminal: Terminal, diagnostic: Diagnostic): void {
  const [heading = "", ...excerpt] = formatDiagnostic(diagnostic).split("\n");
  terminal.line(heading, diagnostic.severity === "error" ? "red" : "yellow");
  for (const line of excerpt) terminal.line(line);
}

export function printRemark(remark: Remark): void {
  if ("fileName" in remark) printDiagnostic(stderr, remark);
  else stderr.line(`${remark.severity}: ${remark.message}`, "yellow");
}
