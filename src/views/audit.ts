// An audit's amounts in words, and its report as the dashboard shows it.
import type { AuditReport, Finding, Holdings } from "../model/audit.ts";
import { counted } from "../util/words.ts";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const AGE_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** `1.5 CPU, 2 GiB memory`, or nothing. */
export function describeHoldings({ cpuMillicores, memoryBytes, gpus, storageBytes }: Holdings): string {
  const parts = [
    cpuMillicores > 0 && `${cpuMillicores / 1000} CPU`,
    memoryBytes > 0 && `${describeBytes(memoryBytes)} memory`,
    gpus > 0 && counted(gpus, "GPU"),
    storageBytes > 0 && `${describeBytes(storageBytes)} storage`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** In the largest unit of which it has two, as in `90m` and `3d`. */
export function describeAge(seconds: number): string {
  const [unit, size] = AGE_UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

export function describeBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), BYTE_UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${BYTE_UNITS[power]}`;
}

/** `holding` is `holds` in words. */
export type FindingView = Finding & { readonly holding: string };

export interface AuditView extends AuditReport {
  readonly findings: readonly FindingView[];
  readonly holding: string;
  /** The flags that give `wakeless audit` the same scope. */
  readonly scopeFlags: readonly string[];
}

export function viewOfAudit(report: AuditReport, scopeFlags: readonly string[] = []): AuditView {
  const findings = report.findings.map((finding) => ({ ...finding, holding: describeHoldings(finding.holds) }));
  return { ...report, findings, holding: describeHoldings(report.total.holds), scopeFlags };
}

export { DEFAULT_MAX_FIXES, DEFAULT_MIN_AGE_MS, matchesText, RULES } from "../model/audit.ts";
