import type { RuleName } from "../../model/audit.ts";
import type { ClusterOptions, OutputFormat } from "../options.ts";

export interface AuditFlags extends ClusterOptions {
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  /** In milliseconds. */
  readonly minAge: number;
  readonly rule?: readonly RuleName[];
  readonly match?: string;
  readonly output?: OutputFormat;
  readonly fix?: boolean;
  readonly yes?: boolean;
  readonly max: number;
  readonly backupDir?: string;
}
